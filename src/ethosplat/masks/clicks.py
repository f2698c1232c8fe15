"""The mask that a user's points and box give in one frame, whatever the animal's size in it."""

import cv2
import numpy as np

from ethosplat.masks.sam import Sam2Predictor
from ethosplat.masks.windows import Window, WindowMask, sample
from ethosplat.project.prompts import Prompt
from ethosplat.video.reader import Frame

MASK_SIZE = 256  # pixels along a mask's side, which is as fine as SAM2 draws
MARGIN = 1.4  # a window's side over the animal's length. In a wider one, SAM2 leaves out ears.
_SIDE_PER_AREA = 4.0  # a first window's side over the root of the animal's usual area
_AREA_PENALTY = 0.5  # of SAM2's rating, for each factor of e between a mask's area and the usual
_LOOKS = 3  # at most, each in a window that fits the last one's mask
_FITS = 1.3  # the factor by which a window's side may be off
_SAME_THING = 0.7  # of the points' mask, which the box's own mask must cover to be kept
_RIM = np.ones((5, 5), np.uint8)  # mask pixels, within which two outlines of one thing differ
_MAX_PART = 0.6  # of a mask's area, which one point may add or take away


def mask_prompt(
    sam: Sam2Predictor, frame: Frame, prompt: Prompt, usual_area: float | None = None
) -> WindowMask:
    """Mask the animal in a window that fits it.

    A box gives the window. Without one, SAM2 looks at much of the frame, and then closer. Clicks
    could mean a part of the animal, so its ``usual_area`` in pixels counts too, if it is known.
    """
    if prompt.box:
        return _look(sam, frame, prompt, _fitting(prompt, prompt.span, frame), None)
    window = _fitting(prompt, prompt.span, frame)
    side = _SIDE_PER_AREA * np.sqrt(usual_area) if usual_area else max(frame.size)
    if side > window.side:
        window = Window.around(window.pixels(np.full(2, 0.5)), side, frame.size)
    for _ in range(_LOOKS):
        found = _look(sam, frame, prompt, window, usual_area)
        if not found.mask.any():
            break
        # The next look is for the same thing, in more detail.
        usual_area = usual_area or found.mask.mean() * window.side**2
        window = _fitting(prompt, found.pixels, frame)
        if 1 / _FITS < window.side / found.window.side < _FITS:
            break
    return found


def unmet(prompt: Prompt, found: WindowMask) -> list[tuple[float, float]]:
    """Return the clicks that a mask leaves out, and the points to avoid that it takes in."""
    points = [*prompt.positive, *prompt.negative]
    wrong = found.at(np.reshape(points, (-1, 2))) != _wanted(prompt)
    return [point for point, missed in zip(points, wrong, strict=True) if missed]


def _wanted(prompt: Prompt) -> np.ndarray:
    return np.repeat([True, False], [len(prompt.positive), len(prompt.negative)])


def _fitting(prompt: Prompt, pixels: np.ndarray, frame: Frame) -> Window:
    """Return a window around the animal's (N, 2) pixels, which also holds all the prompt."""
    pixels = np.concatenate([pixels, prompt.span])
    low, high = pixels.min(0), pixels.max(0)
    center, reach = (low + high) / 2, MARGIN * max(high - low) / 2
    held = np.vstack([center - reach, center + reach, *prompt.negative])
    low, high = held.min(0) - 1, held.max(0) + 1
    return Window.around((low + high) / 2, max(high - low), frame.size)


def _look(
    sam: Sam2Predictor, frame: Frame, prompt: Prompt, window: Window, usual_area: float | None
) -> WindowMask:
    """Take the best of SAM2's answers that honor the most points, and mend it at the others."""
    encoding = sam.encode(window.cut(frame, sam.size))
    inside = window.inside(frame.size, MASK_SIZE)
    points, wanted = window.shares([*prompt.positive, *prompt.negative]), _wanted(prompt)
    # A click outside the box widens it, since SAM2 masks little beyond a box.
    box = window.shares(prompt.span).ravel() if prompt.box else None
    masks, ratings = sam.predict(encoding, MASK_SIZE, points[wanted], box, points[~wanted])
    if usual_area:
        areas = (masks & inside).mean((1, 2)) * window.side**2
        ratings = ratings - _AREA_PENALTY * np.abs(np.log((areas + 1) / usual_area))
    honored = [(sample(mask, points) == wanted).sum() for mask in masks]
    mask = masks[np.lexsort(np.array([ratings, honored]))[-1]]
    if box is not None and len(points):
        # A click on fur makes SAM2 drop the bare ears and paws that the box alone has.
        masks, ratings = sam.predict(encoding, MASK_SIZE, box=box)
        if ((boxed := masks[ratings.argmax()]) & mask).sum() >= _SAME_THING * mask.sum():
            mask = _changed_at(boxed, mask, points, wanted)
    for k, (point, on) in enumerate(zip(points, wanted, strict=True)):
        if sample(mask, points)[k] != on:
            # Among many points SAM2 overlooks a tail or a shadow, which it masks if asked alone.
            parts, ratings = sam.predict(encoding, MASK_SIZE, point, None, points[wanted != on])
            mask = _mended(mask, parts[np.argsort(-ratings)], points, wanted, k)
    return WindowMask(window, mask & inside)


def _changed_at(
    mask: np.ndarray, other: np.ndarray, points: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """Follow the ``other`` mask in those pieces of their difference that hold a wrong point."""
    for point, on in zip(points, wanted, strict=True):
        if sample(mask, point[None])[0] == on:
            continue
        x, y = (point * len(mask)).astype(int).clip(0, len(mask) - 1)
        differs = ((mask != on) & (other == on)).view(np.uint8)
        # A thin rim would join all pieces, so it counts only if the point lies on something thin.
        thick = cv2.morphologyEx(differs, cv2.MORPH_OPEN, _RIM)
        _, pieces = cv2.connectedComponents(thick if thick[y, x] else differs)
        if pieces[y, x]:
            near = cv2.dilate((pieces == pieces[y, x]).view(np.uint8), _RIM) > 0
            mask = np.where(near & (differs > 0), on, mask)
    return mask


def _mended(
    mask: np.ndarray, parts: np.ndarray, points: np.ndarray, wanted: np.ndarray, k: int
) -> np.ndarray:
    """Add or take away the first part that puts point ``k`` right, and no other wrong."""
    right = sample(mask, points) == wanted
    right[k] = True
    for part in parts:
        trial = mask | part if wanted[k] else mask & ~part
        small = (trial ^ mask).sum() <= _MAX_PART * mask.sum()
        if small and (sample(trial, points) == wanted)[right].all():
            return trial
    return mask
