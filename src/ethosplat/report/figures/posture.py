"""The measured spine, head and tail over the video, from low to high values of each measure."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ethosplat.kinematics.posture import TRUNK
from ethosplat.masks.crops import cut
from ethosplat.project.frames import read_steps
from ethosplat.render import drawing
from ethosplat.render.drawing import TILE
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.rig import pinhole

# Each row's title, unit, and whether it is best seen from the front rather than the side.
_ROWS = {
    "spine_curvature_deg": ("spine curvature", "°", False),
    "nose_to_tail_mm": ("body length", " mm", False),
    "head_pitch_deg": ("head pitch", "°", False),
    "head_roll_deg": ("head roll", "°", True),
    "tail_height_mm": ("tail height", " mm", False),
}
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_NEAR = 0.02  # of the steps on each side of a quantile, among which the best seen is shown
_SIDE = 256  # pixels of a tile
_ZOOM = 1.3  # at which the body fills a tile. The tail's row has none.
_EARS = (255, 110, 220)  # pink
_ENDS = (60, 200, 255)  # blue


def draw_posture(footage: CropViews, path: Path) -> None:
    """Write a row for each measure that the recording has, or no file if it has none."""
    kinematics = footage.recording.open("kinematics")
    spine, ears = kinematics.read("spine"), kinematics.read("ears")
    to_world = np.linalg.inv(footage.track.attributes["world_to_floor"])
    cameras = footage.cameras[: len(footage.recording.input_cameras)]
    places = (np.array([camera.position for camera in cameras]) - to_world[:3, 3]) @ to_world[
        :3, :3
    ]
    used, sheet = footage.masks.read("view_used"), []
    for name, (title, unit, frontal) in _ROWS.items():
        values, tiles = kinematics.read(name), []
        for rows in _around_quantiles(values):
            seen = _facing(spine[rows], places, frontal)
            best, view = np.unravel_index(np.where(used[rows], seen, -2).argmax(), seen.shape)
            row, zoom = int(rows[best]), 1 if name == "tail_height_mm" else _ZOOM
            image, viewmat, intrinsics = _crop(footage, row, int(view), zoom)
            lines = [(spine[row], _ENDS), (spine[row, TRUNK], drawing.HEADING), (ears[row], _EARS)]
            if "tail" in footage.track.names:
                tail = footage.track.read("tail", slice(row, row + 1))[0]
                lines.append(((tail - to_world[:3, 3]) @ to_world[:3, :3], drawing.VOTING))
            for points, color in lines:
                pixels = pinhole.project(viewmat @ to_world, intrinsics, points)[0]
                for start in range(len(pixels) - 1):
                    drawing.line(image, pixels[start : start + 2], color)
            value = f"{title} {round(float(values[row]))}{unit}"
            tiles.append(drawing.caption(image, value, footage.step_label(row)))
        sheet += [tiles] if tiles else []
    if sheet:
        drawing.save(path, drawing.sheet(sheet))


def _around_quantiles(values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the rows whose values lie near each quantile."""
    order = np.argsort(values)[: np.isfinite(values).sum()]
    for quantile in _QUANTILES if len(order) else ():
        yield order[int((quantile - _NEAR) * len(order)) : int((quantile + _NEAR) * len(order)) + 1]


def _facing(spine: np.ndarray, cameras: np.ndarray, frontal: bool) -> np.ndarray:
    """Return (steps, C) the cosine at which each camera sees the face, or either flank."""
    ahead = spine[:, -1] - spine[:, TRUNK.stop if frontal else 0]
    way = ahead if frontal else np.cross([0, 0, 1], ahead)
    toward = cameras - spine.mean(1, keepdims=True)
    lengths = np.linalg.norm(toward, axis=-1) * np.linalg.norm(way, axis=-1, keepdims=True)
    cosines = np.nan_to_num(np.vecdot(toward, way[:, None]) / lengths.clip(min=1e-9), nan=-1)
    return cosines if frontal else np.where(cosines > -1, np.abs(cosines), -1)


def _crop(
    footage: CropViews, row: int, view: int, zoom: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return one camera's picture of a step, with its viewmat and intrinsics."""
    rows = np.array([row])
    viewmats, intrinsics = (own[:, [view]] for own in footage.views(rows))
    intrinsics[..., :2, :2] *= zoom
    intrinsics[..., :2, :] *= _SIDE / TILE
    pose = viewmats[0], intrinsics[0]
    if footage.recording.archived:
        return next(footage.rendered(rows, (viewmats, intrinsics), _SIDE))[0].copy(), *pose
    steps, names = footage.track.steps[rows].tolist(), [footage.names[view]]
    ((frame,),) = read_steps(footage.recording, steps, 1, names)
    return np.array(
        cut(frame, footage.cameras[view], viewmats[0, 0], intrinsics[0, 0], _SIDE)[0]
    ), *pose
