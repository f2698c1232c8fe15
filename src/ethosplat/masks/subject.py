"""The animal, before its size is known: the whole of what moves, or what the user clicked."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from ethosplat.masks.corrections import Correction
from ethosplat.masks.prompting import (
    Look,
    PromptedMasks,
    Sighting,
    changed_shares,
    project_points,
    segment_at,
)
from ethosplat.masks.sam import Sam2Predictor
from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND
from ethosplat.rig.triangulate import triangulate
from ethosplat.sampling import evenly
from ethosplat.side_by_side import for_each, in_order
from ethosplat.track import motion

WHOLE_FIELD = 1.5  # times `motion.field_mm`: a crop that holds an animal that fills the frame
LARGER = 2.5  # times a body's volume, from which another that holds it is more than a better fit
_FAR_LARGER = 10  # times a body's volume: more than an animal has over its head or a limb
_MOVED = 0.8  # of a body's masks, which differ from the empty arena if it has left its place
_MUCH = 0.25  # of the change around it, which it holds even beside a second animal
_LEFT_OUT = 0.5  # of that body, which some view's mask of its arena lacks
_STILL = 0.4  # of an arena's outline, which changes at most, where animals hide its rim
_CROWDED = 0.2  # of an arena's core, which several animals change. Grooming changes less.
_MIN_RATING = 0.65  # SAM2's, of masks that may take the place of a smaller body's
_SURE = 0.85  # the same, of two views' masks that are to be trained on
_OWN_CHANGE = 0.7  # of the change. The rest is shadows, and places that the animal has left.
_MOTION_WEIGHT = 0.6  # of the share of the change that a mask holds, beside its agreement
_AMONG = 0.5 + 0.17 * np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])  # shares of its box
_POINTS = 4  # on what has changed in a view, each of which prompts SAM2
_OFFERS = 5  # of its answers, which the views choose from
_SAME = 0.85  # the IoU of two answers that are one
_VOLUME_RANGE = (0.55, 1.8)  # times the usual volume
_OFF_CENTER = 0.2  # of the crops' extent, from which a body may reach out of them
_ON_IT = 0.05  # of the crops' extent: how near the last body a seed is if the animal has stayed
_NEAR_BY = 0.5  # the same if it is spread out
_EXTENT_PER_LIMB = 2.5  # times a limb's reach, since the carving grid is lower than a crop
_LOOKS = 3  # at most, each in crops that fit the last one's body
_FITS = 1.25  # the factor by which the crops' extent may be off
_SPAN = 3.0  # the first crops' extent over the length of a clicked animal

LookAt = Callable[[np.ndarray, float, int], Look]
"""Makes a look at one sighting, from the center, extent and size of its crops."""


class Subject(NamedTuple):
    """One step's masks of the whole animal, and whether the point that moves most missed it."""

    seen: Sighting
    found: PromptedMasks
    spread_out: bool

    @property
    def extent_mm(self) -> float:
        """The side of crops for it. If it is spread out, its long, thin limbs count."""
        found = self.found
        hull = found.crop_cameras.points(found.consistency.occupied)
        reach_mm = np.linalg.norm(hull - found.body.mean(0), axis=1).max()
        return max(found.scale.extent_mm, _EXTENT_PER_LIMB * float(reach_mm) * self.spread_out)


class LookAtMotion(Look):
    """A look that prompts SAM2 all over what has changed, and prefers what holds most of that."""

    def __init__(
        self, sam: Sam2Predictor, seen: Sighting, center: np.ndarray, extent_mm: float, size: int
    ) -> None:
        super().__init__(sam, seen, center, extent_mm, size)
        self.size_weight *= 2  # A large animal has many parts, and SAM2 rates each above it.
        for_each(self._ask_all_over, [k for k in self.encodings if self.changes[k].any()])

    def _ask_all_over(self, view: int) -> None:
        sam, encoding, size = self._sam, self.encodings[view], self._size
        pixels = (np.argwhere(self.changes[view])[:, ::-1] + 0.5) / size
        points = pixels[evenly(range(len(pixels)), 2 * _POINTS + 1)[1::2]]
        box = np.percentile(pixels, [1, 99], axis=0)
        answers = [sam.predict(encoding, size, box=box), sam.predict(encoding, size, points)]
        # Limbs that move lie around a trunk that need not.
        among = box[0] + _AMONG * (box[1] - box[0])
        answers += zip(*sam.predict_each(encoding, size, np.vstack([points, among])), strict=True)
        self._offer_best(view, *map(np.concatenate, zip(*answers, strict=True)))

    def bonus(self, view: int, mask: np.ndarray) -> float:
        """Go by how much of the change a mask holds."""
        return _MOTION_WEIGHT * min(self.change_held(view, mask), _OWN_CHANGE)

    def _offer_best(self, view: int, masks: np.ndarray, ratings: np.ndarray) -> None:
        merits, best = ratings**2 * [self.bonus(view, mask) for mask in masks], list[int]()
        for k in np.argsort(-merits)[: np.count_nonzero(merits > 0)]:
            if all((masks[k] & masks[j]).sum() < _SAME * (masks[k] | masks[j]).sum() for j in best):
                best.append(k)
        self.offer(view, masks[best[:_OFFERS]], ratings[best[:_OFFERS]])


def find_subject(sam: Sam2Predictor, seen: Sighting, size: int, steered: bool = False) -> Subject:
    """Mask one step's whole animal in crops of its own scale.

    One look takes in the whole frames, and another an animal's surroundings in an arena. The
    closer one is the better for a small animal, but shows only a part of a large one.
    If the user has ``steered`` teaching, the animal must reach the seed.
    """
    spread_out = False
    if seen.given:
        extent_mm = _SPAN * max(_length_mm(own, seen.seed) for own in seen.given.values())
        found = segment_at(sam, seen, extent_mm, size)
    else:
        field_mm, middle = motion.field_mm(seen.cameras), meeting_point(seen.cameras)
        seed = seen.seed if np.isfinite(seen.seed[0]) else middle
        found = LookAtMotion(sam, seen, (middle + seed) / 2, WHOLE_FIELD * field_mm, size).settle()
        spread_out = True
        if seed is seen.seed:
            close = Look(sam, seen, seed, motion.WIDE_CROP * field_mm, size)
            close.ask_at(seed)
            part = close.settle()
            sound = found.confirmed and found.rating > _MIN_RATING
            sound = sound and not _is_arena(seen, found, part, close)
            if sound and steered:
                gap_mm = np.linalg.norm(found.body - seed, axis=1).min()
                sound = gap_mm < 2 * _ON_IT * found.scale.extent_mm
            if not (sound and found.bulk_mm3 > LARGER * part.bulk_mm3):
                found, spread_out = part, False
    kind = LookAtMotion if spread_out else Look
    return Subject(seen, in_fitting_crops(partial(kind, sam, seen), found, spread_out), spread_out)


def in_fitting_crops(look_at: LookAt, found: PromptedMasks, spread_out: bool) -> PromptedMasks:
    """Mask a body again, until the crops are of its own scale."""
    for _ in range(_LOOKS):
        if not len(body := found.body):
            break
        extent_mm = found.scale.extent_mm
        look = look_at(body.mean(0), extent_mm, found.masks.shape[-1])
        look.ask_at(body.mean(0))
        look.ask_like(body if spread_out else body[:0])
        found = look.settle()
        if not found.confirmed or 1 / _FITS < found.scale.extent_mm / extent_mm < _FITS:
            break
    return found


def is_crossed(seen: Sighting, found: PromptedMasks) -> bool:
    """Tell whether a `confirmed` body keeps its outline while things move across its middle.

    An arena does, however many run in it. An animal changes most at its outline.
    """
    outline, core = changed_shares(seen, found)
    return outline < min(core, _STILL) and core > _CROWDED


def _is_arena(seen: Sighting, whole: PromptedMasks, part: PromptedMasks, look: Look) -> bool:
    """Tell whether the whole is crossed, or leaves out a far smaller body that moves on it."""
    if is_crossed(seen, whole):
        return True
    if not part.confirmed or whole.bulk_mm3 < _FAR_LARGER * part.bulk_mm3:
        return False
    masks = {view: part.masks[view] == ANIMAL for view in np.flatnonzero(part.trusted).tolist()}
    moved = np.median([look.changes[view][mask].mean() for view, mask in masks.items()])
    held = np.median([look.change_held(view, mask) for view, mask in masks.items()])
    shown = project_points(part.body, whole.crop_cameras, whole.masks.shape[-1])
    left_out = (shown & (whole.masks == BACKGROUND)).sum((1, 2)) > _LEFT_OUT * shown.sum((1, 2))
    return bool(moved > _MOVED and held > _MUCH and left_out.any())


class Follower:
    """Masks the animal of a ``subject`` on ascending steps, in crops of some extent.

    If the user has ``steered`` teaching, what moves may be something else altogether.
    """

    def __init__(
        self, sam: Sam2Predictor, subject: Subject, extent_mm: float, steered: bool
    ) -> None:
        _, found, self._spread_out = subject
        self._body, self._bulk_mm3, self._size = found.body, found.bulk_mm3, found.masks.shape[-1]
        self._sam, self._extent_mm, self._steered = sam, extent_mm, steered

    def follow(
        self, sightings: Iterable[Sighting]
    ) -> Iterator[tuple[Sighting, PromptedMasks | None]]:
        """Look where something moves, and where the animal last was if it may be there still."""
        # Where motion is asked first, that look owes nothing to earlier steps.
        motion_first = not (self._steered or self._spread_out)
        first = in_order(lambda s: (s, self._at_seed(s) if motion_first else None), sightings)
        for seen, found in first:
            last = self._body
            gap = np.linalg.norm(last - seen.seed, axis=1).min() / self._extent_mm
            stays = not gap > _ON_IT and len(seen.cameras) > 2
            if self._steered or (self._spread_out and not gap > _NEAR_BY):
                found, stays = self._at(seen, last.mean(0), last), False
            if not (found or motion_first):
                found = self._at_seed(seen)
            if not found and stays:
                found = self._at(seen, last.mean(0), last)
            self._body = found.body if found else last
            yield seen, found

    def _at_seed(self, seen: Sighting) -> PromptedMasks | None:
        moves = np.isfinite(seen.seed).all()
        return self._at(seen, seen.seed, np.empty((0, 3))) if moves else None

    def _at(self, seen: Sighting, place: np.ndarray, like: np.ndarray) -> PromptedMasks | None:
        look_at = partial(LookAtMotion if self._spread_out else Look, self._sam, seen)
        found = look_for(look_at, place, like, self._extent_mm, self._size, self._bulk_mm3)
        sure = found.confirmed and is_sure(found, self._spread_out)
        return found if sure and is_usual(found.bulk_mm3, self._bulk_mm3) else None


def look_for(
    look_at: LookAt,
    place: np.ndarray,
    like: np.ndarray,
    extent_mm: float,
    size: int,
    bulk_mm3: float,
) -> PromptedMasks:
    """Mask an animal of known bulk at a world point. It may be ``like`` (N, 3) world points."""
    for _ in range(2):
        look = look_at(place, extent_mm, size)
        look.ask_at(place)
        look.ask_like(like)
        like = (found := look.settle(bulk_mm3)).body
        if not len(like) or np.linalg.norm(like.mean(0) - place) < _OFF_CENTER * extent_mm:
            break
        place = like.mean(0)
    return found


def is_sure(found: PromptedMasks, spread_out: bool) -> bool:
    """Two views agree on almost any two masks, so there SAM2 must be sure of them."""
    return found.rating > _SURE or len(found.masks) > 2 or spread_out


def is_usual(volume_mm3: float, usual_mm3: float) -> bool:
    """Tell whether a hull may be the animal's. Views agree on a hand or a lone head too."""
    return _VOLUME_RANGE[0] < volume_mm3 / usual_mm3 < _VOLUME_RANGE[1]


def clicked_point(
    given: Mapping[int, Correction], cameras: list[Camera], moving: list[np.ndarray]
) -> np.ndarray:
    """Return a world point in what a user has masked, in one view or more.

    One view gives only a ray. On it, the point is the one nearest to where something has been
    ``moving``, or else to where the cameras' lines of sight meet.
    """
    origins = np.array([own.camera.position for own in given.values()])
    rays = np.array([own.camera.rays(own.pixel) for own in given.values()])
    if np.isfinite(point := triangulate(origins, rays)).all():
        return point
    offsets = np.array(moving or [meeting_point(cameras)]) - origins[0]
    nearest = offsets[np.linalg.norm(np.cross(offsets, rays[0]), axis=1).argmin()]
    return origins[0] + rays[0] * (nearest @ rays[0])


def _length_mm(given: Correction, point: np.ndarray) -> float:
    camera = given.camera
    distance = np.linalg.norm(point - camera.position)
    return float(np.ptp(given.found.pixels, axis=0).max() * distance / camera.matrix[0, 0])
