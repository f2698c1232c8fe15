"""Which steps hold a second animal, from what the searches of the whole arena found.

While two are apart, one is another body with a path of its own. While they touch, they make one
body that is too large.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ethosplat.carve.agreement import CHECKING_VIEWS
from ethosplat.carve.scale import Scale
from ethosplat.track.other_bodies import without_huddles
from ethosplat.track.reflections import MAX_GAP_S, MIN_DETECTIONS, MIN_MOVE, classify_paths

_APART = 0.35  # of the crop's extent: between centers, beyond which two bodies do not touch
_ENDS_S = 1.0  # that an animal may go unseen at a recording's start and end
_PAIR_VOLUMES = (1.4, 3.5)  # times one animal's. A larger body is a hand.
_FEW_VIEWS_VOLUME = 1.6  # the least of those in three views, whose hull of one animal reaches 1.5
_PAIR_SLENDERNESS = 1.3  # times one animal's
_CROSSED_SLENDERNESS = 1.05  # the same, for two that lie across each other


class SecondAnimal(NamedTuple):
    """(T,) Whether there is a second animal, and whether the body holds or is its reflection."""

    second: np.ndarray
    merged: np.ndarray
    mirrored: np.ndarray


def find_second_animal(
    masks: Mapping[str, np.ndarray], centers: np.ndarray, times: np.ndarray, scale: Scale
) -> SecondAnimal:
    """Judge the small variables of a recording's masks.zarr, given its body's centers (T, 3)."""
    others, sizes, views = masks["other_bodies"], masks["body_size"], masks["view_used"].sum(1)
    rows = np.flatnonzero(np.isfinite(sizes[:, 0]) & np.isfinite(centers[:, 0]))
    if not len(rows):
        return SecondAnimal(*np.zeros((3, len(times)), bool))
    volumes, others = others[rows, :, 3], without_huddles(others[rows], scale)
    sizes, when, own = sizes[rows], times[rows], centers[rows]
    others[..., :3], own = others[..., :3] / scale.extent_mm, own / scale.extent_mm
    animal, image, original, _ = classify_paths(others, own, when, views[rows] < CHECKING_VIEWS)
    seen, distances = animal.any(1), np.linalg.norm(others[..., :3] - own[:, None], axis=2)

    single = _one_animal(sizes, (animal & (distances > _APART)).any(1), scale)
    large = is_pair(sizes, single, _CROSSED_SLENDERNESS)
    sure = (views[rows] > CHECKING_VIEWS) | (sizes[:, 0] > _FEW_VIEWS_VOLUME * single.volume_mm3)
    sure &= views[rows] >= CHECKING_VIEWS  # In two views, one animal's hull grows as large as two.
    doubled = ndimage.median_filter(
        is_pair(sizes, single) & sure, 2 * MIN_DETECTIONS + 1, mode="reflect"
    )
    near_image = (image & (distances < 2 * _APART)).any(1) & ~seen.any()
    merged = large & propagate(near_image, large, when)
    # Once two are known, less will do: a body that is too large, or another that keeps still.
    likely = (large & ~merged) | (~image & (volumes > single.volume_mm3 / 2)).any(1)
    second = propagate(seen | (doubled & ~merged), likely, when)
    if second.any():
        first, last = when[second][[0, -1]]
        second |= (when < first) & (first - when[0] < _ENDS_S)
        second |= (when > last) & (when[-1] - last < _ENDS_S)
    # An animal that is next seen where it was last seen has been resting or hiding there.
    sighted = np.flatnonzero(seen)
    spots = others[sighted, animal[sighted].argmax(1), :3]
    stayed = (np.linalg.norm(np.diff(spots, axis=0), axis=1) < MIN_MOVE) & (np.diff(sighted) > 1)
    for first, last in zip(sighted[:-1][stayed], sighted[1:][stayed], strict=True):
        second[first:last] = True
    steps = np.arange(len(times))
    return SecondAnimal(*(np.interp(steps, rows, x) > 0 for x in (second, merged, original.any(1))))


def is_pair(sizes: np.ndarray, single: Scale, slenderness: float = _PAIR_SLENDERNESS) -> np.ndarray:
    """Tell which rows of volume and radius are two animals. One large animal is thicker too."""
    slender = sizes[:, 0] / sizes[:, 1] ** 3 > slenderness * single.slenderness
    volume = sizes[:, 0] / single.volume_mm3
    return slender & (volume > _PAIR_VOLUMES[0]) & (volume < _PAIR_VOLUMES[1])


def _one_animal(sizes: np.ndarray, apart: np.ndarray, trained: Scale) -> Scale:
    """Return the size of one of this recording's animals."""
    # A rig that was trained on a pair may have taken both together for one.
    if apart.sum() >= MIN_DETECTIONS:
        return trained.with_size(*np.median(sizes[apart], 0))
    usual = np.median(sizes, 0, keepdims=True)
    larger = usual[0, 0] > trained.volume_mm3 and not is_pair(usual, trained)[0]
    return trained.with_size(*usual[0]) if larger else trained


def propagate(marks: np.ndarray, through: np.ndarray, when: np.ndarray) -> np.ndarray:
    """Extend marked rows through adjoining ones, and across short gaps between them."""
    either = marks | through
    before = np.maximum.accumulate(np.where(either, when, -np.inf))
    after = np.minimum.accumulate(np.where(either, when, np.inf)[::-1])[::-1]
    return ndimage.binary_propagation(marks, mask=after - before <= MAX_GAP_S)
