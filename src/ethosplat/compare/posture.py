"""Lasting differences in posture, which motifs and behaviors are made to look past.

Each value is a recording's mean distance from what the cohort shows in the same motif. So an
animal that rears more is not taken for one that holds itself otherwise.
"""

from collections.abc import Sequence

import numpy as np

from ethosplat.behavior.features import open_postures
from ethosplat.embedding.nuisances import body_size
from ethosplat.project.paths import Project
from ethosplat.store.arrays import Store
from ethosplat.track.shape import ShapeSummary

POSTURE = "posture"
OFFSET = "offset in pose and look"
# Width and height are not among these, since masks that are tighter on one coat change them.
_SHAPES = ("length (body sizes)", "pitch (degrees)", "arch of the back", "bend to the left")
_OFFSETS = 4  # principal components of the recordings' offsets that are compared
_SPAN = 2 * np.sqrt(5)  # A solid ellipsoid is this many standard deviations across.


def posture_measures(
    project: Project, names: Sequence[str]
) -> dict[str, dict[tuple[str, str], float]]:
    """Return each recording's measures by family and name. All need a valid step."""
    if not names:
        return {}
    counts, sums = map(np.stack, zip(*(_by_motif(project, n) for n in names), strict=True))
    # Every recording weighs the same in what is usual.
    steps = counts.sum(axis=1, keepdims=True).clip(min=1)
    counts, sums = counts / steps, sums / steps
    usual = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-12)
    lasting = (sums - counts * usual).sum(axis=1)
    shapes = lasting[:, : len(_SHAPES)] + sums.sum(axis=1).mean(axis=0)[: len(_SHAPES)]
    places, sizes, _ = np.linalg.svd(lasting[:, len(_SHAPES) :], full_matrices=False)
    offsets = (places * sizes)[:, sizes > 1e-6 * sizes[0]][:, :_OFFSETS]
    return {
        name: {(POSTURE, shape): value for shape, value in zip(_SHAPES, own, strict=True)}
        | {(OFFSET, f"offset {number}"): value for number, value in enumerate(offset, 1)}
        for name, own, offset in zip(names, shapes.tolist(), offsets.tolist(), strict=True)
    }


def _by_motif(project: Project, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return each motif's (motifs, 1) steps, and its sums of the shapes and the posture."""
    masks, track, behavior = (Store(project.store(name, k)) for k in ("masks", "track", "behavior"))
    motif = behavior.read("motif")
    postures = open_postures(project, name, behavior.attributes["features"])
    values = np.column_stack([_shapes(masks, track), postures(slice(None))])
    known = (motif >= 0) & np.isfinite(values).all(axis=1)
    sums = np.zeros((behavior.attributes["motifs"], values.shape[1]))
    np.add.at(sums, motif[known], values[known])
    return np.bincount(motif[known], minlength=len(sums))[:, None], sums


def _shapes(masks: Store, track: Store) -> np.ndarray:
    """Return (steps, shapes) of the trunk and head, from the hull's moments."""
    shape, size = ShapeSummary.unpack(masks.read("shape_summary")), body_size(track)
    to_body = track.read("body_to_world")[:, :3, :3].swapaxes(1, 2)
    moments = to_body @ shape.covariance @ to_body.swapaxes(1, 2)
    ahead, up, lean = moments[:, [0, 2, 0], [0, 2, 2]].T
    along = (ahead + up) / 2 + np.hypot((ahead - up) / 2, lean)
    # A long axis that leans backward belongs to an upright body, not to one on its head.
    pitch = (np.arctan2(2 * lean, ahead - up) / 2 + np.pi / 4) % np.pi - np.pi / 4
    # Across the long axis, the third moment points to where the body's two ends curve.
    forward, left, upward = np.einsum("tij,tj->it", to_body, shape.taper)
    arch = forward * np.sin(pitch) - upward * np.cos(pitch)
    return np.column_stack([_SPAN * np.sqrt(along) / size, np.degrees(pitch), arch, left])
