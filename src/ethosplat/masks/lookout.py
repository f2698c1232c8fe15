"""Watching the whole arena for what stirs in it.

A rig's networks overlook a coat that they were not taught, and may take a new object for the
animal. What differs from the empty arena settles both.
"""

import cv2
import numpy as np

from ethosplat.masks.background import changed, empty_view
from ethosplat.masks.eyes import Eyes, Glance
from ethosplat.masks.imported import bright
from ethosplat.project.frames import cheap_steps
from ethosplat.track import motion
from ethosplat.track.other_bodies import CHANGED, RECOGNIZED

_WINDOW_S = 600  # that one picture of the empty arena serves, since light and bedding change
_SAMPLES = 24  # steps that it is made from
_FEWEST = 10  # of them, which do if they are keyframes and so quick to decode
_SURE = 0.4  # the least strength of a sighting that is taken for an animal
_CORE = 0.1  # of the crop's extent: a body's radius
_REACH = 0.2  # of the crop's extent: how far a body lies around its center
_STIR = 0.1  # of the pixels within that reach, which have changed if the body is alive


class Lookout:
    """Compares one recording's glances with its empty arena."""

    def __init__(self, eyes: Eyes, threads: int = 1) -> None:
        self._eyes, self._threads = eyes, threads
        self._window, self._backgrounds = range(0), list[np.ndarray | None]()

    def animal(self, step: int, glance: Glance) -> np.ndarray:
        """Return the world point to follow. Of two, that is one that stirs."""
        points = [found.point for found in self._eyes.contenders(glance.sightings)]
        if len(points) == 1 or self._eyes.student is None:
            return points[0]
        changes = self._changes(step, glance)
        return max(points, key=lambda point: self._stirs(changes, point))

    def foreground(self, step: int, glance: Glance, near: np.ndarray) -> list[np.ndarray | None]:
        """Return the images that `Arena.others` takes, of animals ``near`` a world point."""
        if self._eyes.student is None:
            images = [RECOGNIZED * bright(image) for image in glance.thumbnails]
        else:
            images = [CHANGED * image for image in self._changes(step, glance)]
            for view, (image, seen) in enumerate(zip(images, glance.sightings, strict=True)):
                for pixel in seen[seen[:, 2] > _SURE, :2]:
                    core, reach = (self._disc(view, pixel, r, near) for r in (_CORE, _REACH))
                    if np.count_nonzero(image[reach]) > _STIR * reach.sum():
                        image[core] = RECOGNIZED
        return [None if lost else i for i, lost in zip(images, glance.missing, strict=True)]

    def _stirs(self, changes: list[np.ndarray], point: np.ndarray) -> bool:
        views = enumerate(self._eyes.cameras)
        discs = [self._disc(view, camera.project(point), _REACH, point) for view, camera in views]
        shares = [
            image[disc].mean() for image, disc in zip(changes, discs, strict=True) if disc.any()
        ]
        return bool(np.median(shares) > _STIR)

    def _changes(self, step: int, glance: Glance) -> list[np.ndarray]:
        if step not in self._window:
            steps = self._eyes.recording.steps
            count = max(round(len(steps) / self._eyes.recording.fps / _WINDOW_S), 1)
            length = -(-len(steps) // count)
            self._window = steps[(step - steps.start) // length * length :][:length]
            self._backgrounds = self._empty_arena(self._window)
        views = zip(glance.thumbnails, self._backgrounds, strict=True)
        return [0 * now[..., 0] if empty is None else changed(now, empty) for now, empty in views]

    def _empty_arena(self, window: range) -> list[np.ndarray | None]:
        eyes = self._eyes
        part = eyes.recording.model_copy(update={"start": window.start, "stop": window.stop})
        views: list[list[np.ndarray]] = [[] for _ in eyes.cameras]
        for frames in eyes.read(cheap_steps(part, _SAMPLES, enough=_FEWEST), self._threads):
            for images, frame, size in zip(views, frames, eyes.thumbnail_sizes, strict=True):
                images += [] if frame.missing else [frame.shrunk(*size)]
        return [empty_view(np.stack(images)) if images else None for images in views]

    def _disc(self, view: int, pixel: np.ndarray, share: float, point: np.ndarray) -> np.ndarray:
        """Mark a thumbnail around a frame's pixel, as far as a share of the extent at a point."""
        size, camera = self._eyes.thumbnail_sizes[view], self._eyes.cameras[view]
        assert camera.size is not None
        disc, center = np.zeros(size[::-1], np.uint8), (pixel + 0.5) * size / camera.size
        if (np.abs(center) < 2 * max(size)).all():
            radius = motion.thumbnail_span(camera, size, share * self._eyes.scale.extent_mm, point)
            cv2.circle(disc, center.astype(int).tolist(), radius, (1,), cv2.FILLED)
        return disc.view(bool)
