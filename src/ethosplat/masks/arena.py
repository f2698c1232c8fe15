"""Pictures of one recording's empty arena, which are renewed as light and bedding change."""

from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.errors import RecordingError
from ethosplat.jit import kernel
from ethosplat.masks import tail
from ethosplat.masks.background import empty_view, median_image
from ethosplat.masks.crops import bounds, source_knots
from ethosplat.masks.refiner import RIG_CHANNELS, with_arena
from ethosplat.masks.resampling import resample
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
_LATTICE = 8  # pixels between those by which the light is compared
_LEVELS = np.arange(256, dtype=np.uint8)


class EmptyView(NamedTuple):
    """One camera's thumbnail as `empty_view` gives it, and a picture fine enough for a tail.

    That is its frame, `Frame.reduced` by ``factor``. ``planes`` holds it as (3, H, W).
    """

    thumbnail: np.ndarray
    fine: np.ndarray
    factor: int
    planes: np.ndarray


class EmptyArena:
    """Makes the pictures when they are first asked for. Unless ``fine``, both are thumbnails."""

    def __init__(self, segmenter: Segmenter, fine: bool) -> None:
        self._segmenter, self._fine = segmenter, fine
        self._kept: dict[range, list[EmptyView | None]] = {}
        self._lock = Lock()

    def at(self, step: int) -> list[EmptyView | None]:
        """Return each camera's pictures around a step, or None if it has no frame there."""
        with self._lock:
            return self._at(step)

    def _at(self, step: int) -> list[EmptyView | None]:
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

    def beside(
        self, step: int, aimed: CropCameras, crops: np.ndarray, inside: np.ndarray
    ) -> np.ndarray:
        """Return (C, S, S, 3) crops `with_lit_arena`. One without a picture stands for it."""
        cameras, (count, size) = self._segmenter.cameras, crops.shape[:2]
        arenas = np.empty((count, 3, size, size), np.uint8)
        for view, (camera, empty) in enumerate(zip(cameras, self.at(step), strict=True)):
            if empty and inside[view, ::_LATTICE, ::_LATTICE].any():
                _cut_arena(
                    arenas[view], empty, camera, aimed.viewmats[view], aimed.intrinsics[view]
                )
            else:
                arenas[view] = crops[view].transpose(2, 0, 1)
        return with_lit_arena(crops, arenas, inside)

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
        picture = median_image([fine[k] for k in varied])
        planes = picture.transpose(2, 0, 1).copy()
        return EmptyView(empty_view(np.stack(thumbnails)), picture, factor, planes)


def _cut_arena(
    out: np.ndarray, empty: EmptyView, camera: Camera, viewmat: np.ndarray, intrinsics: np.ndarray
) -> None:
    """Fill (3, S, S) with what a crop would show of the empty arena."""
    _, height, width = empty.planes.shape
    knots = source_knots(camera, viewmat, intrinsics, out.shape[-1], empty.factor)
    x0, y0, x1, y1 = bounds(knots, (width, height))
    x0, y0 = min(x0, width - 2), min(y0, height - 2)
    # A copy brings the window into the cache sooner than sampling would.
    window = empty.planes[:, y0 : max(y1, y0 + 2), x0 : max(x1, x0 + 2)].copy()
    resample(window, knots, (1, 1), (x0, y0), out)


def with_lit_arena(crops: np.ndarray, arenas: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Put (C, 3, S, S) arenas in the light of (C, S, S, 3) crops, and do as `with_arena`.

    What is not ``inside`` (C, S, S) the sensor does not differ.
    """
    lit = (_gains(crops, arenas, inside)[..., None] * _LEVELS).round().clip(max=255)
    inputs = np.empty((*inside.shape, RIG_CHANNELS), np.uint8)
    _compare(crops, arenas, inside, lit.astype(np.uint8, "C"), difference_table(), inputs)
    return inputs


@cache
def difference_table() -> np.ndarray:
    """Return what `with_arena` makes of each level of a crop (row) and of the arena (column)."""
    return with_arena(*np.meshgrid(_LEVELS, _LEVELS, indexing="ij"))[..., 1].copy()


def _gains(crops: np.ndarray, arenas: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return (C, 3) the median ratio of each crop's colors to its (3, S, S) arena's."""
    lattice = ..., slice(None, None, _LATTICE), slice(None, None, _LATTICE)
    ratios = (crops.transpose(0, 3, 1, 2)[lattice] + 1.0) / (arenas[lattice] + 1.0)
    ranked = np.sort(np.where(inside[lattice][:, None], ratios, np.inf).reshape(len(crops), 3, -1))
    counts = inside[lattice].sum((1, 2))
    return np.where(counts[:, None], ranked[np.arange(len(crops)), :, counts // 2], 1)


@kernel
def _compare(
    crops: np.ndarray,
    arenas: np.ndarray,
    inside: np.ndarray,
    lit: np.ndarray,
    differences: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out`` (C, S, S, 6), given (C, 3, 256) each level of an arena in its crop's light."""
    for view in range(len(crops)):
        now, was = crops[view].reshape(-1), arenas[view].reshape(3, -1)
        seen, levels, both = inside[view].reshape(-1), lit[view], out[view].reshape(-1)
        for k in range(len(seen)):
            for color in range(3):
                level, usual = now[3 * k + color], levels[color, was[color, k]]
                both[6 * k + color] = level
                both[6 * k + 3 + color] = differences[level, usual if seen[k] else level]
