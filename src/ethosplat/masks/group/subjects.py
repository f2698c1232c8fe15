"""Masking each animal of a group with SAM2, on steps that show them all as bodies of their own.

A step on which one is missing teaches nothing: it would be learned as background, or two that
touch would be measured as one.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from ethosplat.masks.group.company import rechecked
from ethosplat.masks.group.shares import LookAtGuess, shares_of_change
from ethosplat.masks.prompting import Look, PromptedMasks, Sighting, segment_at
from ethosplat.masks.sam import Sam2Predictor
from ethosplat.masks.subject import (
    LARGER,
    WHOLE_FIELD,
    LookAt,
    Subject,
    in_fitting_crops,
    is_sure,
    look_for,
)
from ethosplat.track import motion

_FILLS = 0.8  # of `motion.field_mm`: the extent of crops for an animal that fills the frames
_LEAST_SHARE = 0.25  # of the largest animal's volume, under which a body is a head or a limb
_MIN_RATING = 0.7  # SAM2's, of large bodies that take the place of smaller ones
_OVERLAP = 0.3  # of the smaller of two bodies, which they share if they are one animal's
# Times the smallest and the largest animal's volume. Two that touch make a larger hull.
_LEAST_VOLUME = 0.55
_MOST_VOLUME = 1.6


def find_subjects(sam: Sam2Predictor, seen: Sighting, count: int, size: int) -> list[Subject]:
    """Mask up to ``count`` animals of unknown size on one step, each in crops of its own scale.

    As in `subject.find_subject`, what moves may be only the limbs of large animals.
    """
    field_mm = motion.field_mm(seen.cameras)
    close = motion.WIDE_CROP * field_mm, size
    parts = _distinct([segment_at(sam, seen._replace(seed=p), *close) for p in seen.places])
    # An arena is a large body too, but there is only one.
    if len(wholes := _large_bodies(sam, seen, count, size)) == count:
        least = min(wholes, key=lambda own: own.bulk_mm3)
        larger = least.bulk_mm3 > LARGER * min((own.bulk_mm3 for own in parts), default=0)
        if larger or least.scale.extent_mm > _FILLS * field_mm:
            wholes = _closer(sam, seen, _closer(sam, seen, wholes, True), True)
            if sum(own.confirmed and own.rating > _MIN_RATING for own in wholes) == count:
                return [Subject(seen, own, True) for own in wholes]
    parts = _closer(sam, seen, parts, False) if len(parts) == count else parts
    return [Subject(seen, own, False) for own in parts]


class GroupFinder:
    """Masks animals like some ``subjects`` on ascending steps, in crops of some extent."""

    def __init__(self, sam: Sam2Predictor, subjects: Sequence[Subject], extent_mm: float) -> None:
        self._sam, self._extent_mm, self._size = sam, extent_mm, subjects[0].found.masks.shape[-1]
        self._bulks_mm3 = [subject.found.bulk_mm3 for subject in subjects]
        self._last = [own.found for own in subjects if own.seen is subjects[0].seen]
        self.spread_out = subjects[0].spread_out

    def find(self, seen: Sighting, count: int) -> list[PromptedMasks]:
        """Return all ``count`` animals or none, from where something moves or one of them was."""
        sam, size, usual_mm3 = self._sam, self._size, float(np.median(self._bulks_mm3))
        bodies = [own.body for own in self._last]
        guesses = [
            (_look_at(sam, seen, bodies, k, self.spread_out), body.mean(0), body, own.bulk_mm3)
            for k, (body, own) in enumerate(zip(bodies, self._last, strict=True))
        ]
        if self.spread_out:  # What moves is often only a limb of such an animal.
            shares = shares_of_change(
                seen, count, WHOLE_FIELD * motion.field_mm(seen.cameras), size
            )
            guesses += [
                (_look_at(sam, seen, shares, k, True), share.mean(0), share, usual_mm3)
                for k, share in enumerate(shares)
            ]
        else:
            nothing = np.empty((0, 3))
            guesses[:0] = [(partial(Look, sam, seen), p, nothing, usual_mm3) for p in seen.places]
        found = list[PromptedMasks]()
        for tried, (look_at, place, like, bulk_mm3) in enumerate(guesses):
            if not len(found) < count <= len(found) + len(guesses) - tried:
                break
            if any(_share_in(like if len(like) else place[None], own) > _OVERLAP for own in found):
                continue
            one = look_for(look_at, place, like, self._extent_mm, size, bulk_mm3)
            if self._is_usual(one) and is_sure(one, self.spread_out):
                found = _distinct([*found, one])
        found = [own for own in rechecked(found) if own.confirmed and self._is_usual(own)]
        if len(found) < count:
            return []
        self._last = found
        return found

    def _is_usual(self, found: PromptedMasks) -> bool:
        least, most = _LEAST_VOLUME * min(self._bulks_mm3), _MOST_VOLUME * max(self._bulks_mm3)
        return least < found.bulk_mm3 < most


def _look_at(
    sam: Sam2Predictor, seen: Sighting, bodies: Sequence[np.ndarray], k: int, spread_out: bool
) -> LookAt:
    """Return the way to look for the animal that is about where one of some bodies is."""
    if not spread_out:
        return partial(Look, sam, seen)
    return partial(LookAtGuess, sam, seen, bodies[k], [*bodies[:k], *bodies[k + 1 :]])


def _closer(
    sam: Sam2Predictor, seen: Sighting, found: Sequence[PromptedMasks], spread_out: bool
) -> list[PromptedMasks]:
    """Mask each body again in crops that fit it, and keep those that may be animals of a kind."""
    bodies = [own.body for own in found]
    looks = (_look_at(sam, seen, bodies, k, spread_out) for k in range(len(found)))
    return _alike([*map(partial(in_fitting_crops, spread_out=spread_out), looks, found)])


def _alike(found: Sequence[PromptedMasks]) -> list[PromptedMasks]:
    """Keep the distinct bodies that are not far smaller than another."""
    found = rechecked(_distinct(found))
    least_mm3 = _LEAST_SHARE * max((own.bulk_mm3 for own in found), default=0)
    return [own for own in found if own.bulk_mm3 > least_mm3]


def _large_bodies(sam: Sam2Predictor, seen: Sighting, count: int, size: int) -> list[PromptedMasks]:
    """Mask the animals in crops that hold the whole frames."""
    extent_mm = WHOLE_FIELD * motion.field_mm(seen.cameras)
    shares = shares_of_change(seen, count, extent_mm, size)
    found = [
        _look_at(sam, seen, shares, k, True)(share.mean(0), extent_mm, size).settle()
        for k, share in enumerate(shares)
    ]
    return [own for own in _alike(found) if own.confirmed]


def _distinct(found: Sequence[PromptedMasks]) -> list[PromptedMasks]:
    """Keep those that have a body, and share little of it with an earlier one."""
    kept = list[PromptedMasks]()
    for one in found:
        if len(one.body) and all(
            max(_share_in(one.body, own), _share_in(own.body, one)) < _OVERLAP for own in kept
        ):
            kept.append(one)
    return kept


def _share_in(points: np.ndarray, found: PromptedMasks) -> float:
    """Return the share of some (N, 3) world points that lie in a body."""
    return float((KDTree(found.body).query(points)[0] < found.crop_cameras.voxel_mm).mean())
