"""The cameras that best show what an animal is doing, and close views of it in them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.masks.crops import cut
from ethosplat.project.frames import read_steps
from ethosplat.render import drawing
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.rig import pinhole

SIDE = 288  # pixels. Four fill the report's width.
_MOST_ZOOM = 2.0  # over a mask's crop, which has room for the animal at full stretch
_FILLED = 0.8  # of a view's side, by the body without its tail
_THIN = 0.05  # of a crop's side. What is thinner, such as the tail, may leave the view.
_ZOOM_STRIDE = 4  # frames between the masks that set the zoom
_DIM = 0.4  # the mean brightness up to which a darker view is raised
_LEAST_GAMMA = 0.6  # Any more would show only noise.
_FROM_ABOVE = 0.3  # how much a view straight down or up is worth, where a level one is worth 1
_FROM_BEHIND = 0.25  # the same for a view from behind, against one from the front


class Shot(NamedTuple):
    """Ascending valid rows in one input camera, and their (T, 4, 4) and (T, 3, 3) close views."""

    rows: np.ndarray
    camera: int
    viewmats: np.ndarray
    intrinsics: np.ndarray


def best_cameras(footage: CropViews, rows: np.ndarray) -> list[int]:
    """Return the two input cameras that best show some valid rows, the better first.

    A camera counts by how much of the animal it sees and how finely, and for less if it looks at
    its back or abstains. The second also counts by how differently it looks.
    """
    masks, track, middle = footage.masks, footage.track, rows[[len(rows) // 2]]
    mask, viewmats = (masks.read(name, middle)[0] for name in ("mask", "viewmat"))
    pose, looks = track.read("body_to_world", middle)[0], viewmats[:, 2, :3]
    depths = looks @ pose[:3, 3] + viewmats[:, 2, 3]
    focals = np.array([camera.matrix[0, 0] for camera in footage.cameras[: len(looks)]])
    fine = np.minimum(focals * footage.extent_mm / depths / (SIDE * _MOST_ZOOM), 1)
    clear = np.isin(mask, (pinhole.ANIMAL, pinhole.BACKGROUND)).mean((1, 2))
    shown = (mask == pinhole.ANIMAL).mean((1, 2)) * clear**2
    level = np.interp((looks @ pose[:3, 2]) ** 2, [0, 1], [1, _FROM_ABOVE])
    frontal = np.interp(-looks @ pose[:3, 0], [-1, 0.5], [_FROM_BEHIND, 1])
    voting = masks.read("view_used", rows).mean(axis=0) ** 2
    worth = np.nan_to_num(np.sqrt(shown * fine) * level * frontal * voting) + 1e-9
    first = int(worth.argmax())
    worth *= np.nan_to_num(np.linalg.norm(looks - looks[first], axis=1)).clip(1e-3, 1)
    worth[first] = -1
    return [first, int(worth.argmax())]


def aim_closely(
    footage: CropViews, rows: np.ndarray, cameras: list[int], zoomed: bool = True
) -> list[Shot]:
    """Return a shot for each camera, all at one zoom. Zooming in may cut off the tail."""
    viewmats, intrinsics = footage.views(rows)
    if zoomed:
        intrinsics[..., :2, :2] *= _zoom(
            footage.masks.read("mask", rows[::_ZOOM_STRIDE])[:, cameras]
        )
    intrinsics[..., :2, :] *= SIDE / drawing.TILE
    return [Shot(rows, k, viewmats[:, k], intrinsics[:, k]) for k in cameras]


def close_views(footage: CropViews, shots: Sequence[Shot]) -> Iterator[list[np.ndarray]]:
    """Yield each shot's images, from the video or else from the splats.

    The shots are of one camera and follow one another, so that no frame is decoded twice.
    """
    if footage.recording.archived:
        for shot in shots:
            views = shot.viewmats[:, None], shot.intrinsics[:, None]
            yield [tile for (tile,) in footage.rendered(shot.rows, views, SIDE)]
        return
    steps = footage.track.steps[np.concatenate([shot.rows for shot in shots])].tolist()
    decoded = read_steps(footage.recording, steps, 1, [footage.names[shots[0].camera]])
    for shot in shots:
        aims = zip(shot.viewmats, shot.intrinsics, strict=True)
        crops = [cut(next(decoded)[0], footage.cameras[shot.camera], *aim, SIDE) for aim in aims]
        curve = _brightening(*crops[0])
        yield [cv2.LUT(rgb, curve) for rgb, _ in crops]


def _zoom(masks: np.ndarray) -> float:
    """Return how far (steps, cameras, side, side) crops can be enlarged with the body in view."""
    side = masks.shape[-1]
    ticks = np.abs(np.arange(side) + 0.5 - side / 2)
    outward = np.maximum(ticks[:, None], ticks)
    kernel = np.ones((round(_THIN * side) | 1,) * 2, np.uint8)
    animals = (masks == pinhole.ANIMAL).astype(np.uint8).reshape(-1, side, side)
    bodies = np.any([cv2.morphologyEx(own, cv2.MORPH_OPEN, kernel) for own in animals], axis=0)
    reach = outward[bodies].max() if bodies.any() else side
    return float(np.clip(_FILLED * side / 2 / reach, 1, _MOST_ZOOM))


def _brightening(rgb: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return the table of levels that lifts the shadows of a dim view, and leaves a bright one."""
    mean = np.clip(rgb[inside].mean() / 255 if inside.any() else _DIM, 0.01, _DIM)
    gamma = max(np.log(_DIM) / np.log(mean), _LEAST_GAMMA)
    return (255 * np.linspace(0, 1, 256) ** gamma).round().astype(np.uint8)
