"""World points from rays."""

from functools import cache

import numpy as np

# Rays closer to parallel than this squared sine (about half a degree) fix no point.
_MIN_SINE_SQUARED = 1e-4


def triangulate(
    origins: np.ndarray, directions: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the (3,) point with the least weighted squared distance to the rays.

    ``origins`` and ``directions`` are (V, 3). Rays with a NaN or no weight are left out, and the
    result is NaN if the rest do not fix a point.
    """
    weights = np.ones(len(origins)) if weights is None else np.asarray(weights, float)
    keep = np.isfinite(directions).all(-1) & (weights > 0)
    origins, directions, weights = origins[keep], directions[keep].astype(float), weights[keep]
    unit = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
    across = weights[:, None, None] * (np.eye(3) - unit[:, :, None] * unit[:, None, :])
    matrix = across.sum(0)
    if np.linalg.det(matrix) <= 1e-12 * weights.sum() ** 3:
        return np.full(3, np.nan)
    return np.linalg.solve(matrix, np.einsum("vij,vj->i", across, origins))


def consensus(
    origins: np.ndarray, directions: np.ndarray, scores: np.ndarray, tolerance_mm: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Find the point that the views agree on best, when each offers several candidate rays.

    Every two rays of different views propose the point where they pass closest. A view backs a
    proposal with its best ray within the tolerance: the ray's whole score if it hits the point,
    and half at the tolerance. The proposal with the most backing is refined on those rays.

    Parameters
    ----------
    origins
        (V, 3) camera positions, in millimeters.
    directions, scores
        (V, K, 3) and (V, K). Scores are not negative, and NaN in either marks an absent ray.

    Returns
    -------
    point, inliers
        (3,) and (V,) bool. None if no two views agree on a point in front of both.
    """
    views, candidates = scores.shape
    unit = directions.reshape(-1, 3).astype(float)
    unit /= np.linalg.norm(unit, axis=-1, keepdims=True)
    starts = np.repeat(origins.astype(float), candidates, axis=0)
    votes = np.maximum(scores.ravel(), 1e-9)
    unit[np.isnan(votes)] = np.nan

    a, b = _pairs(views, candidates)
    cosine = (unit @ unit.T)[a, b]
    apart = 1 - cosine**2 > _MIN_SINE_SQUARED
    a, b, cosine = a[apart], b[apart], cosine[apart]
    gap = starts[b] - starts[a]
    gap_a, gap_b = (gap * unit[a]).sum(-1), (gap * unit[b]).sum(-1)
    depth_a = (gap_a - cosine * gap_b) / (1 - cosine**2)
    depth_b = (cosine * gap_a - gap_b) / (1 - cosine**2)
    on_a, on_b = starts[a] + depth_a[:, None] * unit[a], starts[b] + depth_b[:, None] * unit[b]
    meet = (depth_a > 0) & (depth_b > 0) & (((on_a - on_b) ** 2).sum(-1) < 4 * tolerance_mm**2)
    if not meet.any():
        return None

    def backing(points: np.ndarray) -> np.ndarray:
        """(P, V, K) how strongly each ray backs each of the (P, 3) points."""
        depth = points @ unit.T - (starts * unit).sum(-1)
        reach = ((points[:, None] - origins) ** 2).sum(-1).repeat(candidates, axis=1)
        miss = (reach - depth**2) / tolerance_mm**2
        backs = np.where((miss <= 1) & (depth > 0), votes * (1 - miss / 2), 0)
        return backs.reshape(-1, views, candidates)

    proposals = (on_a[meet] + on_b[meet]) / 2
    backs = backing(proposals)
    best = backs.max(-1).sum(-1).argmax()
    point, chosen = proposals[best], backs[best]
    rays = unit[np.arange(views) * candidates + chosen.argmax(-1)]
    refined = triangulate(origins, rays, chosen.max(-1))
    inliers, refined_inliers = chosen.any(-1), backing(refined[None])[0].any(-1)
    if refined_inliers.sum() >= inliers.sum():
        point, inliers = refined, refined_inliers
    return (point, inliers) if inliers.sum() >= 2 else None


@cache
def _pairs(views: int, candidates: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices of every two rays of different views."""
    view = np.arange(views).repeat(candidates)
    first, second = np.nonzero(view[:, None] < view)
    return first, second
