"""The measured spine, head and tail over the video, from low to high values of each measure."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ethosplat.kinematics.names import find_parts
from ethosplat.kinematics.posture import TRUNK
from ethosplat.kinematics.sources import SPLATS
from ethosplat.project.frames import frames_skipped
from ethosplat.render import drawing
from ethosplat.report.figures.best_views import aim_closely, close_views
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
_PER_SKIPPED = 0.001  # of a view's cosine, given up for each frame less to decode on the way
_EARS = (255, 110, 220)  # pink
_ENDS = (60, 200, 255)  # blue
_KEYPOINT_LINES = {
    ("tail_base", "back", "neck", "nose"): _ENDS,
    ("tail_base", "back", "neck"): drawing.HEADING,
    ("ear_left", "ear_right"): _EARS,
    ("tail_base", "tail_middle", "tail_tip"): drawing.VOTING,
}

Lines = list[tuple[np.ndarray, drawing.Color]]
"""Each line's (P, 3) points in the world, and its color."""


def draw_posture(footage: CropViews, path: Path) -> None:
    """Write a row for each measure that the recording has, or no file if it has none."""
    kinematics = footage.recording.open("kinematics")
    sources, used = kinematics.attributes["posture_sources"], footage.masks.read("view_used")
    cameras = np.array([camera.position for camera in footage.cameras[: used.shape[1]]])
    skipped, sheet = frames_skipped(footage.recording, footage.track.steps), []
    for name, (title, unit, frontal) in _ROWS.items():
        values, tiles = kinematics.read(name), []
        for rows in _around_quantiles(values):
            seen = _facing(footage.track.read("body_to_world", rows), cameras, frontal)
            seen -= _PER_SKIPPED * skipped[rows, None]
            best, view = np.unravel_index(np.where(used[rows], seen, -np.inf).argmax(), seen.shape)
            row = rows[[best]]
            (shot,) = aim_closely(footage, row, [int(view)], name != "tail_height_mm")
            image = next(close_views(footage, [shot]))[0].copy()
            lines = (_splat_lines if sources[name] == SPLATS else _keypoint_lines)(footage, row)
            for points, color in lines:
                (pixels,) = pinhole.project(shot.viewmats, shot.intrinsics, points)
                for start in range(len(pixels) - 1):
                    drawing.line(image, pixels[start : start + 2], color)
            value = f"{title} {round(float(values[row[0]]))}{unit}"
            tiles.append(drawing.caption(image, value, footage.step_label(row[0])))
        sheet += [tiles] if tiles else []
    if sheet:
        drawing.save(path, drawing.sheet(sheet))


def _splat_lines(footage: CropViews, row: np.ndarray) -> Lines:
    kinematics, track = footage.recording.open("kinematics"), footage.track
    to_floor = np.array(track.attributes["world_to_floor"])
    spine, ears = (
        (kinematics.read(name, row)[0] - to_floor[:3, 3]) @ to_floor[:3, :3]
        for name in ("spine", "ears")
    )
    tail = [(track.read("tail", row)[0], drawing.VOTING)] if "tail" in track.names else []
    return [(spine, _ENDS), (spine[TRUNK], drawing.HEADING), (ears, _EARS), *tail]


def _keypoint_lines(footage: CropViews, row: np.ndarray) -> Lines:
    store = footage.recording.open("keypoints")
    points, parts = store.read("keypoints", row)[0], find_parts(store.attributes["keypoint_names"])
    return [
        (points[[parts[name] for name in names if name in parts]], color)
        for names, color in _KEYPOINT_LINES.items()
    ]


def _around_quantiles(values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the rows whose values lie near each quantile."""
    order = np.argsort(values)[: np.isfinite(values).sum()]
    for quantile in _QUANTILES if len(order) else ():
        yield order[int((quantile - _NEAR) * len(order)) : int((quantile + _NEAR) * len(order)) + 1]


def _facing(poses: np.ndarray, cameras: np.ndarray, frontal: bool) -> np.ndarray:
    """Return (steps, C) the cosine at which each camera sees the front, or either flank."""
    toward = (cameras - poses[:, None, :3, 3]) @ poses[:, :3, :3]
    toward /= np.linalg.norm(toward, axis=-1, keepdims=True)
    return toward[..., 0] if frontal else np.abs(toward[..., 1])
