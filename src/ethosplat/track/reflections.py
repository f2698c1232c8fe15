"""The paths of other bodies, and whether they move as animals or as reflections do.

Lengths are shares of the crop's extent, which is about two bodies long.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import linear_sum_assignment

from ethosplat.sampling import every_nth

MIN_MOVE = 0.2  # the least that counts as moving, since a body that is partly hidden seems to shift
MAX_GAP_S = 4.0  # that an animal may go unseen, as when it lies behind or across the other
MIN_DETECTIONS = 4  # detections that a conclusion rests on
_STRIDE = 0.4  # the farthest that a body goes between two detections
_MISMATCH = 0.12  # how far a reflection may seem to stray from its course
_JITTER = 0.03  # how far the followed animal seems to move while it rests
_MAX_MISFIT = 0.2  # of a path's places, from which it is no reflection's
_KNOWN_MISFIT = 0.5  # the same, against a mirror that another path has shown
_RECOGNIZED = 0.3  # of a body's volume
_WAYPOINTS = 48  # the most places along a path that are compared
_MIRRORS = 16  # the longest paths of reflections, which doubtful ones are compared with


class PathKinds(NamedTuple):
    """(N, K) What each body of each search is.

    Attributes
    ----------
    animal, image
        It is surely a second animal, or surely one of an animal and its reflection.
    original
        Of those two it is the animal, so the reflection was followed.
    opposite
        In this very search, it and the followed body face each other across their mirror.
    """

    animal: np.ndarray
    image: np.ndarray
    original: np.ndarray
    opposite: np.ndarray


def classify_paths(
    others: np.ndarray, own: np.ndarray, when: np.ndarray, paired: np.ndarray
) -> PathKinds:
    """Judge the bodies (N, K, 5) that N searches find beside the followed one at ``own`` (N, 3).

    ``paired`` (N,) marks the searches that had only two views.
    """
    kinds, strays, mirrors = PathKinds(*np.zeros((4, *others.shape[:2]), bool)), [], []
    for rows, slots in _link(others[..., :3], own, when):
        bodies = others[rows, slots]
        pairs = _waypoints(places := np.stack([bodies[:, :3], own[rows]], axis=1))
        recognized = np.median(bodies[:, 4]) > _RECOGNIZED
        moves, own_moves = (
            np.median(np.linalg.norm(pairs[:, None] - pairs, axis=-1), 0).max(0) > MIN_MOVE
        )
        if len(pairs) < MIN_DETECTIONS or not (moves or (recognized and own_moves)):
            continue
        if _mirror_misfit(pairs, pairs) > _MAX_MISFIT:
            strays.append((rows, slots))
        # Two that walk side by side look like a reflection too, but not while they part.
        elif np.ptp(np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1)) > 2 * MIN_MOVE:
            outward = bodies[:, :3] - own[rows]
            kinds.image[rows, slots] = True
            kinds.original[rows, slots] = outward @ np.median(outward, 0) < 0
            kinds.opposite[rows, slots] = ~_misfits(places, pairs)
            mirrors.append(pairs)
    known = sorted(mirrors, key=len)[-_MIRRORS:]
    misled = kinds.original.max(1)
    for rows, slots in strays:
        # While one image is followed, another does not move as the image of that.
        if not len(kept := np.flatnonzero(~misled[rows])):
            continue
        pairs = _waypoints(np.stack([others[rows, slots, :3], own[rows]], axis=1)[kept])
        fits = _mirror_misfit(pairs, pairs) <= _MAX_MISFIT
        fits = fits or any(_mirror_misfit(pairs, k) < _KNOWN_MISFIT for k in known)
        fits = fits or (paired[rows].mean() > 0.5 and _is_ghost(pairs))
        kinds.image[rows, slots], kinds.animal[rows, slots] = fits, not fits
    return kinds


def _link(places: np.ndarray, own: np.ndarray, when: np.ndarray) -> Iterator[np.ndarray]:
    """Join the bodies of successive searches, and yield each path's (2, N) rows and slots."""
    paths: list[list[tuple[int, int]]] = []
    for row in np.flatnonzero(np.isfinite(places[:, 0, 0])).tolist():
        ended = [when[row] - when[path[-1][0]] > MAX_GAP_S for path in paths]
        yield from (np.transpose(path) for path, over in zip(paths, ended, strict=True) if over)
        paths = [path for path, over in zip(paths, ended, strict=True) if not over]
        slots = np.flatnonzero(np.isfinite(places[row, :, 0]))
        last = np.reshape([places[path[-1]] for path in paths], (-1, 3))
        gaps = np.linalg.norm(places[row, slots, None] - last, axis=2)
        # The other of the two may be followed now, so that they have changed places.
        followed = own[[path[-1][0] for path in paths]]
        there = np.linalg.norm(places[row, slots, None] - followed, axis=2)
        gaps = np.minimum(gaps, np.maximum(there, np.linalg.norm(own[row] - last, axis=1)))
        matches = dict(zip(*linear_sum_assignment(np.minimum(gaps, _STRIDE)), strict=True))
        for slot in slots.tolist():
            if slot in matches and gaps[slot, matches[slot]] < _STRIDE:
                paths[matches[slot]].append((row, slot))
            else:
                paths.append([(row, slot)])
    yield from map(np.transpose, paths)


def _waypoints(pairs: np.ndarray) -> np.ndarray:
    """Thin out two bodies' places (N, 2, 3), so that a long rest counts no more than a step."""
    kept = [pairs[0]]
    for pair in median_filter(pairs, (3, 1, 1), mode="nearest"):
        if np.linalg.norm(pair - kept[-1], axis=1).max() > MIN_MOVE / 4:
            kept.append(pair)
    return every_nth(kept, _WAYPOINTS)


def _is_ghost(pairs: np.ndarray) -> bool:
    """Tell whether a moving body's places (N, 2, 3) follow from the followed animal's.

    Two views of two different reflections make a body where there is none. It obeys no mirror,
    but it still goes only where the animal takes it.
    """
    body, own = (pairs - pairs.mean(0)).swapaxes(0, 1)
    pull = np.linalg.solve(own.T @ own + len(own) * _JITTER**2 * np.eye(3), own.T @ body)
    misfit = np.mean(np.linalg.norm(body - own @ pull, axis=1) > _MISMATCH)
    return bool(misfit <= _MAX_MISFIT and np.ptp(body, axis=0).max() > MIN_MOVE)


def _mirror_misfit(pairs: np.ndarray, known: np.ndarray) -> float:
    return float(_misfits(pairs, known).mean())


def _misfits(pairs: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Tell which places (N, 2, 3) do not fit the mirror of ``known`` places.

    A mirror lies midway between a body and its image, and square to the line that joins them. In
    a corner of two, the point midway stays in the corner.
    """
    joins = np.diff(known, axis=1)[:, 0]
    normal = np.linalg.eigh(joins.T @ joins)[1][:, -1]
    middles, lines = pairs.mean(1), np.diff(pairs, axis=1)[:, 0]
    across = 2 * (middles @ normal - np.median(known.mean(1) @ normal))
    wall = np.hypot(across, np.linalg.norm(np.cross(lines, normal), axis=1))
    corner = 2 * np.linalg.norm(middles - np.median(known.mean(1), 0), axis=1)
    return min(wall > _MISMATCH, corner > _MISMATCH, key=np.count_nonzero)
