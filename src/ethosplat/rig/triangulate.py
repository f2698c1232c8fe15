"""World points from rays."""

from functools import cache, partial
from itertools import combinations

import numpy as np

# Rays closer to parallel than this squared sine (about half a degree) fix no point.
_MIN_SINE_SQUARED = 1e-4
_SINGULAR = 1e-12  # of the cubed sum of weights: a determinant that is only rounding error
# The determinant of two rays that cross at 10 degrees. Below that, a keypoint's depth is a guess.
_WELL_CROSSED = 2 * np.sin(np.radians(10)) ** 2


def triangulate(
    origins: np.ndarray,
    directions: np.ndarray,
    weights: np.ndarray | None = None,
    min_determinant: float | None = None,
) -> np.ndarray:
    """Return the (..., 3) points with the least weighted squared distance to their rays.

    ``origins`` are (V, 3), ``directions`` (V, ..., 3) and ``weights`` (V, ...). Rays with a NaN or
    no weight are left out. A point is NaN if the rest do not fix it, or if their normal equations'
    determinant is not above ``min_determinant``.
    """
    weights = np.ones(directions.shape[:-1]) if weights is None else weights
    used = np.isfinite(directions).all(-1) & (weights > 0)
    unit, weights = np.where(used[..., None], directions, np.ones(3)), np.where(used, weights, 0.0)
    unit /= np.linalg.norm(unit, axis=-1, keepdims=True)
    across = weights[..., None, None] * (np.eye(3) - unit[..., None] * unit[..., None, :])
    matrix, target = across.sum(0), np.einsum("v...ij,vj->...i", across, origins)
    fixed = np.linalg.det(matrix) > (min_determinant or _SINGULAR * weights.sum(0) ** 3)
    points = np.full(target.shape, np.nan)
    points[fixed] = np.linalg.solve(matrix[fixed], target[fixed][..., None])[..., 0]
    return points


def triangulate_inliers(
    origins: np.ndarray, rays: np.ndarray, tolerance_mm: float, min_views: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, 3) points and their (V, N) inliers, from each view's (V, N, 3) unit rays or NaN.

    Where some ray misses the point of all views, every two views propose one, and the proposal
    with the most support is refined. It needs ``min_views``, and half of those that have a ray.
    """
    solve = partial(triangulate, min_determinant=_WELL_CROSSED)

    def support(own: np.ndarray, points: np.ndarray) -> np.ndarray:
        reach = points - origins[:, None]
        return _support((reach * own).sum(-1), (reach**2).sum(-1), tolerance_mm)

    offered = np.isfinite(rays).all(-1)
    inliers = support(rays, solve(origins, rays)) > 0
    disputed = (inliers != offered).any(0) & (offered.sum(0) > 2)
    own = rays[:, disputed]
    best = np.zeros(own.shape[:2])
    for pair in map(list, combinations(range(len(origins)), 2)):
        proposed = support(own, solve(origins[pair], own[pair]))
        best = np.where(proposed.sum(0) > best.sum(0), proposed, best)
    # Two rays place a point roughly, so views that just missed it get a second chance.
    inliers[:, disputed] = support(own, solve(origins, own, best > 0)) > 0
    points = solve(origins, rays, inliers)
    points[inliers.sum(0) < np.maximum(offered.sum(0) / 2, min_views)] = np.nan
    return points, inliers & np.isfinite(points[:, 0])


def consensus(
    origins: np.ndarray, directions: np.ndarray, scores: np.ndarray, tolerance_mm: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Find the point that the views agree on best, when each offers several candidate rays.

    Every two rays of different views propose the point where they pass closest. A view supports a
    proposal with its best ray within the tolerance: the ray's whole score if it hits the point,
    and half at the tolerance. The proposal with the most support is refined on those rays.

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

    def support(points: np.ndarray) -> np.ndarray:
        """(P, V, K) how strongly each ray supports each of the (P, 3) points."""
        depth = points @ unit.T - (starts * unit).sum(-1)
        reach = ((points[:, None] - origins) ** 2).sum(-1).repeat(candidates, axis=1)
        scored = np.nan_to_num(votes) * _support(depth, reach, tolerance_mm)
        return scored.reshape(-1, views, candidates)

    proposals = (on_a[meet] + on_b[meet]) / 2
    scored = support(proposals)
    best = scored.max(-1).sum(-1).argmax()
    point, chosen = proposals[best], scored[best]
    rays = unit[np.arange(views) * candidates + chosen.argmax(-1)]
    refined = triangulate(origins, rays, chosen.max(-1))
    inliers, refined_inliers = chosen.any(-1), support(refined[None])[0].any(-1)
    if refined_inliers.sum() >= inliers.sum():
        point, inliers = refined, refined_inliers
    return (point, inliers) if inliers.sum() >= 2 else None


def _support(depth: np.ndarray, squared_distance: np.ndarray, tolerance_mm: float) -> np.ndarray:
    """Score points at a depth along their rays: 1 on the ray, a half at the tolerance, then 0."""
    miss = (squared_distance - depth**2) / tolerance_mm**2
    return np.where((miss <= 1) & (depth > 0), 1 - miss / 2, 0)


@cache
def _pairs(views: int, candidates: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices of every two rays of different views."""
    view = np.arange(views).repeat(candidates)
    first, second = np.nonzero(view[:, None] < view)
    return first, second
