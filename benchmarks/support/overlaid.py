"""A pair in real pixels: two stretches of the lone real mouse, laid into one video.

The first stretch gives the whole frame. The second gives only what its mask holds, so it has no
shadow or reflection. In each camera, the mouse whose center is nearer covers the other.
"""

from contextlib import chdir
from pathlib import Path

import cv2
import numpy as np
from support import group_clips, group_scores, in_process, projects
from support.relative import HERE

from ethosplat.masks.crops import bounds, source_knots
from ethosplat.project.frames import read_steps
from ethosplat.project.plan import Recording
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.store.arrays import is_finished
from ethosplat.video.writer import MovieWriter

STEPS = 450
# Each stretch's first step. They were chosen by the lone track, for the mice to meet and part.
# The model learns from the steps before 1792.
STARTS = {"test": (1910, 2120), "tune": (900, 1350)}
NAMES = ["first", "second"]
_PER_STEP = ("separate", "identify", "masks", "seal", "track")  # stages, without the screen
_HIT_MM = 5.0
_NEAR_MM = 90.0  # between the centers: about one body length
_VOXEL_MM = 3.0
_SHARED_VOXELS = 4  # in both hulls, from which the bodies intersect
_RIM_PX = 2
_KNOT_PX = 8  # the lens is undone every so many pixels

Row = dict[str, np.ndarray]  # one step of masks.zarr


def lone_mouse(runs: Path, data: Path) -> Path:
    """Return the project in which the lone mouse is tracked by all five cameras."""
    project = runs / "cylinder"
    if not is_finished(project / HERE.store(projects.MOUSE, "track")):
        projects.cylinder(project, data, [])
        projects.run(project, HERE.store(projects.MOUSE, "track") / "zarr.json")
    return project


def overlay(lone: Path, folder: Path, starts: tuple[int, int]) -> None:
    """Write a video for each camera, and then ``reference.npz``, unless that is there.

    It holds the lone ``center`` (T, 2, 3) in mm, whether the hulls ``intersect`` (T,), and the
    ``camera`` that shows the mice farthest apart at first, with their ``pixels`` (2, 2).
    """
    if (folder / "reference.npz").exists():
        return
    with chdir(lone):
        recording = Recording.load(HERE, projects.MOUSE)
        stretches, cameras = [range(s, s + STEPS) for s in starts], recording.cameras()
        masks, track = recording.open("masks"), recording.open("track")
        kept = ("mask", "viewmat", "intrinsics", "view_used")
        read = [{name: masks.read(name, masks.rows(own)) for name in kept} for own in stretches]
        rows = [[{k: v[step] for k, v in own.items()} for own in read] for step in range(STEPS)]
        center = np.stack([track.read("center", track.rows(own)) for own in stretches], 1)
        for view, camera in enumerate(cameras):
            videos = [read_steps(recording, own, names=[camera.name]) for own in stretches]
            depths = np.linalg.norm(center - camera.position, axis=2)
            path = folder / f"{camera.name}.mp4"
            with MovieWriter(path, recording.fps, crf=18, preset="ultrafast") as movie:
                for pair, (a, b), (first,), (second,) in zip(rows, depths, *videos, strict=True):
                    frame = first.rgb()
                    if (found := _coverage(pair[1], view, camera)) is not None:
                        (x0, y0, x1, y1), rays, alpha = found
                        alpha = _shown(alpha, _animal(pair[0], view, rays), b < a)
                        under, over = frame[y0:y1, x0:x1], second.region(x0, y0, x1, y1)
                        under[:] = cv2.blendLinear(over, under, alpha, 1 - alpha)
                    movie.write(frame)
    pixels = np.array([camera.project(center[0]) for camera in cameras])
    shown = ((pixels > 0) & (pixels < [[camera.size] for camera in cameras])).all((1, 2))
    best = (shown * np.linalg.norm(pixels[:, 0] - pixels[:, 1], axis=1)).argmax()
    intersect = [_intersect(pair, both.mean(0)) for pair, both in zip(rows, center, strict=True)]
    reference = {"center": center, "intersect": intersect, "pixels": pixels[best]}
    np.savez(folder / "reference.npz", camera=cameras[best].name, **reference)


def score(project: Path, folder: Path, lone: Path, data: Path) -> dict[str, float]:
    """Track the pair with the lone mouse's model, and compare each with its lone track."""
    reference = np.load(folder / "reference.npz")
    true, solid = reference["center"], ~reference["intersect"]
    calibration = str(data / "cylinder_mouse/{camera}_params.mat")
    rig = {"calibration": calibration, "units": "mm", "cameras": projects.CAMERAS}
    clicks = {
        n: (str(reference["camera"]), at) for n, at in zip(NAMES, reference["pixels"], strict=True)
    }
    group_clips.write_group(
        project, {"rigs": {"cylinder": rig}}, f"{folder}/{{camera}}.mp4", clicks
    )
    in_process.lend_model(lone, project)
    in_process.finish(project, [f"track/{name}" for name in NAMES])
    found = group_scores.centers(project, NAMES, STEPS)
    errors = np.linalg.norm(found - true, axis=2)
    near, valid = np.linalg.norm(true[:, 0] - true[:, 1], axis=1) < _NEAR_MM, np.isfinite(errors)
    hits, right = errors <= _HIT_MM, group_scores.is_own(found, true)
    return {
        "real_track_hits": hits[solid].mean(0).min(),
        "real_track_hits_mean": hits[solid].mean(),
        "real_track_hits_near": hits[solid & near].mean(),
        "real_valid_share": valid[solid].mean(),
        "real_identity": right[solid][valid[solid]].mean(),
        "real_error_mm": np.nanmedian(errors[solid]),
        "real_scored_share": solid.mean(),
    }


def cost(project: Path, lone: Path, data: Path, start: int) -> float:
    """Return a scored pair's CPU time from video to tracks, over that of its first mouse alone."""
    alone = projects.cylinder(project.with_name(f"{project.name}-alone"), data, [])
    header, row = (alone / HERE.sheet).read_text().splitlines()
    (alone / HERE.sheet).write_text(f"{header},start,stop\n{row},{start},{start + STEPS}\n")
    in_process.lend_model(lone, alone)
    in_process.finish(alone, [f"track/{projects.MOUSE}"])
    both, one = (in_process.cpu_seconds(own) for own in (project, alone))
    return sum(both[k] for k in _PER_STEP) / sum(one.get(k, 0) for k in _PER_STEP)


def _coverage(
    row: Row, view: int, camera: Camera
) -> tuple[list[int], np.ndarray, np.ndarray] | None:
    """Return the frame's window that a crop spans, its pixels' rays, and the animal's share."""
    size = row["mask"].shape[-1]
    knots = source_knots(camera, row["viewmat"][view], row["intrinsics"][view], size, 1)
    x0, y0, x1, y1 = window = bounds(knots, camera.size)
    if x1 <= x0 or y1 <= y0:
        return None
    ticks = [np.arange(a, b, _KNOT_PX) + (_KNOT_PX - 1) / 2 for a, b in ((x0, x1), (y0, y1))]
    coarse = camera.rays(np.dstack(np.meshgrid(*ticks))).astype(np.float32)
    rays = cv2.resize(coarse, None, fx=_KNOT_PX, fy=_KNOT_PX)[: y1 - y0, : x1 - x0]
    return window, rays, _animal(row, view, rays)


def _animal(row: Row, view: int, rays: np.ndarray) -> np.ndarray:
    """Return (H, W) how much of the animal a crop's mask shows along (H, W, 3) rays."""
    image = cv2.transform(rays, row["intrinsics"][view] @ row["viewmat"][view, :3, :3])
    places = np.nan_to_num(image[..., :2] / image[..., 2:] - 0.5, nan=-9)
    animal = (row["mask"][view] == pinhole.ANIMAL).astype(np.float32)
    return cv2.remap(animal, places, None, cv2.INTER_LINEAR)


def _shown(own: np.ndarray, other: np.ndarray, nearer: bool) -> np.ndarray:
    """Return how much of the second mouse shows, given (H, W) how much there is of each.

    A mask's rim holds some floor, which would draw a telltale line between the two. So the nearer
    mouse loses its rim where it covers the other.
    """
    inner = cv2.erode(own if nearer else other, np.ones((2 * _RIM_PX + 1,) * 2, np.uint8))
    return own + other * (inner - own) if nearer else own * (1 - inner)


def _intersect(rows: list[Row], middle: np.ndarray) -> bool:
    """Tell whether two steps' hulls share any room near a point."""
    points = middle + _VOXEL_MM * (np.indices((33, 33, 33)).reshape(3, -1).T - 16)
    for row in rows:
        votes = np.zeros(len(points), int)
        for view in np.flatnonzero(row["view_used"]):
            pixels = pinhole.project(row["viewmat"][[view]], row["intrinsics"][[view]], points)[0]
            padded = np.pad(row["mask"][view], 1, constant_values=pinhole.BACKGROUND)
            x, y = np.clip(pixels + 1, 0, len(padded) - 1).astype(int).T
            kept = padded[y, x] != pinhole.BACKGROUND
            points, votes = points[kept], (votes + (padded[y, x] == pinhole.ANIMAL))[kept]
        points = points[votes >= 2]
    return len(points) >= _SHARED_VOXELS
