"""The shipped segmenter, which adds the tail, paws and ears that SAM2 leaves out.

It learned from synthetic animals, with two hints beside each crop: a rough mask, and the crop's
difference from the empty arena. It also learned to do without them. A rig's own segmenter starts
as a copy that takes no rough mask.
"""

from pathlib import Path

import cv2
import numpy as np
import torch

from ethosplat.masks.networks import UNet, new_segmenter
from ethosplat.networks import load_state
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, UNSEEN
from ethosplat.store.weights import load_weights

PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
CHANNELS = 7  # a crop's colors, their differences from the arena's, and a rough mask
RIG_CHANNELS = 6  # the same without that mask
NO_HINT = 128  # of 255, which the network's input scales to zero
_SURE = 0.5  # probability, above which a pixel that is joined to the body is the animal's
_DOUBTFUL = 0.2  # probability, above which a pixel is not trained on as background


def with_arena(crop: np.ndarray, arena: np.ndarray) -> np.ndarray:
    """Stack an (H, W, 3) crop and its difference from the empty arena's into (H, W, 6)."""
    logs = [cv2.LUT(image, LOG_BYTES) for image in (crop, arena)]
    return cv2.merge([crop, cv2.addWeighted(logs[0], 1.5, logs[1], -1.5, NO_HINT)])


def with_hints(crop: np.ndarray, arena: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Add a boolean mask too, which gives the shipped network's (S, S, 7) input."""
    return np.dstack([with_arena(crop, arena), np.where(rough, np.uint8(224), np.uint8(96))])


# Ratios, unlike differences, are alike in bright and dim views.
LOG_LEVELS = 80  # to a factor of e
LOG_BYTES = (LOG_LEVELS * np.log1p(np.arange(256) / 12)).round().astype(np.uint8)


def pretrained_segmenter(channels: int = RIG_CHANNELS) -> UNet:
    """Load the shipped network, by default without the weights of the rough mask."""
    arrays = load_weights(PRETRAINED)[0]
    arrays["stem.0.weight"] = arrays["stem.0.weight"][:, :channels]
    return load_state(new_segmenter(channels), arrays, PRETRAINED)


class MaskRefiner:
    """Completes SAM2's masks of keyframes."""

    def __init__(self, device: torch.device) -> None:
        self._network = pretrained_segmenter(CHANNELS).frozen(device)

    def __call__(self, crops: np.ndarray, arenas: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Map masks (C, S, S) to masks in which doubtful pixels are UNSEEN."""
        rough = masks == ANIMAL
        images = np.stack([with_hints(*view) for view in zip(crops, arenas, rough, strict=True)])
        # The mean with the mirror image's answer is steadier than either.
        plain, mirrored = (self._network.predict(x) for x in (images, images[:, :, ::-1].copy()))
        probability = ((plain + mirrored.flip(-1)) / 2).sigmoid().cpu().numpy()
        refined = np.stack([_threshold(*view) for view in zip(probability, rough, strict=True)])
        return np.where(masks == UNSEEN, masks, refined)


def _threshold(probability: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Keep SAM2's word on the body's inside, and add what is likely and joined to it."""
    inside = cv2.erode(rough.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    _, pieces = cv2.connectedComponents(((probability > _DOUBTFUL) | rough).view(np.uint8))
    joined = np.isin(pieces, pieces[rough])
    animal = inside | (joined & (probability > _SURE))
    fringe = cv2.dilate(animal.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    doubtful = (probability > _DOUBTFUL) & ~fringe
    return np.select([animal, doubtful], [ANIMAL, UNSEEN], BACKGROUND).astype(np.uint8)
