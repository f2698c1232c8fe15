"""Fitting all of a group's chains to one step's outlines at once, by damped least squares.

Each point of an outline should lie on some chain's skin, and each chain inside every silhouette.
A chain keeps about its shape and its course, and two do not pass through each other. No hull is
carved, so two silhouettes that cross make no third body.
"""

from typing import NamedTuple

import numpy as np

from ethosplat.jit import kernel
from ethosplat.masks.group.chains import BALLS, BETWEEN, center_of, nearest_on, project_chains
from ethosplat.masks.group.outlines import CELLS, Outlines

Array = np.ndarray

# How far each thing may stray for one unit of cost, in body radii.
_OUTLINE = 0.3  # a point of an outline, from the skin
_SILHOUETTE = 0.2  # a ball, beyond a silhouette
_RADIUS = 0.06  # a ball's radius
_LINK = 0.08  # one link's length, from the next one's
_BEND = 0.25  # a ball, from between its neighbors
_SQUEEZE = 0.3  # one chain into another, beyond `_SOFT`
_STRETCH = 0.1  # the chain's length, as a share of the usual one
_LONGEST = 1.25  # times that, beyond which it hardly gives: it must not reach over to another body
_SOFT = 0.2  # radii by which two bodies give way
_LIMB = 0.35  # radii, beyond which a point counts ever less: it may be an ear, or a shadow
_REACH = 1.5  # the same in the first round, which draws a chain in from afar
_LEAST_RADIUS = 0.2  # of the body's
_ROUNDS = 10
_SETTLED = 0.02  # radii that any ball moves in the last round
_DAMPING = 4.0  # per square radius


class Fit(NamedTuple):
    """Chains (N, BALLS, 4), and how well they explain a step.

    Attributes
    ----------
    cost
        Of the outlines and of the chains' shapes, without that of leaving their course.
    misfit
        (N,) The mean distance of each one's points from its skin, in radii, each at most one.
    outside
        (N,) The share of its balls and views in which a ball's center is off the silhouette.
    """

    chains: Array
    cost: float
    misfit: Array
    outside: Array


def fit_chains(
    outlines: Outlines, start: Array, shapes: Array, radius_mm: float, freedom: Array
) -> Fit:
    """Fit chains from a ``start``, which may hold lost ones.

    Parameters
    ----------
    shapes
        (N, BALLS + 1) What each one's `shape_of` usually is.
    freedom
        (N,) How many radii each may move from the start for one unit of cost.
    """
    live = np.isfinite(start[:, 0, 0])
    chains = course = start[live]
    crops = np.linalg.norm(center_of(chains)[:, None] - outlines.centers, axis=2).argmin(1)
    damping, priors = _DAMPING * np.eye(chains.size), (shapes[live], course, freedom[live])
    for done in range(_ROUNDS if live.any() else 0):
        reach = max(_REACH / 2**done, _LIMB)
        hessian, slope, *_ = _equations(chains, crops, *outlines[1:], *priors, radius_mm, reach)
        move = np.linalg.solve(hessian + damping, -slope).reshape(chains.shape)
        chains = chains + radius_mm * move
        chains[..., 3] = np.maximum(chains[..., 3], _LEAST_RADIUS * radius_mm)
        if reach == _LIMB and np.abs(move).max() < _SETTLED:
            break
    *_, cost, tally = _equations(chains, crops, *outlines[1:], *priors, radius_mm, _LIMB)
    fitted, shares = start.copy(), np.full((len(start), 2), np.nan)
    fitted[live] = chains
    shares[live] = np.where(tally[:, 1::2], tally[:, ::2], 1) / np.maximum(tally[:, 1::2], 1)
    return Fit(fitted, cost, *shares.T)


class _Sums(NamedTuple):
    """The normal equations so far, and room for one term's unknowns and derivatives."""

    hessian: Array
    slope: Array
    unknowns: Array
    derivatives: Array


@kernel(fastmath=True)
def _note(sums: _Sums, place: int, ball: int, weight: float, way: Array, radial: float) -> None:
    """Say how a term changes with one ball's center, along ``way``, and with its radius."""
    for axis in range(4):
        sums.unknowns[4 * place + axis] = 4 * ball + axis
        sums.derivatives[4 * place + axis] = weight * (way[axis] if axis < 3 else radial)


@kernel(fastmath=True)
def _add(sums: _Sums, balls: int, error: float, spread: float, reach: float = 0.0) -> float:
    """Add a term of so many noted balls, and return its cost: Cauchy's, with a ``reach``."""
    weight, cost = 1 / spread**2, (error / spread) ** 2 / 2
    if reach:
        swell = 1 + (error / reach) ** 2
        weight, cost = weight / swell, weight * reach**2 * np.log(swell) / 2
    for a in range(4 * balls):
        pull = weight * sums.derivatives[a]
        sums.slope[sums.unknowns[a]] += pull * error
        for b in range(4 * balls):
            sums.hessian[sums.unknowns[a], sums.unknowns[b]] += pull * sums.derivatives[b]
    return cost


@kernel(fastmath=True)
def _equations(
    chains: Array,
    crops: Array,
    matrices: Array,
    axes: Array,
    focals: Array,
    depths: Array,
    points: Array,
    starts: Array,
    shapes: Array,
    course: Array,
    freedom: Array,
    radius_mm: float,
    reach: float,
) -> tuple[Array, Array, float, Array]:
    """Return the normal equations in radii, the cost, and each chain's sums for `Fit`'s shares."""
    size, views = chains.size, matrices.shape[1]
    sums = _Sums(np.zeros((size, size)), np.zeros(size), np.zeros(16, np.int64), np.zeros(16))
    cost, tally, way = 0.0, np.zeros((len(chains), 4)), np.zeros(3)
    for crop in range(len(matrices)):
        for view in range(views):
            seen = project_chains(chains, matrices[crop, view], focals[crop, view])
            unit, axis = 1 / (focals[crop, view] * radius_mm), axes[crop, view]
            for p in range(starts[crop * views + view], starts[crop * views + view + 1]):
                u, v, best, k, j, t = points[p, 0], points[p, 1], 1e30, -1, 0, 0.0
                for other in range(len(chains)):
                    outside, link, along = nearest_on(seen, other, u, v)
                    if outside < best:
                        best, k, j, t = outside, other, link, along
                error = best * unit * seen[k, j, 3] if k >= 0 else 1e30
                if error > 2 * _REACH:
                    cost += _add(sums, 0, 2 * _REACH, _OUTLINE, reach)
                    continue
                x = (1 - t) * seen[k, j, 0] + t * seen[k, j + 1, 0] - u
                y = (1 - t) * seen[k, j, 1] + t * seen[k, j + 1, 1] - v
                for a in range(3):
                    way[a] = (x * axis[0, a] + y * axis[1, a]) / np.sqrt(x * x + y * y + 1e-9)
                _note(sums, 0, k * BALLS + j, 1 - t, way, -1.0)
                _note(sums, 1, k * BALLS + j + 1, t, way, -1.0)
                cost += _add(sums, 2, error, _OUTLINE, reach if error > 0 else _LIMB)
                tally[k, 0] += min(abs(error), 1.0)
                tally[k, 1] += 1
            for k in range(len(chains)):
                if crops[k] == crop:
                    cost += _keep_inside(sums, seen, k, depths[crop, view], axis, unit, tally)
    scaled = chains / radius_mm
    for k in range(len(chains)):
        cost += _keep_shape(sums, scaled, k, shapes[k] / radius_mm)
        for other in range(k):
            cost += _keep_apart(sums, scaled, k, other)
        for j in range(BALLS):
            for a in range(3):
                unknown, weight = 4 * (k * BALLS + j) + a, 1 / freedom[k] ** 2
                sums.hessian[unknown, unknown] += weight
                sums.slope[unknown] += weight * (scaled[k, j, a] - course[k, j, a] / radius_mm)
    return sums.hessian, sums.slope, cost, tally


@kernel(fastmath=True)
def _keep_inside(
    sums: _Sums, seen: Array, k: int, depths: Array, axis: Array, unit: float, tally: Array
) -> float:
    cost, way = 0.0, np.zeros(3)
    for j in range(BALLS):
        u, v = seen[k, j, 0] - 0.5, seen[k, j, 1] - 0.5
        if not (0 <= u < CELLS - 1 and 0 <= v < CELLS - 1) or depths[int(v), int(u)] > CELLS - 1:
            continue
        row, column, a, b = int(v), int(u), u - int(u), v - int(v)
        top = (1 - a) * depths[row, column] + a * depths[row, column + 1]
        bottom = (1 - a) * depths[row + 1, column] + a * depths[row + 1, column + 1]
        depth = (1 - b) * top + b * bottom
        tally[k, 2] += depth < 0
        tally[k, 3] += 1
        if 1 - CELLS < depth < seen[k, j, 2]:
            right = (1 - b) * (depths[row, column + 1] - depths[row, column])
            right += b * (depths[row + 1, column + 1] - depths[row + 1, column])
            for c in range(3):
                way[c] = -right * axis[0, c] - (bottom - top) * axis[1, c]
            _note(sums, 0, k * BALLS + j, 1.0, way, 1.0)
            cost += _add(sums, 1, (seen[k, j, 2] - depth) * unit * seen[k, j, 3], _SILHOUETTE, 1.0)
    return cost


@kernel(fastmath=True)
def _direction(start: Array, end: Array, way: Array) -> float:
    """Return the distance between two balls' centers, and put the unit vector in ``way``."""
    length = np.sqrt(
        (end[0] - start[0]) ** 2 + (end[1] - start[1]) ** 2 + (end[2] - start[2]) ** 2 + 1e-9
    )
    for axis in range(3):
        way[axis] = (end[axis] - start[axis]) / length
    return length


@kernel(fastmath=True)
def _keep_shape(sums: _Sums, chains: Array, k: int, shape: Array) -> float:
    cost, first, chain, usual = 0.0, k * BALLS, chains[k], shape[-1] / (BALLS - 1)
    ways, links, axes = np.zeros((BALLS, 3)), np.zeros(BALLS), np.eye(3)
    for j in range(BALLS):
        _note(sums, 0, first + j, 1.0, ways[j], 1.0)
        cost += _add(sums, 1, chain[j, 3] - shape[j], _RADIUS)
        if j < BALLS - 1:
            links[j] = _direction(chain[j], chain[j + 1], ways[j])
            _note(sums, 0, first + j, -1.0, ways[j], 0.0)
            _note(sums, 1, first + j + 1, 1.0, ways[j], 0.0)
            cost += _add(sums, 2, links[j] - usual, _STRETCH * usual * np.sqrt(BALLS - 1))
            if links[j] > _LONGEST * usual:
                cost += _add(sums, 2, links[j] - _LONGEST * usual, _LINK / 2)
        if 0 < j < BALLS - 1:
            _note(sums, 2, first + j - 1, 1.0, ways[j - 1], 0.0)
            _note(sums, 3, first + j, -1.0, ways[j - 1], 0.0)
            cost += _add(sums, 4, links[j] - links[j - 1], _LINK)
            for a in range(3):
                for place in range(3):
                    _note(
                        sums, place, first + j - 1 + place, 0.5 - 1.5 * (place == 1), axes[a], 0.0
                    )
                off = (chain[j - 1, a] + chain[j + 1, a]) / 2 - chain[j, a]
                cost += _add(sums, 3, off, _BEND)
    return cost


@kernel(fastmath=True)
def _keep_apart(sums: _Sums, chains: Array, k: int, other: int) -> float:
    cost, way, balls = 0.0, np.zeros(3), np.empty((len(chains), len(BETWEEN), 4))
    for own, i, axis in np.ndindex(balls.shape):
        balls[own, i, axis] = (chains[own, i // 2, axis] + chains[own, (i + 1) // 2, axis]) / 2
    for i in range(len(BETWEEN)):
        for j in range(len(BETWEEN)):
            distance = _direction(balls[k, i], balls[other, j], way)
            overlap = balls[k, i, 3] + balls[other, j, 3] - distance - _SOFT
            if overlap > 0:
                for half in range(2):
                    _note(sums, half, k * BALLS + (i + half) // 2, 0.5, way, 0.0)
                    _note(sums, 2 + half, other * BALLS + (j + half) // 2, -0.5, way, 0.0)
                cost += _add(sums, 4, overlap, _SQUEEZE)
    return cost
