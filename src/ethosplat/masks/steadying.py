"""Masks that do not flicker: a pixel's logit is averaged over the steps on which it looks alike.

The segmenter wavers where the picture tells little, as in the shade under the belly. An edge that
moves changes the picture, so a paw's swing is left as it is. A tremor of a pixel is damped where
the animal hardly differs from its background, so it is measured on `unsteadied` masks.
"""

from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np

from ethosplat.masks.crops import encode
from ethosplat.masks.refiner import LOG_BYTES, LOG_LEVELS
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.rig.pinhole import ANIMAL, UNSEEN

# The logits that count of a neighbor. It cannot remove a paw of which the step itself is sure.
_SAY = (-1.5, 3.0)
_ALIKE = 0.12  # the change in the logarithm of any color at which a step counts 1/e
_AROUND = (3, 3)  # pixels over which that change is measured
_MOST_CHANGED = 0.2  # of a mask by steadying. More shows a fix, or a fault of the step's own.
_EXPONENTS = -np.square(np.arange(256, dtype=np.float32) / (LOG_LEVELS * _ALIKE))


class _Step:
    """One step's views, laid end to end, and the sums of their means so far."""

    def __init__(self, masked: MaskedCrops) -> None:
        self.masked, size = masked, masked.masks.shape[-1]
        if masked.logits is not None:
            self.inside = masked.masks != UNSEEN
            self.colors = cv2.split(cv2.LUT(masked.crops.reshape(-1, size, 3), LOG_BYTES))
            self.total = masked.logits.reshape(-1, size).copy()
            self.logits = self.total.clip(*_SAY)

    def share(self, other: "_Step") -> None:
        if self.masked.logits is not None and other.masked.logits is not None:
            red, green, blue = map(cv2.absdiff, self.colors, other.colors)
            change = cv2.max(cv2.max(red, green), blue)
            weight = cv2.exp(cv2.blur(cv2.LUT(change, _EXPONENTS), _AROUND))
            both = (self.inside & other.inside).view(np.uint8).reshape(weight.shape)
            cv2.accumulateProduct(weight, other.logits, self.total, both)
            cv2.accumulateProduct(weight, self.logits, other.total, both)

    def finished(self) -> MaskedCrops:
        if self.masked.logits is None:
            return self.masked
        animal = self.total.reshape(self.inside.shape) > 0
        return self.masked._replace(masks=encode(animal, self.inside))


def unsteadied(masked: MaskedCrops) -> np.ndarray:
    """Return a steadied step's (C, S, S) masks as they were, where they were nearly the same."""
    if masked.logits is None:
        return masked.masks
    masks = encode(masked.logits > 0, masked.masks != UNSEEN)
    if masked.others is not None:
        masks[masked.others] = masked.masks[masked.others]
    for own, final in zip(masks, masked.masks, strict=True):
        if np.count_nonzero(own != final) > _MOST_CHANGED * np.count_nonzero(final == ANIMAL):
            own[:] = final
    return masks


def steadied(stream: Iterator[MaskedCrops], reach: int) -> Iterator[MaskedCrops]:
    """Mask consecutive steps anew, each with those up to ``reach`` before and after it."""
    waiting = deque[_Step]()
    for step in map(_Step, stream):
        for earlier in waiting:
            step.share(earlier)
        waiting.append(step)
        if len(waiting) > reach:
            yield waiting.popleft().finished()
    yield from map(_Step.finished, waiting)
