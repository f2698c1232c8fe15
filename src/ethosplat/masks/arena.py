"""Pictures of one recording's empty arena, which are renewed as light and bedding change."""

from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.errors import RecordingError
from ethosplat.masks import tail
from ethosplat.masks.background import empty_view, median_image
from ethosplat.masks.crops import between, source_knots
from ethosplat.masks.segmenter import Segmenter
from ethosplat.project.frames import cheap_steps, read_steps
from ethosplat.project.plan import Recording
from ethosplat.project.stretches import arena_stretch
from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point
from ethosplat.sampling import most_varied

_SAMPLES = 24  # steps that a picture is made from
_FEWEST = 10  # of them, which do if they are keyframes and so quick to decode
_COARSEST = 1.15  # of a crop's pixel: the largest that a picture's pixel may be
_REPEAT = cv2.BORDER_REPLICATE
_LATTICE = 8  # pixels between those by which the light is compared


class EmptyView(NamedTuple):
    """One camera's thumbnail as `empty_view` gives it, and a picture fine enough for a tail.

    That is its frame, `Frame.reduced` by ``factor``.
    """

    thumbnail: np.ndarray
    fine: np.ndarray
    factor: int


class EmptyArena:
    """Makes the pictures when they are first asked for. Unless ``fine``, both are thumbnails."""

    def __init__(self, segmenter: Segmenter, fine: bool) -> None:
        self._segmenter, self._fine = segmenter, fine
        self._kept: dict[range, list[EmptyView | None]] = {}

    def at(self, step: int) -> list[EmptyView | None]:
        """Return each camera's pictures around a step, or None if it has no frame there."""
        for steps, views in self._kept.items():
            if step in steps:
                return views
        recording = self._segmenter.recording
        stretch = arena_stretch(recording, step)
        try:
            views = self._views(stretch)
        except RecordingError:  # A brief exclusion may be that of damaged frames.
            views = self._views(stretch.model_copy(update={"fixes": recording.fixes}))
        # Masks lag behind their crops, so the last stretch is still asked for.
        self._kept = dict([*self._kept.items()][-1:]) | {stretch.steps: views}
        return views

    def cut(
        self, step: int, aimed: CropCameras, crops: np.ndarray, inside: np.ndarray
    ) -> list[np.ndarray]:
        """Return what (C, S, S, 3) crops would show of the empty arena, in their own light.

        A crop stands for itself if its camera has no picture.
        """
        cameras, size, arenas = self._segmenter.cameras, self._segmenter.size, list(crops)
        for view, (camera, empty) in enumerate(zip(cameras, self.at(step), strict=True)):
            if empty and (lattice := inside[view, ::_LATTICE, ::_LATTICE]).any():
                pose = aimed.viewmats[view], aimed.intrinsics[view]
                source = between(source_knots(camera, *pose, size, empty.factor), size)
                arena = cv2.remap(empty.fine, source, None, cv2.INTER_LINEAR, None, _REPEAT)  # type: ignore[call-overload]
                now, was = (x[::_LATTICE, ::_LATTICE][lattice] + 1.0 for x in (crops[view], arena))
                gains = np.sort(now / was, 0)[len(now) // 2]
                arenas[view] = cv2.copyTo(
                    cv2.transform(arena, np.diag(gains)), inside[view].view("u1")
                )
        return arenas

    def _views(self, stretch: Recording) -> list[EmptyView | None]:
        sample = cheap_steps(stretch, _SAMPLES, enough=_FEWEST)
        views = zip(self._segmenter.cameras, self._segmenter.thumbnail_sizes, strict=True)
        return [self._view(stretch, camera, size, sample) for camera, size in views]

    def _view(
        self, stretch: Recording, camera: Camera, size: tuple[int, int], steps: list[int]
    ) -> EmptyView | None:
        segmenter, thumbnails, fine = self._segmenter, [], []
        distance = np.linalg.norm(meeting_point(segmenter.cameras) - camera.position)
        pixel_mm = segmenter.scale.extent_mm / max(tail.PIXELS, segmenter.size)
        reduction = camera.matrix[0, 0] / distance * pixel_mm
        factor = 1 << max(int(np.log2(_COARSEST * reduction)), 0)
        for (frame,) in read_steps(stretch, steps, 1, [camera.name]):
            if not frame.missing:
                thumbnails.append(frame.shrunk(*size))
                sides = [side // factor for side in frame.size]
                fine.append(frame.reduced(factor, 0, 0, *sides) if self._fine else thumbnails[-1])
        if not fine:
            return None
        # The median of all would hold the tail of an animal that rests for half the time.
        varied = most_varied(np.array(thumbnails, float).reshape(len(fine), -1), len(fine) // 2 | 1)
        return EmptyView(
            empty_view(np.stack(thumbnails)), median_image([fine[k] for k in varied]), factor
        )
