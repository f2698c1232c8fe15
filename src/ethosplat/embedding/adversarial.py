"""Adversarial PCA, in closed form."""

import dask.array as da
import numpy as np

from ethosplat.embedding.basis import COMPONENTS

_MAX_RANK = 2000  # principal components, which bounds the eigenproblem's cost
_HEADING_WEIGHT = 100.0  # Explaining a nuisance costs this many times what rebuilding gains.
_TURN_WEIGHT = 50.0  # times that the scatter under rotation counts as noise


def adversarial_pca(
    features: da.Array,
    nuisance: np.ndarray,
    seed: int = 0,
    heading_weight: float = _HEADING_WEIGHT,
    turn_weight: float = _TURN_WEIGHT,
) -> tuple[np.ndarray, np.ndarray]:
    """Reduce features by PCA, and then to the scores that best rebuild them but not ``nuisance``.

    The scores minimize the share of the features' variance that they fail to rebuild, plus
    ``heading_weight`` times the share of the nuisance's that they explain. The scatter between
    a splat and its turned copy counts as noise on the input, ``turn_weight`` times over.

    Parameters
    ----------
    features
        (steps, 2, F) of each sampled splat and of its turned copy, in blocks of steps.
    nuisance
        (steps, K) such as the heading's cosine and sine.

    Returns
    -------
    mean, weights
        (F,) and (F, 50).
    """
    steps = len(features)
    mean = features.mean((0, 1), dtype=np.float64).astype(np.float32).compute()
    poses, turns = features.mean(1) - mean, (features[:, 0] - features[:, 1]) / 2
    rank = min(_MAX_RANK, steps // 4)
    axes = da.linalg.svd_compressed(poses, rank, n_power_iter=2, iterator="QR", seed=seed)[2]
    axes = axes.compute().T
    poses, turns = (part.astype(np.float64) for part in da.compute(poses @ axes, turns @ axes))

    nuisance = nuisance - nuisance.mean(0)
    scatter, leak = poses.T @ poses, poses.T @ nuisance
    # The floor keeps directions in which a still animal never varied from being blown up.
    floor = 1e-6 * np.trace(scatter) + 1e-12
    variances, directions = np.linalg.eigh(scatter + turn_weight * turns.T @ turns)
    whiten = directions / np.sqrt(variances + floor)
    gain = scatter @ scatter / (np.trace(scatter) + floor)
    loss = leak @ leak.T / (np.square(nuisance).sum() + 1e-12)
    best = np.linalg.eigh(whiten.T @ (gain - heading_weight * loss) @ whiten)[1][:, -COMPONENTS:]
    encoder = whiten @ best
    # Give the scores the lengths of what they rebuild, and turn them onto their principal axes.
    rotation, lengths, _ = np.linalg.svd(encoder.T @ scatter, full_matrices=False)
    encoder = encoder @ rotation * lengths
    encoder = encoder @ np.linalg.eigh(encoder.T @ scatter @ encoder)[1][:, ::-1]
    return mean, (axes @ encoder).astype(np.float32)
