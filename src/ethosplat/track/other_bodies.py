"""Other bodies than the followed animal's, carved from small images of the whole arena."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from ethosplat.carve.agreement import views_needed
from ethosplat.carve.scale import Scale
from ethosplat.jit import kernel
from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point
from ethosplat.track import motion

# Three bodies are kept, since some may be reflections. See `ArenaGrid.others` for the columns.
NO_OTHERS = np.full((3, 5), np.nan)
# What a thumbnail's pixel shows. A recognized pixel is one that is taken for an animal.
EMPTY, CHANGED, RECOGNIZED, _OWN, _BLIND = range(5)

_VOXEL = 1 / 24  # of the crop's extent: 7 mm for a mouse
_HEIGHTS = (0.05, 0.6)  # of the extent. Shadows and bedding lie lower.
_MARGIN = 0.025  # of the extent, around the followed animal's body, which is its own too
_MAX_SIDE = 256  # voxels, which bounds the time that a search takes
_SOLID = 0.7  # of the 27 voxels around one, which are filled inside a body
_VOLUME_RANGE = (0.2, 20.0)  # times the rig's animal's. More is a person, or a change of light.
_HUDDLE = 6.0  # the same, from which a body is either a huddle or one of those


class ArenaGrid:
    """The space above the floor that enough cameras see, in thumbnails of ``sizes``."""

    def __init__(
        self,
        cameras: Sequence[Camera],
        sizes: Sequence[tuple[int, int]],
        scale: Scale,
        world_to_floor: np.ndarray,
    ) -> None:
        self._cameras, self._sizes, self._scale = cameras, sizes, scale
        self._voxel_mm = _VOXEL * scale.extent_mm
        half = min(round(motion.field_mm(cameras) / self._voxel_mm), _MAX_SIDE // 2)
        middle = (world_to_floor @ [*meeting_point(cameras), 1])[:2]
        from_grid = np.diag([self._voxel_mm] * 3 + [1.0])
        from_grid[:3, 3] = *(middle - half * self._voxel_mm), _HEIGHTS[0] * scale.extent_mm
        self._to_world = (np.linalg.inv(world_to_floor) @ from_grid)[:3]
        self._shape = (2 * half, 2 * half, round((_HEIGHTS[1] - _HEIGHTS[0]) / _VOXEL))
        cells = np.indices(self._shape, np.int16).reshape(3, -1).T
        self._starts = np.cumsum([0, *(width * height for width, height in sizes)])
        pixels = self._pixels(self._world(cells))
        shared = (pixels >= 0).sum(1) >= views_needed(len(cameras))
        self._cells, self._lookup = cells[shared], pixels[shared]

    def others(self, images: Sequence[np.ndarray | None], own: np.ndarray) -> np.ndarray:
        """Find the largest bodies that the followed animal, with its points ``own``, leaves over.

        ``images`` hold EMPTY, CHANGED or RECOGNIZED, and are None for a camera with no frame.

        Returns
        -------
        bodies
            (3, 5) rows of the center in the world, the volume in mm³, and the share of it
            that is recognized as an animal. Unused rows are NaN.
        """
        covered = np.zeros(self._starts[-1] + 1, np.uint8)
        covered[self._pixels(own)] = 1
        flat, margin = np.full(self._starts[-1], _BLIND, np.uint8), _MARGIN * self._scale.extent_mm
        for view, image in enumerate(images):
            if image is not None:
                rows, size = slice(*self._starts[view : view + 2]), self._sizes[view]
                reach = motion.thumbnail_span(self._cameras[view], size, margin, own[0])
                square = np.ones((2 * reach + 1,) * 2, np.uint8)
                near = cv2.dilate(covered[rows].reshape(image.shape), square)
                flat[rows] = np.where(near, _OWN, image).ravel()
        filming = sum(image is not None for image in images)
        voxels, recognized = unexplained_voxels(flat, self._lookup, views_needed(filming))
        found = NO_OTHERS.copy()
        if not len(voxels):
            return found
        cells = self._cells[voxels]
        places = tuple((cells - cells.min(0)).T)
        hull = np.zeros(np.ptp(cells, axis=0) + 1, np.float32)
        hull[places] = 1
        core = ndimage.uniform_filter(hull, 3, mode="constant") > _SOLID
        pieces = ndimage.maximum_filter(ndimage.label(core)[0], 3)[places]
        volumes = np.bincount(pieces) * self._voxel_mm**3
        low, high = np.multiply(_VOLUME_RANGE, self._scale.volume_mm3)
        bodies = [k for k in np.argsort(-volumes) if k and low < volumes[k] < high]
        bodies.sort(key=lambda k: volumes[k] > _HUDDLE * self._scale.volume_mm3)  # Huddles go last.
        for row, body in zip(found, bodies, strict=False):
            part = pieces == body
            row[:] = *self._world(cells[part].mean(0)), volumes[body], recognized[part].mean()
        return found

    def _world(self, cells: np.ndarray) -> np.ndarray:
        return cells @ self._to_world[:, :3].T + self._to_world[:, 3]

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        """Return (N, C) where points fall in all thumbnails laid end to end, or -1."""
        found = np.full((len(points), len(self._cameras)), -1, np.int32)
        views = zip(found.T, self._cameras, self._sizes, self._starts, strict=False)
        for column, camera, size, start in views:
            assert camera.size is not None
            x, y = ((camera.project(points) + 0.5) * np.divide(size, camera.size)).T
            inside = (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
            column[inside] = start + y[inside].astype(int) * size[0] + x[inside].astype(int)
        return found


def without_huddles(others: np.ndarray, scale: Scale) -> np.ndarray:
    """Blank those of (..., 5) other bodies that are too large to prove that an animal is there."""
    return np.where(others[..., 3:4] > _HUDDLE * scale.volume_mm3, np.nan, others)


@kernel
def unexplained_voxels(
    images: np.ndarray, lookup: np.ndarray, needed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the voxels that the views fill with something else than the followed animal.

    Each comes with the share of those views that recognize it. If four views agree, another may
    see nothing there, as against a wall of the coat's own color.
    """
    rows, recognized, count = np.empty(len(lookup), np.int64), np.empty(len(lookup)), 0
    for row in range(len(lookup)):
        empty = changed = known = own = 0
        for pixel in lookup[row]:
            value = images[pixel] if pixel >= 0 else _BLIND
            empty += value == EMPTY
            if empty > 1:
                break
            changed += value == CHANGED
            known += value == RECOGNIZED
            own += value == _OWN
        else:
            filled = changed + known + own
            if changed + known >= 2 + empty and filled >= needed + empty:
                rows[count], recognized[count] = row, known / (changed + known + empty)
                count += 1
    return rows[:count], recognized[:count]
