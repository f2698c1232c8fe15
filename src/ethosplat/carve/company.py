"""Which steps hold a second animal, from what the looks at the whole arena found.

Another body is an animal if it moves, or is recognized as one, and does not move as the followed
animal's image in a mirror would. Two that touch make one body, which is too large for its girth.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from ethosplat.carve.scale import Scale

# Lengths are shares of the crop's extent, which is about two bodies long.
_STRIDE = 0.4  # the farthest that a body goes between two sightings
_MOVE = 0.2  # the least that counts as moving, since a body that is partly hidden seems to shift
_MISMATCH = 0.12  # how far a reflection may seem to stray from its course
_APART = 0.35  # between centers, beyond which two bodies do not touch
_MISSED_S = 4.0  # that an animal may go unseen, as when it lies behind or across the other
_ENDS_S = 1.0  # the same at a recording's start and end
_FEWEST = 4  # sightings that a verdict rests on
_RECOGNIZED = 0.3  # of a body's volume
_PAIR_VOLUMES = (1.4, 3.5)  # times one animal's. A larger body is a hand.
_PAIR_SLENDERNESS = 1.3  # times one animal's


def find_company(
    others: np.ndarray, sizes: np.ndarray, centers: np.ndarray, times: np.ndarray, scale: Scale
) -> tuple[np.ndarray, np.ndarray]:
    """Judge a recording's ``other_bodies`` and ``body_size``, given its body's centers (T, 3).

    Returns
    -------
    accompanied, merged
        (T,) Whether a second animal is there, and whether the body has merged with a thing that
        is none, such as its reflection.
    """
    rows = np.flatnonzero(np.isfinite(sizes[:, 0]) & np.isfinite(centers[:, 0]))
    if not len(rows):
        return np.zeros(len(times), bool), np.zeros(len(times), bool)
    others, sizes, when = others[rows], sizes[rows], times[rows]
    own, places = centers[rows] / scale.extent_mm, others[..., :3] / scale.extent_mm
    animal = np.zeros(others.shape[:2], bool)
    for looks, slots in _paths(places, when):
        recognized = np.median(others[looks, slots, 4]) > _RECOGNIZED
        animal[looks, slots] = _is_animal(places[looks, slots], own[looks], recognized)
    seen, distances = animal.any(1), np.linalg.norm(places - own[:, None], axis=2)

    single = _one_animal(sizes, (animal & (distances > _APART)).any(1), scale)
    large = is_pair(sizes, single)
    doubled = ndimage.median_filter(large, 2 * _FEWEST + 1, mode="reflect")
    merged = np.zeros_like(doubled)
    if not seen.any():
        near = (distances < 2 * _APART).any(1)
        joined = ndimage.binary_propagation(near, mask=_bridged(doubled | near, when))
        merged = (large | doubled) & joined

    marked = _bridged(seen | (doubled & ~merged), when)
    if marked.any():
        first, last = when[marked][[0, -1]]
        marked |= (when < first) & (first - when[0] < _ENDS_S)
        marked |= (when > last) & (when[-1] - last < _ENDS_S)
    # An animal that is next seen where it was last seen has been resting or hiding there.
    sighted = np.flatnonzero(seen)
    spots = places[sighted, animal[sighted].argmax(1)]
    stayed = (np.linalg.norm(np.diff(spots, axis=0), axis=1) < _MOVE) & (np.diff(sighted) > 1)
    for first, last in zip(sighted[:-1][stayed], sighted[1:][stayed], strict=True):
        marked[first:last] = True
    steps = np.arange(len(times))
    return np.interp(steps, rows, marked) > 0, np.interp(steps, rows, merged) > 0


def is_pair(sizes: np.ndarray, single: Scale) -> np.ndarray:
    """Tell which rows of volume and radius are two animals. One large animal is thicker too."""
    volume = sizes[:, 0] / single.volume_mm3
    slender = sizes[:, 0] / sizes[:, 1] ** 3 > _PAIR_SLENDERNESS * single.slenderness
    return slender & (volume > _PAIR_VOLUMES[0]) & (volume < _PAIR_VOLUMES[1])


def _one_animal(sizes: np.ndarray, apart: np.ndarray, taught: Scale) -> Scale:
    """Return the size of one of this recording's animals."""
    # A rig that was taught on a pair may have taken both together for one.
    if apart.sum() >= _FEWEST:
        return taught.with_size(*np.median(sizes[apart], 0))
    usual = np.median(sizes, 0, keepdims=True)
    larger = usual[0, 0] > taught.volume_mm3 and not is_pair(usual, taught)[0]
    return taught.with_size(*usual[0]) if larger else taught


def _paths(places: np.ndarray, when: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Link the bodies of successive looks, and yield each path's looks and slots."""
    paths: list[list[tuple[int, int]]] = []
    for look in np.flatnonzero(np.isfinite(places[:, 0, 0])).tolist():
        ended = [when[look] - when[path[-1][0]] > _MISSED_S for path in paths]
        yield from (tuple(np.transpose(p)) for p, over in zip(paths, ended, strict=True) if over)
        paths = [path for path, over in zip(paths, ended, strict=True) if not over]
        slots = np.flatnonzero(np.isfinite(places[look, :, 0]))
        last = np.reshape([places[path[-1]] for path in paths], (-1, 3))
        gaps = np.linalg.norm(places[look, slots, None] - last, axis=2)
        matches = dict(zip(*linear_sum_assignment(np.minimum(gaps, _STRIDE)), strict=True))
        for slot in slots.tolist():
            if slot in matches and gaps[slot, matches[slot]] < _STRIDE:
                paths[matches[slot]].append((look, slot))
            else:
                paths.append([(look, slot)])
    yield from (tuple(np.transpose(path)) for path in paths)


def _is_animal(other: np.ndarray, own: np.ndarray, recognized: bool) -> bool:
    """Compare two paths (N, 3) at pairs of times.

    Whatever the mirror's plane, and also in a corner of two, an image goes as far as the animal
    does. And it is as far from where the animal was as the animal is from where the image was.
    """
    telling, strayed = np.zeros((2, len(own)))
    for lag in 2 ** np.arange(1, len(own).bit_length()):
        own_way, other_way, there, back = (
            np.linalg.norm(now[lag:] - before[:-lag], axis=1)
            for now, before in ((own, own), (other, other), (other, own), (own, other))
        )
        moved = np.maximum(other_way, own_way * recognized) > _MOVE
        mismatch = np.maximum(np.abs(own_way - other_way), np.abs(there - back))
        for counts, found in ((telling, moved), (strayed, moved & (mismatch > _MISMATCH))):
            counts[lag:] += found
            counts[:-lag] += found
    # One stray sighting mismatches with many others, but with few of each one's comparisons.
    odd = np.count_nonzero(strayed > 0.5 * telling)
    return bool(odd >= max(_FEWEST, 0.25 * np.count_nonzero(telling)))


def _bridged(marks: np.ndarray, when: np.ndarray) -> np.ndarray:
    """Fill the short gaps between marked looks."""
    before = np.maximum.accumulate(np.where(marks, when, -np.inf))
    after = np.minimum.accumulate(np.where(marks, when, np.inf)[::-1])[::-1]
    return after - before <= _MISSED_S
