"""What teaching leaves of a rig: the animal's scale and the two networks, in one file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from ethosplat.carve.scale import Scale
from ethosplat.masks.networks import UNet, new_locator, new_segmenter
from ethosplat.networks import dump_state, load_state
from ethosplat.rig.camera import Camera
from ethosplat.store.weights import load_info, load_weights, save_weights
from ethosplat.track import motion

_PEAKS = 3
_MIN_PEAK = 0.08
_THRESHOLD = -0.4  # What one mask misses is carved away, but the others carve off its excess.


def save_student(
    path: Path, scale: Scale, networks: Mapping[str, UNet], info: Mapping[str, Any]
) -> None:
    """Write the file. With imported masks there are no networks."""
    save_weights(path, dump_state(torch.nn.ModuleDict(networks)), {**info, "scale": asdict(scale)})


def load_scale(path: Path) -> Scale:
    """Read only the animal's scale."""
    return Scale(**load_info(path)["scale"])


class Student:
    """The taught networks, ready to run."""

    def __init__(self, path: Path, device: torch.device) -> None:
        arrays, info = load_weights(path)
        locator, segmenter = new_locator(), new_segmenter()
        load_state(torch.nn.ModuleDict({"locator": locator, "segmenter": segmenter}), arrays, path)
        self._locator, self._segmenter = locator.frozen(device), segmenter.frozen(device)
        self._batch = 512 if device.type == "cuda" else 8  # A CPU is fastest within its cache.
        self.thumbnail_width, self.scale = info["thumbnail_width"], Scale(**info["scale"])

    def segment(self, crops: np.ndarray) -> np.ndarray:
        """Map crops (..., S, S, 3) to boolean masks (..., S, S)."""
        images = crops.reshape(-1, *crops.shape[-3:])
        batches = (images[k : k + self._batch] for k in range(0, len(images), self._batch))
        masks = torch.cat([self._segmenter.predict(batch) > _THRESHOLD for batch in batches])
        return masks.cpu().numpy().reshape(crops.shape[:-1])

    def sight(self, thumbnails: Sequence[np.ndarray], cameras: Sequence[Camera]) -> np.ndarray:
        """Return (C, K, 3) the likeliest centers in each frame: pixels, and their strength."""
        sizes = [thumbnail.shape[1::-1] for thumbnail in thumbnails]
        batch = np.zeros((len(cameras), *np.max(sizes, axis=0)[::-1], 3), np.uint8)
        for image, thumbnail, (width, height) in zip(batch, thumbnails, sizes, strict=True):
            image[:height, :width] = thumbnail
        heat = self._locator.predict(batch).sigmoid().cpu().numpy()
        peaks = np.stack([_peaks(h[: s[1], : s[0]]) for h, s in zip(heat, sizes, strict=True)])
        for found, camera, size in zip(peaks, cameras, sizes, strict=True):
            found[:, :2] = motion.full_pixels(camera, found[:, :2], size[::-1])
        return peaks


def _peaks(heat: np.ndarray) -> np.ndarray:
    """Return the highest peaks as rows of x, y and height, padded with NaN, NaN, 0."""
    heat = heat.copy()
    peaks = np.tile([np.nan, np.nan, 0], (_PEAKS, 1))
    for peak in peaks:
        _, height, _, (x, y) = cv2.minMaxLoc(heat)
        if height < _MIN_PEAK:
            break
        left, top = max(x - 5, 0), max(y - 5, 0)
        around = heat[top : y + 6, left : x + 6]
        moments = cv2.moments(around**2)
        peak[:] = (
            left + moments["m10"] / moments["m00"],
            top + moments["m01"] / moments["m00"],
            height,
        )
        around[:] = 0
    return peaks
