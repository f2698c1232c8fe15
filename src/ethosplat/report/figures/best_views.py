"""The cameras that best show what an animal is doing, and close views of it in them."""

from collections.abc import Iterator

import numpy as np

from ethosplat.masks.crops import cut
from ethosplat.project.frames import read_steps
from ethosplat.render import drawing
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.rig import pinhole

SIDE = 288  # pixels. Four fill the report's width.
_ZOOM = 1.2  # over a mask's crop, which has room to spare around the body
_FROM_ABOVE = 0.3  # how much a view straight down or up is worth, where a level one is worth 1
_FROM_BEHIND = 0.25  # the same for a view from behind, against one from the front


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
    fine = np.minimum(focals * footage.extent_mm / depths / (SIDE * _ZOOM), 1)
    shown = (mask == pinhole.ANIMAL).mean((1, 2)) * (mask != pinhole.UNSEEN).mean((1, 2)) ** 2
    level = np.interp((looks @ pose[:3, 2]) ** 2, [0, 1], [1, _FROM_ABOVE])
    frontal = np.interp(-looks @ pose[:3, 0], [-1, 0.5], [_FROM_BEHIND, 1])
    voting = masks.read("view_used", rows).mean(axis=0) ** 2
    worth = np.nan_to_num(np.sqrt(shown * fine) * level * frontal * voting) + 1e-9
    first = int(worth.argmax())
    worth *= np.nan_to_num(np.linalg.norm(looks - looks[first], axis=1)).clip(1e-3, 1)
    worth[first] = -1
    return [first, int(worth.argmax())]


def close_views(
    footage: CropViews, rows: np.ndarray, cameras: list[int]
) -> Iterator[list[np.ndarray]]:
    """Yield ascending valid rows as some input cameras saw them, or else as their splats."""
    recording = footage.recording
    viewmats, intrinsics = (values[:, cameras] for values in footage.views(rows))
    intrinsics[..., :2, :2] *= _ZOOM
    intrinsics[..., :2, :] *= SIDE / drawing.TILE
    if recording.archived:
        yield from footage.rendered(rows, (viewmats, intrinsics), SIDE)
        return
    names, lenses = ([own[k] for k in cameras] for own in (footage.names, footage.cameras))
    decoded = read_steps(recording, footage.track.steps[rows].tolist(), 1, names)
    for frames, *pinholes in zip(decoded, viewmats, intrinsics, strict=True):
        yield [cut(*view, SIDE)[0] for view in zip(frames, lenses, *pinholes, strict=True)]
