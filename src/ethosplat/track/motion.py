"""Finding the animal before anything is learned: what moves, and where all views agree it is."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.carve.agreement import views_needed
from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point
from ethosplat.rig.triangulate import consensus
from ethosplat.sampling import most_varied
from ethosplat.side_by_side import for_each
from ethosplat.video.reader import Frame

THUMBNAIL_WIDTH = 256  # pixels
# Until the animal has been measured, sizes are shares of `field_mm`.
TOLERANCE = 0.04  # how far a ray may miss the animal
WIDE_CROP = 0.45  # the extent of a crop that holds any animal
_BLOBS = 4  # candidates in each view
_BACKGROUND_STEPS = 21  # the most varied ones, whose median is the background
_INTRUDER = 2.5  # times the usual changed area, which shows a hand
_MIN_AREA = 50  # thumbnail pixels, which the usual changed area counts as at least
_PEAK_SHARE = 0.4  # of a thumbnail's greatest change, above which a pixel has changed
_NOISE = 3  # times its median change, which the pixel must exceed too
_MIN_CHANGE = 2  # of 255, and likewise
_RIVAL = 0.5  # of the best point's support, from which another may be the animal instead


class Seed(NamedTuple):
    """A world point on the animal at one of the candidate steps."""

    row: int
    point: np.ndarray


class Location(NamedTuple):
    """A world point, NaN unless two views agree on it, and (C,) which views do."""

    point: np.ndarray
    views: np.ndarray


def thumbnail_size(camera: Camera, width: int) -> tuple[int, int]:
    """Return the size of the camera's image when it is shrunk to ``width``."""
    assert camera.size is not None
    width = min(width, camera.size[0])
    return width, round(width * camera.size[1] / camera.size[0])


def thumbnail_span(camera: Camera, size: Sequence[int], length_mm: float, point: np.ndarray) -> int:
    """Return how many pixels of a thumbnail of ``size`` a length spans at a world point."""
    assert camera.size is not None
    focal = camera.matrix[0, 0] * size[0] / camera.size[0]
    return max(round(focal * length_mm / np.linalg.norm(point - camera.position)), 1)


def thumbnails(steps: Iterable[list[Frame]], cameras: Sequence[Camera]) -> list[np.ndarray]:
    """Shrink some steps' frames into a stack (N, H, W, 3) for each camera."""
    sizes = [thumbnail_size(camera, THUMBNAIL_WIDTH) for camera in cameras]
    shrunk = for_each(lambda own: [f.shrunk(*s) for f, s in zip(own, sizes, strict=True)], steps)
    return [np.stack(images) for images in zip(*shrunk, strict=True)]


def full_pixels(camera: Camera, pixels: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Map pixels (..., 2) of a shrunken image with ``shape`` (rows, columns) to the frame's."""
    return (pixels + 0.5) * np.divide(camera.size, shape[1::-1]) - 0.5  # type: ignore[arg-type]


def field_mm(cameras: Sequence[Camera]) -> float:
    """Return the width that a typical camera sees, where the cameras' lines of sight meet."""
    origins = np.array([camera.position for camera in cameras])
    distances = np.linalg.norm(origins - meeting_point(cameras), axis=1)
    spans = [camera.size[0] / camera.matrix[0, 0] for camera in cameras if camera.size]
    return float(np.median(distances * spans))


def locate(candidates: np.ndarray, cameras: Sequence[Camera], tolerance_mm: float) -> Location:
    """Find the point that each camera's (K, 3) rows of x, y and strength agree on, if any."""
    rays = [camera.rays(seen[:, :2]) for camera, seen in zip(cameras, candidates, strict=True)]
    origins = np.array([camera.position for camera in cameras])
    found = consensus(origins, np.stack(rays), candidates[..., 2], tolerance_mm)
    return Location(*found or (np.full(3, np.nan), np.zeros(len(cameras), bool)))


def locate_all(
    candidates: np.ndarray, cameras: Sequence[Camera], tolerance_mm: float
) -> list[Location]:
    """Return the point of `locate` and its well-supported rivals, the most central first.

    An image in a good mirror is as convincing as the animal, but lies behind the glass.
    """
    best, needed = locate(candidates, cameras, tolerance_mm), views_needed(len(cameras))
    if not best.views.any() or np.count_nonzero(candidates[:, 1, 2] > _RIVAL / 2) < needed:
        return [best]
    origins = np.array([camera.position for camera in cameras])
    rays = np.stack([c.rays(seen[:, :2]) for c, seen in zip(cameras, candidates, strict=True)])

    def support(point: np.ndarray) -> np.ndarray:
        misses = np.linalg.norm(np.cross(rays, (point - origins)[:, None]), axis=-1)
        return np.where(misses < tolerance_mm, candidates[..., 2], 0)

    found, taken = [best], support(best.point)
    least = _RIVAL * taken.sum()
    while len(found) < candidates.shape[1]:
        left = np.where(taken > 0, np.nan, candidates[..., 2])
        rival = consensus(origins, rays, left, tolerance_mm)
        if not rival or rival[1].sum() < needed or support(rival[0]).sum() < least:
            break
        found.append(Location(*rival))
        taken = taken + support(rival[0])
    middle = meeting_point(cameras)
    return sorted(found, key=lambda one: float(np.linalg.norm(one.point - middle)))


def moving_seeds(stacks: Sequence[np.ndarray], cameras: Sequence[Camera]) -> list[Seed]:
    """Locate what moves in each camera's stack of thumbnails (N, H, W, 3).

    The seeds come most varied step first. The background is the median of the most varied
    steps, because that of all steps holds any animal that rests for long. Steps in which far
    more has changed than is usual show a hand, and give no seed.
    """
    gray = for_each(_small_and_gray, stacks)
    features = np.hstack([(g / max(g.std(), 1)).reshape(len(g), -1) for g in gray])
    order = most_varied(features, len(features))
    for _ in range(2):  # A hand makes a step varied, so it may be in the first background.
        found = for_each(partial(_changes, rows=order), stacks)
        changes = dict(zip(order, zip(*found, strict=True), strict=True))
        areas = {row: np.median([np.count_nonzero(c) for c in changes[row]]) for row in order}
        limit = _INTRUDER * max(float(np.median(list(areas.values()))), _MIN_AREA)
        if max(areas.values()) <= limit:
            break
        order = [row for row in order if areas[row] <= limit]
    tolerance = TOLERANCE * field_mm(cameras)

    def located(row: int) -> Location:
        blobs = np.stack([largest_blobs(change) for change in changes[row]])
        for camera, own, stack in zip(cameras, blobs, stacks, strict=True):
            own[:, :2] = full_pixels(camera, own[:, :2], stack.shape[1:])
        return locate(blobs, cameras, tolerance)

    needed = max(views_needed(len(cameras)), len(cameras) / 2)
    places = zip(order, for_each(located, order), strict=True)
    return [Seed(row, place.point) for row, place in places if place.views.sum() >= needed]


def _small_and_gray(stack: np.ndarray) -> np.ndarray:
    quarter = partial(cv2.resize, dsize=None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return np.array([quarter(_gray(image)) for image in stack], float)


def _changes(stack: np.ndarray, rows: Sequence[int]) -> list[np.ndarray]:
    """Return the `greatest_change` of some rows, from the median of the first few."""
    background = np.median(stack[rows[:_BACKGROUND_STEPS]], axis=0).astype(np.float32)
    return [greatest_change(stack[row], background) for row in rows]


def _gray(image: np.ndarray) -> np.ndarray:
    """Return the mean of three colors, far quicker than NumPy does."""
    return cv2.transform(image.astype(np.float32, copy=False), np.full((1, 3), 1 / 3))


def changed_blobs(image: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return the `largest_blobs` in which a thumbnail differs from its background."""
    return largest_blobs(greatest_change(image, background))


def largest_blobs(weights: np.ndarray) -> np.ndarray:
    """Return the heaviest nonzero regions as rows of x, y and relative weight, NaN padded."""
    count, labels, _, centers = cv2.connectedComponentsWithStats((weights > 0).astype(np.uint8))
    strengths = np.bincount(labels.ravel(), weights.ravel(), count)[1:]
    best = np.argsort(-strengths)[:_BLOBS]
    blobs = np.full((_BLOBS, 3), np.nan)
    blobs[:, 2] = 0
    if count > 1:
        blobs[: len(best)] = np.column_stack([centers[1:][best], strengths[best] / strengths.max()])
    return blobs


def greatest_change(image: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return how much each pixel has changed, or zero where that is little."""
    change = cv2.GaussianBlur(_gray(np.abs(image - background)), (0, 0), 1.5)
    least = max(_PEAK_SHARE * change.max(), _NOISE * np.median(change), _MIN_CHANGE)
    return (change * (change > least)).astype(np.float16)
