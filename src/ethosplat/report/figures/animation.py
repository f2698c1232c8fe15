"""The posed mesh over the video, and how well it covers the masks."""

from pathlib import Path

import cv2
import numpy as np

from ethosplat.render import drawing
from ethosplat.render.drawing import BACKDROP, TILE
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.sampling import evenly
from ethosplat.skinning.animal import Animal
from ethosplat.splat.metrics import iou
from ethosplat.store.arrays import Store
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.surface import vertex_normals
from ethosplat.video.writer import write_movie

_SCORED_STEPS = 100  # enough for a mean IoU to two digits


def draw_view(
    animal: Animal, points: np.ndarray, viewmat: np.ndarray, intrinsics: np.ndarray, size: int
) -> np.ndarray:
    """Draw floor-frame vertices, lit from a pinhole view, as premultiplied RGBA."""
    matrix = intrinsics - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    camera = Camera("", matrix, np.zeros(5), viewmat[:3, :3], viewmat[:3, 3], (size, size))
    facing = np.nan_to_num(vertex_normals(points, animal.faces) @ -viewmat[2, :3]).clip(0)[:, None]
    lit = 255 * (animal.colors * (0.6 + 0.4 * facing) + 0.25 * facing**4).clip(0, 0.99)
    image = np.zeros((size, size, 4), np.uint8)
    box, image[box] = draw_mesh(camera, points, animal.faces, lit.astype(np.float32))
    return image


def mask_iou(animal: Animal, masks: Store, to_floor: np.ndarray, rows: np.ndarray) -> float | None:
    """Return the mean IoU with the voting views' masks, on a sample of posed rows."""
    scores = []
    for row in evenly(rows, _SCORED_STEPS):
        used, own, viewmats, intrinsics = (
            masks.read(name, slice(row, row + 1))[0]
            for name in ("view_used", "mask", "viewmat", "intrinsics")
        )
        points, viewmats = animal.at(animal.steps[row]), viewmats @ np.linalg.inv(to_floor)
        for mask, viewmat, matrix in zip(own[used], viewmats[used], intrinsics[used], strict=True):
            if (shown := mask == pinhole.ANIMAL).any():  # A partner may hide all of it.
                drawn = draw_view(animal, points, viewmat, matrix, len(mask))[..., 3] > 127
                scores.append(iou(drawn & (shown | (mask == pinhole.BACKGROUND)), shown))
    return float(np.mean(scores)) if scores else None


def write_mesh_movie(
    animal: Animal, footage: CropViews, rows: np.ndarray, fps: float, path: Path
) -> None:
    """Write a movie of every camera with the mesh's outline, above the mesh, and a still of it."""
    frames, to_floor = [], np.array(footage.track.attributes["world_to_floor"])
    for row, crops, *views in zip(rows, footage.crops(rows), *footage.views(rows), strict=True):
        points = animal.skin.repose(animal.positions[[row]], animal.angles[[row]])[0]
        real, meshes = list[np.ndarray](), []
        for name, crop, viewmat, matrix in zip(footage.names, crops, *views, strict=True):
            image = np.zeros((TILE, TILE, 4), np.uint8)
            if np.isfinite(points).all() and np.isfinite(viewmat).all():
                image = draw_view(animal, points, viewmat @ np.linalg.inv(to_floor), matrix, TILE)
            outlined = drawing.outline(crop, image[..., 3] > 127, drawing.VOTING)
            real.append(drawing.caption(outlined, name, "" if real else footage.step_label(row)))
            behind = (1 - image[..., 3:] / 255) * BACKDROP
            meshes.append(cv2.add(image[..., :3], behind.astype(np.uint8)))
        frames.append(drawing.sheet([real, meshes]))
    write_movie(path, frames, fps)
    drawing.save(path.with_suffix(".png"), frames[len(frames) // 2])
