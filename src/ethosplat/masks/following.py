"""From video to animal-centered crops and their first masks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.carve.agreement import Stage
from ethosplat.masks.corrections import Correction
from ethosplat.masks.crops import stage_at
from ethosplat.masks.eyes import Eyes, Glance
from ethosplat.masks.lookout import Lookout
from ethosplat.rig.pinhole import UNSEEN
from ethosplat.sampling import MAX_STRIDE
from ethosplat.video.reader import Frame

_LOOKS_PER_S = 8
_USER_STRENGTH = 10.0  # against at most 1 for a sighting


class Shot(NamedTuple):
    """One step's crops (C, S, S, 3) and masks (C, S, S). All is UNSEEN if no animal was found.

    ``glance`` is there on the steps at which whole frames are regularly looked at.
    """

    step: int
    stage: Stage
    crops: np.ndarray
    masks: np.ndarray
    glance: Glance | None = None


class Follower:
    """Finds one recording's animal and crops around it.

    Each look depends on its own frames alone. So a lost animal is found again at once, and the
    crops don't depend on where a chunk begins. ``corrections`` go by step, and then by view.
    """

    def __init__(
        self,
        eyes: Eyes,
        lookout: Lookout,
        threads: int = 1,
        corrections: Mapping[int, Mapping[int, Correction]] | None = None,
    ) -> None:
        self._eyes, self._threads, self._corrections = eyes, threads, corrections or {}
        self._lookout = lookout

    def follow(self, steps: range) -> Iterator[Shot]:
        """Crop consecutive steps, looking for the animal a few times a second."""
        recording = self._eyes.recording
        first, last = recording.start, recording.stop - 1
        stride = int(np.clip(round(recording.fps / _LOOKS_PER_S), 1, MAX_STRIDE))
        start = max(steps.start - steps.start % stride, first)
        wider = range(start, min(steps[-1] + -steps[-1] % stride, last) + 1)
        waiting: list[tuple[int, list[Frame]]] = []
        before = np.full(3, np.nan)
        for step, frames in zip(wider, self._eyes.read(wider, self._threads), strict=True):
            waiting.append((step, frames))
            if step % stride and step not in (first, last) and step not in self._corrections:
                continue
            glance = self._eyes.glance(frames)
            after = self._locate(step, glance)
            steady = np.linalg.norm(after - before) < 0.5 * self._eyes.scale.extent_mm
            for count, (held, views) in enumerate(waiting, 1):
                if held in steps:
                    center = before + (after - before) * count / len(waiting) if steady else after
                    if held != step and not steady:
                        center = self._locate(held, self._eyes.glance(views))
                    shot = self._shoot(held, views, center)
                    yield shot._replace(glance=glance) if held == step else shot
            before, waiting = after, []

    def visit(self, steps: Sequence[int]) -> Iterator[Shot]:
        """Crop scattered steps, in increasing order."""
        for step, frames in zip(steps, self._eyes.read(steps, self._threads), strict=True):
            yield self._shoot(step, frames, self._locate(step, self._eyes.glance(frames)))

    def _locate(self, step: int, glance: Glance) -> np.ndarray:
        sightings = glance.sightings.copy()
        for view, correction in self._corrections.get(step, {}).items():
            sightings[view] = np.nan, np.nan, 0
            sightings[view, 0] = *correction.pixel, _USER_STRENGTH
        return self._lookout.animal(step, glance._replace(sightings=sightings))

    def _shoot(self, step: int, frames: list[Frame], center: np.ndarray) -> Shot:
        eyes = self._eyes
        # The center is used as it will be stored, so that the same crops can be cut again.
        center = center.astype(np.float32).astype(float)
        stage = stage_at(eyes.cameras, center, eyes.scale.extent_mm, eyes.size)
        if np.isnan(center).any():
            masks = np.full((len(eyes.cameras), eyes.size, eyes.size), UNSEEN, np.uint8)
            return Shot(step, stage, np.zeros((*masks.shape, 3), np.uint8), masks)
        return Shot(step, stage, *eyes.outline(frames, stage))
