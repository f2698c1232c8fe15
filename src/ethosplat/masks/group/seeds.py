"""Where each animal of a group is, from blobs that several views agree on, or from their hull."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage
from scipy.cluster.vq import kmeans, vq

from ethosplat.carve.agreement import views_needed
from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point
from ethosplat.track import motion

_SMALLEST = 0.15  # of the largest blob or piece of a hull, under which one is a tail or a paw
_SHARED = 0.1  # of its strength, which a blob keeps for other animals that it may hold too
_OWN_VIEWS = 2  # in which an animal must have a blob to itself
_SIDE = 80  # voxels across the cameras' field: 6 mm each in a mouse's arena
_CORE = 0.35  # of a hull's greatest depth, beyond which lie bodies and no tails or shadows
_THICK = np.ones((3, 3), np.uint8)  # pixels, which a tail does not fill


def blob_centroids(image: np.ndarray, camera: Camera) -> np.ndarray:
    """Return (K, 3) the largest blobs of a boolean thumbnail: frame pixels and relative areas."""
    whole = image.view(np.uint8)
    thick = cv2.morphologyEx(whole, cv2.MORPH_OPEN, _THICK)  # A tail would join two bodies.
    blobs = motion.largest_blobs(thick if thick.any() else whole)
    blobs[:, :2] = motion.full_pixels(camera, blobs[:, :2], image.shape)
    return blobs


def locate_several(
    candidates: np.ndarray,
    cameras: Sequence[Camera],
    tolerance_mm: float,
    count: int,
    views: int | None = None,
) -> list[np.ndarray]:
    """Return up to ``count`` world points that the views agree on, the best first.

    ``candidates`` are (C, K, 3) rows of x, y and strength. Animals that touch give one point.
    Each needs so many ``views``, by default as many as a hull does.
    """
    candidates = np.where(candidates[..., 2:] > _SMALLEST, candidates, np.nan)
    origins = np.array([camera.position for camera in cameras])
    rays = np.stack([c.rays(seen[:, :2]) for c, seen in zip(cameras, candidates, strict=True)])
    taken, points = np.zeros(candidates.shape[:2], bool), list[np.ndarray]()
    for _ in range(count + 1):
        left = candidates.copy()
        left[taken, 2] *= _SHARED
        point, agreeing = motion.locate(left, cameras, tolerance_mm)
        if np.isnan(point).any() or len(points) == count:
            break
        misses = np.linalg.norm(np.cross(rays, (point - origins)[:, None]), axis=-1)
        misses = np.nan_to_num(misses, nan=np.inf)
        own = (misses == misses.min(1, keepdims=True)) & agreeing[:, None]
        if (own & ~taken).sum() < _OWN_VIEWS:
            break
        if agreeing.sum() >= (views or views_needed(len(cameras))):
            points.append(point)
        taken |= own
    return points


def split_hull(hull: np.ndarray, count: int) -> tuple[list[np.ndarray], int]:
    """Share a boolean grid out among ``count`` bodies, each (N, 3) cells, or among none.

    Also return how many pieces it has. If those are too few, they are cut.
    """
    pieces = ndimage.label(hull)[0]
    sizes = np.bincount(pieces.ravel())[1:]
    large = [k + 1 for k in np.argsort(-sizes)[:count] if sizes[k] > _SMALLEST * sizes.max()]
    if len(large) == count:
        return [np.argwhere(pieces == k) for k in large], count
    if len(cells := np.argwhere(np.isin(pieces, large)).astype(float)) < count:
        return [], 0
    labels = vq(cells, kmeans(cells, count, iter=3, seed=0)[0])[0]
    return [cells[labels == k] for k in np.unique(labels)], len(large)


class GroupLocator:
    """Finds ``count`` animals in boolean thumbnails, of the size that `motion.thumbnails` gives."""

    def __init__(self, cameras: Sequence[Camera], count: int) -> None:
        self._cameras, self.count, field_mm = cameras, count, motion.field_mm(cameras)
        self._tolerance_mm, self._voxel_mm = motion.TOLERANCE * field_mm, field_mm / _SIDE
        self._corner = meeting_point(cameras) - field_mm / 2
        cells = np.indices((_SIDE,) * 3, np.int16).reshape(3, -1).T
        pixels = np.full((len(cameras), len(cells)), -1, np.int32)
        for own, camera in zip(pixels, cameras, strict=True):
            width, height = size = motion.thumbnail_size(camera, motion.THUMBNAIL_WIDTH)
            shown = camera.project(self._corner + cells * self._voxel_mm) + 0.5
            x, y = (shown * np.divide(size, camera.size)).T  # type: ignore[arg-type]
            inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            own[inside] = y[inside].astype(int) * width + x[inside].astype(int)
        seen = (pixels >= 0).sum(0) >= max(views_needed(len(cameras)), len(cameras) - 1)
        self._cells, self._pixels = cells[seen], pixels[:, seen]

    def locate(self, images: Sequence[np.ndarray]) -> tuple[list[np.ndarray], int]:
        """Return a world point for each animal that shows, and how many are surely apart.

        The hull parts animals that most views join. Blobs serve where a view misses one.
        """
        places, apart = self._carve(images)
        if apart < self.count:
            blobs = np.stack([*map(blob_centroids, images, self._cameras)])
            others = locate_several(blobs, self._cameras, self._tolerance_mm, self.count)
            if len(others) == self.count or not places:
                return others, max(len(others) - 1, 0)
        return places, apart

    def _carve(self, images: Sequence[np.ndarray]) -> tuple[list[np.ndarray], int]:
        rows = np.arange(len(self._cells))
        for image, pixels in zip(images, self._pixels, strict=True):
            rows = rows[np.append(image, True)[pixels[rows]]]
        if not len(rows):
            return [], 0
        first = self._cells[rows].min(0) - 1
        hull = np.zeros(self._cells[rows].max(0) - first + 2, bool)
        hull[tuple((self._cells[rows] - first).T)] = True
        depths = ndimage.distance_transform_edt(hull)
        bodies, apart = split_hull(depths > _CORE * depths.max(), self.count)
        return [self._corner + (first + own.mean(0)) * self._voxel_mm for own in bodies], apart
