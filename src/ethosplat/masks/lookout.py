"""Watching the whole arena for a second animal.

A rig's networks overlook a coat that they were not taught, so anything counts that differs from
the empty arena.
"""

import cv2
import numpy as np

from ethosplat.carve.others import CHANGED, RECOGNIZED, Arena
from ethosplat.masks.background import changed, empty_view
from ethosplat.masks.eyes import Eyes, Glance
from ethosplat.masks.imported import bright
from ethosplat.project.frames import cheap_steps

_WINDOW_S = 600  # that one picture of the empty arena serves, since light and bedding change
_SAMPLES = 24  # steps that it is made from
_FEWEST = 10  # of them, which do if they are keyframes and so quick to decode
_SURE = 0.4  # the least strength of a sighting that is taken for an animal
_CORE = 0.1  # of the crop's extent: a body's radius
_REACH = 0.2  # of the crop's extent: how far a body lies around its center


class Lookout:
    """Finds the other bodies in one recording's glances."""

    def __init__(self, eyes: Eyes, world_to_floor: np.ndarray, threads: int = 1) -> None:
        self._eyes, self._threads = eyes, threads
        self._arena = Arena(eyes.cameras, eyes.thumbnail_sizes, eyes.scale, world_to_floor)
        self._window, self._backgrounds = range(0), list[np.ndarray]()

    def others(self, step: int, glance: Glance, own: np.ndarray) -> np.ndarray:
        """Return `Arena.others`, given the points (N, 3) of the followed animal's body."""
        if self._eyes.student is None:
            images = [RECOGNIZED * bright(image) for image in glance.thumbnails]
        else:
            if step not in self._window:
                self._window = self._window_at(step)
                self._backgrounds = self._empty_arena(self._window)
            images = [
                CHANGED * changed(*view)
                for view in zip(glance.thumbnails, self._backgrounds, strict=True)
            ]
            for view, (image, seen) in enumerate(zip(images, glance.sightings, strict=True)):
                for pixel in seen[seen[:, 2] > _SURE, :2]:
                    image[self._disc(view, pixel, _CORE, own[0]) > 0] = RECOGNIZED
        shown = [None if lost else i for i, lost in zip(images, glance.missing, strict=True)]
        return self._arena.others(shown, own)

    def _window_at(self, step: int) -> range:
        steps = self._eyes.recording.steps
        count = max(round(len(steps) / self._eyes.recording.fps / _WINDOW_S), 1)
        length = -(-len(steps) // count)
        return steps[(step - steps.start) // length * length :][:length]

    def _empty_arena(self, window: range) -> list[np.ndarray]:
        """Return each view's `empty_view`."""
        eyes = self._eyes
        part = eyes.recording.model_copy(update={"start": window.start, "stop": window.stop})
        steps = cheap_steps(part, _SAMPLES, enough=_FEWEST)
        glances = [eyes.glance(frames) for frames in eyes.read(steps, self._threads)]
        points, backgrounds = [eyes.agree(glance.sightings).point for glance in glances], []
        for view, camera in enumerate(eyes.cameras):
            stack = np.stack([glance.thumbnails[view] for glance in glances])
            hidden = np.stack([self._disc(view, camera.project(p), _REACH, p) for p in points])
            hidden[[glance.missing[view] for glance in glances]] = 2
            backgrounds.append(empty_view(stack, hidden))
        return backgrounds

    def _disc(self, view: int, pixel: np.ndarray, share: float, point: np.ndarray) -> np.ndarray:
        """Mark a thumbnail around a frame's pixel, as far as a share of the extent at a point."""
        size, camera = self._eyes.thumbnail_sizes[view], self._eyes.cameras[view]
        assert camera.size is not None
        disc, center = np.zeros(size[::-1], np.uint8), (pixel + 0.5) * size / camera.size
        if (np.abs(center) < 2 * max(size)).all():
            radius = self._arena.span(view, share, point)
            cv2.circle(disc, center.astype(int).tolist(), radius, (1,), cv2.FILLED)
        return disc
