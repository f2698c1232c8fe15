"""Masks that do not flicker: a pixel's logit is averaged over the steps on which it looks alike.

The segmenter wavers where the picture tells little, as in the shade under the belly. An edge that
moves changes the picture, so a paw's swing or a tremor is left as it is.
"""

from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np

from ethosplat.masks.background import logarithm
from ethosplat.masks.crops import encode
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.rig.pinhole import UNSEEN

_SUREST = 4.0  # logit, so that one step cannot outweigh the others
_ALIKE = 0.15  # the change in the logarithm of light at which a step counts 1/e
_AROUND = (5, 5)  # pixels over which that change is measured


class _Step:
    """One step's views, laid end to end, and the sums of their means so far."""

    def __init__(self, masked: MaskedCrops) -> None:
        self.masked, size = masked, masked.masks.shape[-1]
        if masked.logits is not None:
            self.inside = masked.masks != UNSEEN
            gray = cv2.cvtColor(masked.crops.reshape(-1, size, 3), cv2.COLOR_RGB2GRAY)
            self.light = logarithm(gray)
            self.logits = masked.logits.reshape(gray.shape).clip(-_SUREST, _SUREST)
            self.total = self.logits.copy()

    def share(self, other: "_Step") -> None:
        if self.masked.logits is not None and other.masked.logits is not None:
            change = cv2.subtract(self.light, other.light)
            weight = cv2.exp(cv2.blur(cv2.multiply(change, change, scale=-(_ALIKE**-2)), _AROUND))
            both = (self.inside & other.inside).view(np.uint8).reshape(weight.shape)
            cv2.accumulateProduct(weight, other.logits, self.total, both)
            cv2.accumulateProduct(weight, self.logits, other.total, both)

    def finished(self) -> MaskedCrops:
        if self.masked.logits is None:
            return self.masked
        animal = self.total.reshape(self.inside.shape) > 0
        return self.masked._replace(masks=encode(animal, self.inside))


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
