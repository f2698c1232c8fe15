"""What moves anywhere in the arena, by comparing thumbnails with their background."""

from collections.abc import Sequence

import cv2
import numpy as np

from ethosplat.masks.arena import EmptyArena
from ethosplat.masks.background import changed
from ethosplat.masks.segmenter import Detections, Segmenter
from ethosplat.track import motion
from ethosplat.track.other_bodies import CHANGED, RECOGNIZED

_SURE = 0.4  # the least strength of a candidate that is taken for an animal
_CORE = 0.1  # of the crop's extent: a body's radius
_REACH = 0.2  # of the crop's extent: how far a body lies around its center
_MOVING = 0.1  # of the pixels within that reach, which have changed if the body is alive


class ChangeDetector:
    """Compares one recording's thumbnails with its empty arena."""

    def __init__(self, segmenter: Segmenter, arena: EmptyArena) -> None:
        self._segmenter, self._arena = segmenter, arena

    def first_moving(
        self, step: int, detections: Detections, points: Sequence[np.ndarray]
    ) -> np.ndarray:
        """Return the first world point around which something has changed, or else the first."""
        changes = self._changes(step, detections)
        return max(points, key=lambda point: self._moves(changes, point))

    def foreground(self, step: int, detections: Detections, near: np.ndarray) -> list[np.ndarray]:
        """Mark what has CHANGED, and as RECOGNIZED the strong candidates that lie in it."""
        images = [CHANGED * image for image in self._changes(step, detections)]
        for view, (image, seen) in enumerate(zip(images, detections.candidates, strict=True)):
            for pixel in seen[seen[:, 2] > _SURE, :2]:
                core, reach = (self._disc(view, pixel, r, near) for r in (_CORE, _REACH))
                if np.count_nonzero(image[reach]) > _MOVING * reach.sum():
                    image[core] = RECOGNIZED
        return images

    def _moves(self, changes: list[np.ndarray], point: np.ndarray) -> bool:
        views = enumerate(self._segmenter.cameras)
        discs = [self._disc(view, camera.project(point), _REACH, point) for view, camera in views]
        shares = [
            image[disc].mean() for image, disc in zip(changes, discs, strict=True) if disc.any()
        ]
        return bool(np.median(shares) > _MOVING)

    def _changes(self, step: int, detections: Detections) -> list[np.ndarray]:
        views = zip(detections.thumbnails, self._arena.at(step), strict=True)
        return [changed(now, empty.thumbnail) if empty else 0 * now[..., 0] for now, empty in views]

    def _disc(self, view: int, pixel: np.ndarray, share: float, point: np.ndarray) -> np.ndarray:
        """Mark a thumbnail around a frame's pixel, as far as a share of the extent at a point."""
        segmenter = self._segmenter
        size, camera = segmenter.thumbnail_sizes[view], segmenter.cameras[view]
        assert camera.size is not None
        disc, center = np.zeros(size[::-1], np.uint8), (pixel + 0.5) * size / camera.size
        if (np.abs(center) < 2 * max(size)).all():
            radius = motion.thumbnail_span(camera, size, share * segmenter.scale.extent_mm, point)
            cv2.circle(disc, center.astype(int).tolist(), radius, (1,), cv2.FILLED)
        return disc.view(bool)
