"""Pictures of one recording's empty arena, which are renewed as light and bedding change."""

from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.masks import tail
from ethosplat.masks.background import empty_view, median_image
from ethosplat.masks.crops import between, source_knots
from ethosplat.masks.segmenter import Segmenter
from ethosplat.project.frames import cheap_steps, read_steps
from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point
from ethosplat.sampling import most_varied

_WINDOW_S = 600  # that one picture serves
_SAMPLES = 24  # steps that it is made from
_FEWEST = 10  # of them, which do if they are keyframes and so quick to decode
_COARSEST = 1.15  # of a wider crop's pixel: the largest that a picture's pixel may be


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
        self._window, self._views = range(0), list[EmptyView | None]()

    def at(self, step: int) -> list[EmptyView | None]:
        """Return each camera's pictures around a step, or None if it has no frame there."""
        if step not in self._window:
            segmenter, steps = self._segmenter, self._segmenter.recording.steps
            count = max(round(len(steps) / segmenter.recording.working_fps / _WINDOW_S), 1)
            length = -(-len(steps) // count)
            self._window = window = steps[(step - steps.start) // length * length :][:length]
            part = segmenter.recording.model_copy(
                update={"start": window.start, "stop": window.stop}
            )
            sample = cheap_steps(part, _SAMPLES, enough=_FEWEST)
            views = zip(segmenter.cameras, segmenter.thumbnail_sizes, strict=True)
            self._views = [self._view(camera, size, sample) for camera, size in views]
        return self._views

    def cut(self, step: int, aimed: CropCameras) -> np.ndarray:
        """Return the (C, S, S, 3) crops of the fine pictures, which are black where unseen."""
        cameras, size = self._segmenter.cameras, self._segmenter.size
        crops = np.zeros((len(cameras), size, size, 3), np.uint8)
        for view, (camera, empty) in enumerate(zip(cameras, self.at(step), strict=True)):
            if empty:
                pose = aimed.viewmats[view], aimed.intrinsics[view]
                source = between(source_knots(camera, *pose, size, empty.factor), size)
                crops[view] = cv2.remap(empty.fine, source, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
        return crops

    def _view(self, camera: Camera, size: tuple[int, int], steps: list[int]) -> EmptyView | None:
        segmenter, thumbnails, fine = self._segmenter, [], []
        distance = np.linalg.norm(meeting_point(segmenter.cameras) - camera.position)
        reduction = camera.matrix[0, 0] / distance * segmenter.scale.extent_mm / tail.PIXELS
        factor = 1 << max(int(np.log2(_COARSEST * reduction)), 0)
        for (frame,) in read_steps(segmenter.recording, steps, 1, [camera.name]):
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
