"""A filmed rod, its results, and ways to read the pictures of it."""

from pathlib import Path

import numpy as np
from PIL import Image
from relative import HERE
from small_project import FPS, acted, schedule, write_store

from ethosplat.behavior.similar import Timeline, write_index
from ethosplat.render import drawing
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.store.files import write_json
from ethosplat.store.schema import NOT_FOUND, REASONS
from ethosplat.video.writer import MovieWriter

START, STEPS, SIDE, EXTENT_MM = 4, 16, 256, 150
INPUTS, HELD_OUT = ["b", "c", "d"], "a"
MARKUP, FORMULA = "<b>x</b>$_{", "=1+1"
CLASSIFIER = {"behaviors": [FORMULA, MARKUP], "supervised": True}
VALIDATION = {"left_out": "animals", "confusion": [[9, 1], [0, 10]], "recordings": ["good"]}
VALIDATION |= {"f1": [0.5, None], "reliability": [[20, 18, 19]], "calibration_error": 0.05}
VALIDATION |= {"behaviors": CLASSIFIER["behaviors"], "recall": [0.9, 1], "precision": [1, None]}
MOTIF_SET = "set-0123456789ab"
COPIES = {"b1": MARKUP, "c1": FORMULA, "c2": FORMULA}
# A dark rod along the body's x, with a blue head.
ANIMAL = {
    "means": np.linspace([-25, 0, 0], [25, 0, 0], 6),
    "quats": np.tile([1.0, 0, 0, 0], (6, 1)),
    "scales": np.full((6, 3), 6.0),
    "opacities": np.ones(6),
    "colors": np.array([[0.1, 0.1, 0.1]] * 5 + [[0, 0, 1]]),
}


def camera(name, azimuth):
    forward = -np.array([0.6 * np.cos(azimuth), 0.6 * np.sin(azimuth), 0.8])
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
    matrix = np.array([[500, 0, SIDE / 2 - 0.5], [0, 500, SIDE / 2 - 0.5], [0, 0, 1]])
    rotation = np.stack([right, np.cross(forward, right), forward])
    return Camera(name, matrix, np.zeros(5), rotation, np.array([0, 0, 600.0]))


def pose(step):
    cos, sin = np.cos(0.2 * step), np.sin(0.2 * step)
    return np.array([[cos, -sin, 0, 2 * step - 20], [sin, cos, 0, 10], [0, 0, 1, 12], [0, 0, 0, 1]])


def film(cameras):
    videos = {}
    for c in cameras:
        viewmat, intrinsics, path = np.eye(4), c.matrix.copy(), Path(f"{c.name}.mp4")
        viewmat[:3] = np.column_stack([c.rotation, c.translation])
        intrinsics[:2, 2] += 0.5
        with MovieWriter(path, FPS, keyframe_every=5) as movie:
            for step in range(START + STEPS):
                view = (viewmat @ pose(step))[None], intrinsics[None]
                rgb, alpha = render(Gaussians.from_arrays(ANIMAL), *view, SIDE, SIDE)
                image = 255 * rgb.numpy() + (1 - alpha.numpy()[..., None]) * drawing.BACKDROP
                movie.write(image[0].astype(np.uint8))
        videos[c.name] = {
            "files": [path],
            "frames": [START + STEPS],
            "size": (SIDE, SIDE),
            "stamps": [],
        }
    return videos


def write_results(name, cameras, valid):
    steps = range(START, START + STEPS)
    poses = np.stack([pose(step) for step in steps])
    views = [pinhole.aim(cameras, center, EXTENT_MM, 96) for center in poses[:, :3, 3]]
    viewmats, intrinsics = map(np.stack, zip(*views, strict=True))
    mask = [
        render(Gaussians.from_arrays(ANIMAL), viewmat @ body, matrix, 96, 96)[1].numpy() > 0.5
        for viewmat, matrix, body in zip(viewmats, intrinsics, poses, strict=True)
    ]
    for unknown in (poses, viewmats, intrinsics):
        unknown[~valid] = np.nan
    masks = {
        "mask": np.stack(mask) & valid[:, None, None, None],
        "crop_center": poses[:, :3, 3],
        "shape_summary": np.tile(np.r_[0, 0, 0, 99 * np.eye(3).ravel(), np.zeros(8)], (STEPS, 1)),
        "viewmat": viewmats,
        "intrinsics": intrinsics,
        "agreement": np.where(np.arange(STEPS) == 2, 0.7, 0.9)[:, None].repeat(3, 1),
        "view_used": valid[:, None] & [True, True, False],
    }
    write_store(name, "masks", steps, masks, extent_mm=EXTENT_MM)
    track, embedding = acted(schedule(STEPS, 0), 0, valid)
    write_store(name, "embedding", steps, {"embedding": embedding})
    track |= {
        "reason": NOT_FOUND * ~valid,
        "body_to_world": poses,
        "floor_position": poses[:, :3, 3],
        "heading_confidence": np.ones(STEPS),
    }
    write_store(name, "track", steps, track, reasons=REASONS, world_to_floor=np.eye(4).tolist())
    body = {"height_mm": 0.9 * track["hull_height_mm"], "volume_mm3": track["hull_volume_mm3"]}
    write_store(name, "body", steps, body, implant=False)
    splats = {key: np.stack([values] * STEPS) for key, values in ANIMAL.items()}
    write_store(name, "splats", steps, splats, extent_mm=EXTENT_MM, voxel_mm=EXTENT_MM / 112)
    behavior = dict.fromkeys(["behavior", "motif"], np.where(valid, np.arange(STEPS) // 8, -1))
    behavior["confidence"] = np.where(valid, 0.8, np.nan)
    motifs = {"motifs": 2, "motif_names": [FORMULA, "motif_2"], "motif_set": MOTIF_SET}
    motifs["unfamiliar_share"] = 0.4 if valid.any() else None
    write_store(name, "behavior", steps, behavior, **CLASSIFIER, **motifs, features="embedding")
    timeline = Timeline(track["time_s"], behavior["behavior"])
    write_index(HERE.search_index(name), embedding, timeline, START, CLASSIFIER["behaviors"])
    scores = dict.fromkeys(["l1", "hull_l1", "psnr", "ssim"]) | {"images": 2}
    scores["hull_iou"] = 0.35
    ious = {"a": 0.4, "b": 0.8, "c": 0.9, "d": None} if valid.any() else {}
    metrics = {
        "steps": STEPS,
        "valid_share": valid.mean(),
        "invalid": {REASONS[NOT_FOUND]: int((~valid).sum())},
        "input_cameras": INPUTS,
        "voting_share": {"b": 1, "c": 1, "d": 0},
        "scored_steps": [18, 19] if valid.any() else [],
        "scored_steps_unseen": True,
        "cameras": {n: scores | {"held_out": n == HELD_OUT, "iou": v} for n, v in ious.items()},
    }
    write_json(HERE.folder(name) / "metrics.json", metrics)
    write_json(HERE.screening(name), {"miss_mm": {"b": 1.23, "c": 0.5, "d": None}})


def tiles(path, side=drawing.TILE):
    """Cut a sheet into (rows, columns, side, side, 3), without the captions."""
    image, pitch = np.pad(Image.open(path), [(0, 4), (0, 4), (0, 0)]).astype(int), side + 4
    grid = image.reshape(-1, pitch, image.shape[1] // pitch, pitch, 3).swapaxes(1, 2)
    return grid[:, :, 36 : side - 36, 36 : side - 36]


def place(tile, color, tolerance=40):
    """Return the pixels of about that color, relative to the tile's center."""
    return np.argwhere(np.abs(tile - color).max(axis=-1) < tolerance) - len(tile) / 2
