"""Training the locator and the segmenter on keyframes.

A few dozen keyframes show the animal in few places. So it is also cut out and pasted onto other
parts of the arena, and every example is turned, shifted and relit. Some get another coat, since
later recordings show other animals. Where groups teach, their keyframes show the animals apart, so
some examples get another that touches one, or lies over or behind it.
"""

from copy import copy
from functools import partial
from operator import call
from typing import Self

import cv2
import numpy as np
import torch

from ethosplat.masks.keyframes import THUMBNAIL_EXTENT
from ethosplat.masks.learning import Example, fit
from ethosplat.masks.networks import UNet, new_locator
from ethosplat.masks.refiner import pretrained_segmenter, with_arena
from ethosplat.masks.targets import Keyframe
from ethosplat.progress import Progress
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.side_by_side import for_each

_PATCH = 64  # pixels: the side of the locator's examples
_PEAK_SIGMA = 2.0  # thumbnail pixels: the spread of the locator's target
_LOCATOR_RATE = 6e-3  # of learning
_SEGMENTER_RATE = 2e-3  # lower, so that it keeps what it knows of paws and shadows
_LOCATOR_BATCH = 16  # examples
_SEGMENTER_BATCH = 6  # examples, which are larger
_PARTS = 2  # of its batch, which cores take side by side however many there are
# The shares of the examples that get each change.
_NEW_COATS = 0.25
_NEW_BACKDROPS = 0.3
_REFLECTIONS = 0.25  # A clear wall lays them over the animal.
_GHOSTS = 0.3  # An animal that rests becomes a part of the arena's picture.
_OTHER_ARENAS = 0.08  # So do things that have been moved since, or a camera that has.
_NEAR_ANIMAL = 0.3  # The locator's other patches lie anywhere in the frame.
_PASTED_ANIMALS = 0.5
_PASTED_NEIGHBORS = 0.4  # only if a group teaches
_NEIGHBOR_SHIFTS = (0.1, 0.35)  # of the crop's extent: from an animal that it climbs on, or sniffs
_LEAST_CUTOUT = 0.005  # of a crop, under which what a view shows of an animal is a scrap
_GHOST_SHIFTS = (0.003, 0.02, 0.13)  # of a side: from a sleeper, a sitter and a leaver


class _Examples:
    def __init__(self, keyframes: list[Keyframe], seed: int) -> None:
        self.keyframes, self.rng = keyframes, np.random.default_rng(seed)
        self.trusted = [(k, int(view)) for k in keyframes for view in np.flatnonzero(k.trusted)]
        self.grouped = any(keyframe.others is not None for keyframe in keyframes)
        cutouts = [(k, view, _cutout(k, view)) for k, view in self.trusted]
        self.cutouts = [own for own in cutouts if own[2].any()]

    def apart(self, count: int) -> list[Self]:
        """Return sources of the same examples, each with random numbers of its own."""
        sources = [copy(self) for _ in range(count)]
        for source, rng in zip(sources, self.rng.spawn(count), strict=True):
            source.rng = rng
        return sources

    def segment(self) -> Example:
        rng = self.rng
        keyframe, view = self.trusted[rng.integers(len(self.trusted))]
        size = keyframe.masks.shape[-1]
        side = size * 5 // 6 // 16 * 16
        warp = self._warp(size, side, scale=rng.uniform(0.85, 1.2), shift=0.12)
        image, empty = (
            self._warped(x[view], warp, side) for x in (keyframe.crops, keyframe.arenas)
        )
        alpha = self._warped((keyframe.masks[view] == ANIMAL).astype(np.float32), warp, side)
        known = self._warped((keyframe.masks[view] != UNSEEN).astype(np.float32), warp, side)
        if rng.random() < _NEW_COATS:
            image = cv2.blendLinear(self._recolored(image, alpha), image, alpha, 1 - alpha)
        if rng.random() < _NEW_BACKDROPS:
            empty = self._backdrop(keyframe.cameras[view], side)
            image, known = cv2.blendLinear(image, empty, alpha, 1 - alpha), np.ones_like(known)
        if self.grouped and self.cutouts and rng.random() < _PASTED_NEIGHBORS:
            middle = warp @ [size / 2, size / 2, 1]
            scale = np.linalg.norm(warp[0, :2]) * rng.uniform(0.85, 1.2)
            animal, cover, _ = self._neighbor(keyframe.cameras[view], scale * size, side, middle)
            shown = cover * (1 - alpha) * known if rng.random() < 0.5 else cover
            image = cv2.blendLinear(animal, image, shown, 1 - shown)
            alpha, known = np.minimum(alpha + shown, 1), np.maximum(known, shown)
        if rng.random() < _REFLECTIONS:
            behind, share = self._backdrop(keyframe.cameras[view], side), rng.uniform(0, 0.3)
            image, empty = (cv2.addWeighted(x, 0.9, behind, share, 0) for x in (image, empty))
        empty = self._misjudged(empty, image, alpha, keyframe.cameras[view])
        for _ in range(rng.poisson(1.5)):
            self._add_glint(image)
        both = self._relit(np.vstack([image, empty]))
        return with_arena(both[:side], both[side:]), alpha, known

    def locate(self) -> Example:
        rng = self.rng
        keyframe = self.keyframes[rng.integers(len(self.keyframes))]
        view = rng.choice(np.flatnonzero(keyframe.placed))
        whole, peak = keyframe.thumbnails[view], np.nan_to_num(keyframe.peaks[view], nan=-1e3)
        middle = rng.uniform(0, whole.shape[1::-1])
        if rng.random() < _NEAR_ANIMAL:
            middle = peak + rng.uniform(-0.4, 0.4, 2) * _PATCH
        corner = np.round(middle - _PATCH / 2)
        image = cv2.warpAffine(whole, np.column_stack([np.eye(2), -corner]), (_PATCH, _PATCH))
        peaks = [peak - corner]
        if keyframe.other_peaks is not None:
            peaks = [*np.nan_to_num(keyframe.other_peaks[view], nan=-1e3) - corner, *peaks]
        if self.cutouts and rng.random() < _PASTED_ANIMALS:
            image, pasted = self._with_pasted_animal(image, keyframe.cameras[view])
            peaks.append(pasted)
        if self.grouped and self.cutouts and rng.random() < _PASTED_NEIGHBORS:
            extent = THUMBNAIL_EXTENT * rng.uniform(0.85, 1.2)
            animal, cover, pasted = self._neighbor(
                keyframe.cameras[view], extent, _PATCH, peaks[-1]
            )
            image = cv2.blendLinear(animal, image, cover, 1 - cover)
            peaks.append(pasted)
        ticks = np.arange(_PATCH)
        squares = [(ticks - x) ** 2 + (ticks[:, None] - y) ** 2 for x, y in peaks]
        heat = np.exp(-np.min(squares, axis=0) / (2 * _PEAK_SIGMA**2)).astype(np.float32)
        return self._relit(image), heat, np.ones_like(heat)

    def _misjudged(
        self, empty: np.ndarray, image: np.ndarray, alpha: np.ndarray, camera: str
    ) -> np.ndarray:
        """Spoil the picture of the empty arena in the ways that a recording does."""
        rng, side = self.rng, len(empty)
        shift = np.column_stack([np.eye(2), side * rng.normal(0, rng.choice(_GHOST_SHIFTS), 2)])
        if (chance := rng.random()) < _GHOSTS:
            cover = cv2.GaussianBlur(cv2.warpAffine(alpha, shift, (side, side)), (0, 0), 2)
            cover = np.minimum(2 * cover, 1) * np.float32(min(rng.uniform(0.3, 1.7), 1))
            empty = cv2.blendLinear(self._warped(image, shift, side), empty, cover, 1 - cover)
        elif chance < _GHOSTS + _OTHER_ARENAS:
            moved = rng.random() < 0.5
            empty = self._warped(empty, shift, side) if moved else self._backdrop(camera, side)
        exposure = np.exp(rng.normal(0, 0.3 if rng.random() < 0.1 else 0.04))
        blurred = cv2.GaussianBlur(empty, (0, 0), rng.uniform(0.3, 0.8))
        return cv2.convertScaleAbs(blurred, alpha=exposure)

    def _with_pasted_animal(self, image: np.ndarray, camera: str) -> tuple[np.ndarray, np.ndarray]:
        source = self._some_cutout(camera)
        side = round(THUMBNAIL_EXTENT * self.rng.uniform(0.75, 1.35))
        animal, alpha = self._resized(*source, side)
        warp = self._warp(side, _PATCH, 1.0, 0.35)
        peak = _centroid(alpha, warp)
        alpha = cv2.warpAffine(alpha, warp, (_PATCH, _PATCH))
        return cv2.blendLinear(self._warped(animal, warp, _PATCH), image, alpha, 1 - alpha), peak

    def _neighbor(
        self, camera: str, extent: float, side: int, beside: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return an animal next to a pixel, its cover and its center. Its crop spans ``extent``."""
        animal, alpha = self._resized(*self._some_cutout(camera), round(extent))
        warp, angle = self._warp(len(alpha), side, 1.0, 0), self.rng.uniform(0, 2 * np.pi)
        shift = extent * self.rng.uniform(*_NEIGHBOR_SHIFTS)
        center = beside + shift * np.array([np.cos(angle), np.sin(angle)])
        warp[:, 2] += center - _centroid(alpha, warp)
        return self._warped(animal, warp, side), cv2.warpAffine(alpha, warp, (side, side)), center

    def _some_cutout(self, camera: str) -> tuple[np.ndarray, np.ndarray]:
        same_camera = [own for own in self.cutouts if own[0].cameras[own[1]] == camera]
        choices = same_camera or self.cutouts
        keyframe, view, mask = choices[self.rng.integers(len(choices))]
        return keyframe.crops[view], mask

    def _resized(
        self, crop: np.ndarray, mask: np.ndarray, side: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a cut-out animal at another size, maybe in another coat, and its cover."""
        animal, alpha = (
            cv2.resize(layer, (side, side), interpolation=cv2.INTER_AREA)
            for layer in (crop, mask.astype("f4"))
        )
        return self._recolored(animal, alpha) if self.rng.random() < _NEW_COATS else animal, alpha

    def _backdrop(self, camera: str, side: int) -> np.ndarray:
        same_camera = [keyframe for keyframe in self.keyframes if camera in keyframe.cameras]
        keyframe = same_camera[self.rng.integers(len(same_camera))]
        backdrop = keyframe.backdrops[keyframe.cameras.index(camera)]
        return self._warped(backdrop, self._warp(len(backdrop), side, 1.0, 0.08), side)

    def _add_glint(self, image: np.ndarray) -> None:
        """Draw a speck or streak. A mask with a hole there would carve a tunnel in the hull."""
        rng, side = self.rng, len(image)
        center = rng.normal(side / 2, side / 7, 2).astype(int).tolist()
        axes = (side * rng.uniform(0.004, (0.05, 0.015))).round().astype(int).tolist()
        color = (rng.uniform(80, 300) * rng.uniform((0.9, 0.6, 0.6), 1)).clip(0, 255).tolist()
        cv2.ellipse(image, center, axes, rng.uniform(0, 180), 0, 360, color, -1, cv2.LINE_AA)

    def _warp(self, size: int, side: int, scale: float, shift: float) -> np.ndarray:
        """Return a random map from the middle of ``size`` pixels to the middle of ``side``."""
        linear = cv2.getRotationMatrix2D((0, 0), self.rng.normal(0, 15), scale)[:, :2]
        linear[:, 0] *= self.rng.choice([-1, 1])
        target = side * (0.5 + self.rng.uniform(-shift, shift, 2))
        return np.column_stack([linear, target - linear @ np.full(2, size / 2)])

    @staticmethod
    def _warped(image: np.ndarray, warp: np.ndarray, side: int) -> np.ndarray:
        return cv2.warpAffine(image, warp, (side, side), borderMode=cv2.BORDER_REPLICATE)

    def _recolored(self, image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """Shift colors so that the animal's mean is a gray or brown of any lightness."""
        coat = np.array(cv2.mean(image, (alpha > 0.5).view(np.uint8))[:3])
        lightness, warmth = self.rng.uniform(20, 220), self.rng.uniform(-0.05, 0.3)
        wanted = lightness * (1 + warmth * np.array([1, 0, -1]))
        gain = np.clip(np.sqrt(wanted.mean() / max(coat.mean(), 1)), 0.3, 1.5)
        return cv2.transform(image, np.column_stack([gain * np.eye(3), wanted - gain * coat]))

    def _relit(self, image: np.ndarray) -> np.ndarray:
        gamma, gain = np.exp(self.rng.normal(0, 0.15)), np.exp(self.rng.normal(0, 0.25))
        tint = np.exp(self.rng.normal(0, 0.05, 3))
        table = 255 * np.linspace(0, 1, 256)[:, None] ** gamma * gain * tint
        return cv2.LUT(image, table.clip(0, 255).astype(np.uint8)[None])


def _cutout(keyframe: Keyframe, view: int) -> np.ndarray:
    """Return one view's mask of the keyframe's own animal, which is empty if it touches another."""
    animals = keyframe.masks[view] == ANIMAL
    if keyframe.others is None:
        return animals
    pieces = cv2.connectedComponents(animals.view(np.uint8))[1]
    free = animals & ~np.isin(pieces, pieces[keyframe.others[view]])
    whole = free.sum() > np.count_nonzero(animals & ~keyframe.others[view]) / 2
    return free & (whole and free.mean() > _LEAST_CUTOUT)


def _centroid(alpha: np.ndarray, warp: np.ndarray) -> np.ndarray:
    moments = cv2.moments(alpha)
    return warp @ [moments["m10"], moments["m01"], moments["m00"]] / moments["m00"]


def train_networks(
    keyframes: list[Keyframe], iterations: int, seed: int, device: torch.device
) -> dict[str, UNet]:
    """Train both networks, and return them as ``locator`` and ``segmenter``."""
    torch.manual_seed(seed)
    examples = _Examples(keyframes, seed)
    progress = Progress("Teaching the locator and segmenter", iterations + iterations // 3)
    locator, segmenter = new_locator().to(device), pretrained_segmenter().to(device)
    locating = locator, [examples.locate], _LOCATOR_BATCH, _LOCATOR_RATE, iterations // 3
    draws = [source.segment for source in examples.apart(_PARTS)]
    segmenting = segmenter, draws, _SEGMENTER_BATCH, _SEGMENTER_RATE, iterations
    for_each(call, [partial(fit, *own, progress) for own in (segmenting, locating)])
    return {"locator": locator, "segmenter": segmenter}
