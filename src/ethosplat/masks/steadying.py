"""Masks that do not flicker: a pixel's logit is averaged over the steps on which it looks alike.

The segmenter wavers where the picture tells little, as in the shade under the belly. An edge that
moves changes the picture, so a paw's swing is left as it is. A tremor of a pixel is damped where
the animal hardly differs from its background, so it is measured on `unsteadied` masks.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from ethosplat.jit import kernel
from ethosplat.masks.crops import encode
from ethosplat.masks.refiner import LOG_BYTES, LOG_LEVELS
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.rig.pinhole import ANIMAL, UNSEEN

# The logits that count of a neighbor. It cannot remove a paw of which the step itself is sure.
_SAY = (-1.5, 3.0)
_ALIKE = 0.12  # the change in the logarithm of any color at which a step counts 1/e
_MOST_CHANGED = 0.2  # of a mask by steadying. More shows a fix, or a fault of the step's own.
_EXPONENTS = -np.square(np.arange(256, dtype=np.float32) / (LOG_LEVELS * _ALIKE))


class _Step(NamedTuple):
    """What a step tells its neighbors. ``animal`` is where its ``logits`` are positive."""

    crops: np.ndarray
    masks: np.ndarray
    logits: np.ndarray
    animal: np.ndarray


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
    window, waiting = deque[_Step | None]([None] * reach, 2 * reach + 1), deque[MaskedCrops]()
    for masked in chain(stream, [None] * reach):
        if masked is None or masked.logits is None:
            window.append(None)
        else:
            window.append(_Step(masked.crops, masked.masks, masked.logits, masked.logits > 0))
        waiting.extend([masked] if masked else [])
        if len(window) == window.maxlen:
            due, own = waiting.popleft(), window[reach]
            neighbors = [step for step in window if step and step is not own]
            yield due._replace(masks=_steadied_masks(own, neighbors)) if own else due


def _steadied_masks(own: _Step, neighbors: list[_Step]) -> np.ndarray:
    # Only a neighbor that disagrees can turn a pixel, and only while it is in doubt.
    animal, disputed = own.animal.copy(), np.zeros_like(own.animal)
    for other in neighbors:
        disputed |= other.animal != animal
    pixels = np.flatnonzero(disputed)
    totals, says = own.logits.take(pixels), np.empty((len(neighbors), len(pixels)), np.float32)
    for say, other in zip(says, neighbors, strict=True):
        _fill_says(say, pixels, other.masks.reshape(-1), other.logits.reshape(-1))
    for k, other in enumerate(neighbors):
        _add_first(totals, says[k:], pixels, own.crops, other.crops, LOG_BYTES, _EXPONENTS)
    animal.put(pixels, totals > 0)
    return encode(animal, own.masks != UNSEEN)


@kernel
def _fill_says(says: np.ndarray, pixels: np.ndarray, masks: np.ndarray, logits: np.ndarray) -> None:
    """Put down what counts of a neighbor's logits at some pixels."""
    for k, pixel in enumerate(pixels):
        says[k] = 0 if masks[pixel] == UNSEEN else min(max(logits[pixel], _SAY[0]), _SAY[1])


@kernel(fastmath=True)
def _add_first(
    totals: np.ndarray,
    says: np.ndarray,
    pixels: np.ndarray,
    crops: np.ndarray,
    other_crops: np.ndarray,
    logarithms: np.ndarray,
    exponents: np.ndarray,
) -> None:
    """Add the first of (N, P) ``says``, by how alike the 3 by 3 around each flat pixel look.

    A total is left alone if all of them together cannot change its sign.
    """
    size, ours, theirs = crops.shape[1], crops.reshape(-1), other_crops.reshape(-1)
    for k, pixel in enumerate(pixels):
        least = most = totals[k]
        for other in range(len(says)):
            least, most = least + min(says[other, k], 0), most + max(says[other, k], 0)
        if least > 0 or most <= 0:
            continue
        row, column, total = pixel // size % size, pixel % size, 0.0
        for down in (-size if row else size, 0, size if row < size - 1 else -size):
            for right in (-1 if column else 1, 0, 1 if column < size - 1 else -1):
                change = 0
                for color in range(3):
                    at = np.uint64(3 * (pixel + down + right) + color)
                    gap = int(np.int64(logarithms[ours[at]]) - logarithms[theirs[at]])
                    change = max(change, abs(gap))
                total += exponents[change]
        totals[k] += math.exp(total / 9) * says[0, k]
