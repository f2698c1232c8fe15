"""Draw the pictures of quality.md from a finished demo: ``python docs/quality/draw.py demo``.

Masks, crops and labels are spoiled here, and the pipeline's own code makes the votes, renders and
scores from them. The track's faults are written into it directly.
"""

import io
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image

from ethosplat.behavior.features import open_features
from ethosplat.behavior.validation import cross_validate
from ethosplat.carve.agreement import check_views
from ethosplat.carve.views import Views
from ethosplat.io.labels.reading import read_labels
from ethosplat.masks.crops import aim_crops, cut_views
from ethosplat.project.paths import Project
from ethosplat.render import drawing
from ethosplat.render.renderer import render
from ethosplat.report.figures.charts import plot_validation
from ethosplat.report.figures.plots import plot_track
from ethosplat.rig import pinhole
from ethosplat.rig.calibration import read_calibration
from ethosplat.splat.model import load_network
from ethosplat.splat.network import reconstruct
from ethosplat.store.arrays import Store
from ethosplat.synthetic.faults import damage
from ethosplat.video.reader import read_frames

HERE, SIZE = Path(__file__).parent, drawing.TILE
MOUSE, STEP = "mouse2", 420
CAMERAS = ["cam1", "cam2", "cam3", "cam4", "cam6", "cam5"]  # The last is held out.
INPUTS = HELD_OUT = 5

project = Project(Path(sys.argv[1]))
masks, track = (Store(project.store(MOUSE, name)) for name in ("masks", "track"))
extent_mm, voxel_mm = masks.attributes["extent_mm"], masks.attributes["voxel_mm"]
rig = read_calibration("synthetic/calibration.toml", "mm", project.root)
cameras = [rig[name] for name in CAMERAS]
aimed = aim_crops(cameras, masks.read("crop_center")[STEP].astype(float), extent_mm, SIZE)
body_to_world = track.read("body_to_world")[STEP]
network = load_network(project.splat_network("default"), torch.device("cpu"))


def crops_of(folder: str) -> np.ndarray:
    """Cut the step out of every camera's video."""
    videos = (project / f"synthetic/{folder}/{name}.mp4" for name in CAMERAS)
    frames = [next(read_frames([video], [len(track.steps)], [STEP])) for video in videos]
    return cut_views(frames, cameras, aimed, SIZE)[0]


def pixels(*points: tuple[float, float, float]) -> np.ndarray:
    """Project points of the body frame into every crop."""
    world = np.array(points) @ body_to_world[:3, :3].T + body_to_world[:3, 3]
    return pinhole.project(aimed.viewmats, aimed.intrinsics, world)


def process(crops: np.ndarray, outlines: np.ndarray) -> tuple[list, list, np.ndarray]:
    """Let the input cameras vote, and return their overlays and every camera's render and alpha."""
    inputs = {"viewmats": aimed.viewmats[:INPUTS], "intrinsics": aimed.intrinsics[:INPUTS]}
    used = check_views(outlines, aimed._replace(**inputs)).used
    row = {"crop": crops[:INPUTS] * outlines[..., None], "mask": outlines, "view_used": used}
    row |= {"viewmat": inputs["viewmats"], "intrinsics": inputs["intrinsics"]}
    views = Views.from_rows(
        {k: v[None] for k, v in (row | {"body_to_world": body_to_world}).items()}
    )
    height = torch.tensor(track.read("floor_position")[[STEP], 2])
    splat = reconstruct(network, views, height, voxel_mm)
    viewmats = aimed.viewmats @ body_to_world
    rgb, alpha = (
        x[0].numpy() for x in render(splat, viewmats[None], aimed.intrinsics[None], SIZE, SIZE)
    )
    renders = (255 * rgb + (1 - alpha[..., None]) * drawing.BACKDROP).clip(0, 255).astype(np.uint8)
    overlays = []
    for view, votes in enumerate(used):
        color = drawing.VOTING if votes else drawing.ABSTAINING
        tile = drawing.outline(crops[view], outlines[view], color)
        drawing.line(tile, pixels((0, 0, 0), (0.3 * extent_mm, 0, 0))[view], drawing.HEADING, True)
        overlays.append(drawing.caption(tile, warning="" if votes else "abstains"))
    return overlays, list(renders), alpha > 0.5


def headless(outlines: np.ndarray, *views: int) -> np.ndarray:
    """Take the front of the animal out of some masks."""
    spoiled = outlines.copy()
    for view in views:
        cv2.circle(spoiled[view], pixels((38, 0, 0))[view, 0].astype(int), 28, 0, cv2.FILLED)
    return spoiled


def save_sheet(name: str, rows: list[list[np.ndarray]]) -> None:
    """Write rows of tiles."""
    Image.fromarray(drawing.sheet(rows)).save(HERE / name, quality=88, subsampling=0)


def save_plot(name: str, width: int, plot: Callable, data: Any) -> None:
    """Write one of the report's plots as a small PNG."""
    plot(data, buffer := io.BytesIO())
    image = Image.open(buffer).convert("RGB")
    image.thumbnail((width, width), Image.Resampling.LANCZOS)
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(HERE / name, optimize=True)


crops, sound = crops_of(MOUSE), masks.read("mask", np.array([STEP]))[0]
truth = crops_of(f"truth/{MOUSE}")[HELD_OUT, ..., 0] > 127

spoiled = headless(sound, 0)
gray = crops[2].mean(-1)
_, pieces = cv2.connectedComponents(sound[2] | (gray < 0.93 * np.median(gray)))
spoiled[2] = pieces == pieces[SIZE // 2, SIZE // 2]
titles = [["good"] * INPUTS, ["misses the head", "good", "takes in the shadow", "good", "good"]]
rows = [process(crops, outlines)[0] for outlines in (sound, spoiled)]
save_sheet(
    "masks.jpg", [list(map(drawing.caption, *pair)) for pair in zip(rows, titles, strict=True)]
)

tiles = []
for shift_mm in (0, 3, 12):
    shift = round(shift_mm / extent_mm * SIZE)
    moved, outlines = crops.copy(), sound.copy()
    for image in (moved[0], outlines[0]):
        image[shift:] = image[: SIZE - shift].copy()
    overlays, renders, _ = process(moved, outlines)
    title = f"off by {shift_mm} mm" if shift else "good"
    tiles.append([drawing.caption(overlays[0], title), drawing.caption(renders[0], "splats")])
save_sheet("cameras.jpg", list(zip(*tiles, strict=True)))

rng = np.random.default_rng(0)
cases = {
    "good": sound,
    "three cameras": np.where(
        np.arange(INPUTS)[:, None, None] < 3, sound, np.uint8(pinhole.UNSEEN)
    ),
    "rough masks": np.stack([damage(255 * mask, 1, rng) for mask in sound]).view(np.uint8),
    "two masks miss the head": headless(sound, 0, 3),
}
tiles = [drawing.caption(crops[HELD_OUT], "the held-out camera")]
for title, outlines in cases.items():
    _, renders, drawn = process(crops, outlines)
    iou = (drawn[HELD_OUT] & truth).sum() / (drawn[HELD_OUT] | truth).sum()
    tiles.append(drawing.caption(renders[HELD_OUT], title, f"IoU {iou:.2f}"))
save_sheet("renders.jpg", [tiles])

values = {name: track.read(name) for name in track.names}
values["height_mm"] = Store(project.store(MOUSE, "body")).read("height_mm")
values["valid"][330:370] = False
values["heading_deg"][420:480] += 180
values["heading_confidence"][420:480] = 0.3
values["floor_position"][530:534, 0] += 60
values["speed_mm_s"][[529, 530, 533, 534]] = 60 * masks.attributes["fps"] / 2
save_plot("track.png", 1100, plot_track, *[SimpleNamespace(read=values.get)] * 2)

labels = {name: read_labels(project / f"synthetic/{name}/labels.csv") for name in ("mouse1", MOUSE)}
late = [bout._replace(start=bout.start + 1.5, stop=bout.stop + 1.5) for bout in labels[MOUSE]]
features = partial(open_features, project, window_s=0.6)
behaviors = sorted({bout.behavior for bout in late})
for file, own in (("validation.png", labels), ("validation-late.png", labels | {MOUSE: late})):
    result = cross_validate(features, own, {name: name for name in own}, behaviors)
    save_plot(file, 700, plot_validation, result)
    print(f"{file}: macro-F1 {result['macro_f1']:.2f}")
