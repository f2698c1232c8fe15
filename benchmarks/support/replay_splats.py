"""A posed mouse drawn into five cameras' crops, and reconstructed as a run would do it.

The masks are the true ones, and the splat network is the shipped one. Tracking, tracing the tail
and carving are the product's. No video is written.
"""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import torch

from ethosplat.carve.agreement import check_views
from ethosplat.carve.grid import SLOTS
from ethosplat.carve.hull import carve
from ethosplat.carve.scale import Scale
from ethosplat.carve.views import Views
from ethosplat.masks.crops import aim_crops
from ethosplat.masks.rows import row_of, stacked
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.masks.tail import NO_TRACE, PIXELS, trace_tail
from ethosplat.splat.model import PRETRAINED, load_network
from ethosplat.splat.rounding import round_splats
from ethosplat.splat.tail import add_tails
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.synthetic.animal import Pose
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.scene import lit_colors
from ethosplat.synthetic.studio import Studio
from ethosplat.track.shape import split_body
from ethosplat.track.tail import find_tail
from ethosplat.track.trajectory import build_track
from ethosplat.video.reader import Frame

SCALE = Scale(26.0**3, 130.0)  # between young and adult mice, as one rig has one scale
_CAMERAS = Studio(camera_count=5).cameras
_GAINS = (0.85, 1.1, 0.95, 1.05, 0.9)  # the cameras' exposures
_WIDE = 288  # pixels along the side of a view, whose middle is the crop
_ARENA = np.full((_WIDE, _WIDE, 3), (125, 150, 155), np.uint8)
_CROP = slice((_WIDE - PIXELS) // 2, (_WIDE + PIXELS) // 2)
_UP, _TO_FLOOR = np.array([0, 0, 1.0]), np.eye(4)
_BATCH = 8


def reconstruct(folder: Path, poses: Iterator[Pose], steps: int, fps: float) -> None:
    """Write ``track.zarr`` and ``splats.zarr`` into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    crops, small = StoreWriter(folder / "crops.zarr", range(steps)), []
    for _ in range(0, steps, _BATCH):
        block = stacked([_film(pose) for pose in islice(poses, _BATCH)])
        crops.append(**{name: block.pop(name) for name in ("crop", "mask")})
        small.append(block)
    crops.finish()
    masks = {name: np.concatenate([block[name] for block in small]) for name in small[0]}
    times = np.arange(steps) / fps
    track = build_track(masks, times, times, fps, SCALE, _TO_FLOOR)
    heights = track["floor_position"][:, 2] / SCALE.extent_mm
    tail = find_tail(masks["tail_trace"].__getitem__, track["center"], times, heights)
    writer = StoreWriter(folder / "track.zarr", range(steps))
    writer.append(**track, tail=tail[..., :3], tail_color=tail[..., 3:])
    writer.finish()

    masks["view_used"] &= track["valid"][:, None]
    writer = StoreWriter(folder / "splats.zarr", range(steps))
    for arrays in _splats(Store(folder / "crops.zarr"), masks | track | {"tail": tail}):
        writer.append(**arrays)
    writer.finish(extent_mm=SCALE.extent_mm, voxel_mm=SCALE.voxel_mm)
    shutil.rmtree(folder / "crops.zarr")


def _film(pose: Pose) -> dict[str, np.ndarray]:
    """Return a step's row of ``masks.zarr``, and its crops."""
    aimed = aim_crops(_CAMERAS, pose.center, SCALE.extent_mm, PIXELS)
    colors, cameras = lit_colors(pose).astype(np.float32), []
    rgba = np.zeros((len(_CAMERAS), _WIDE, _WIDE, 4), np.uint8)
    for view, viewmat in enumerate(aimed.viewmats):
        focal = aimed.intrinsics[view, 0, 0]
        matrix = np.array([[focal, 0, (_WIDE - 1) / 2], [0, focal, (_WIDE - 1) / 2], [0, 0, 1]])
        pinhole = {"matrix": matrix, "distortion": np.zeros(5), "size": (_WIDE, _WIDE)}
        placed = {"rotation": viewmat[:3, :3], "translation": viewmat[:3, 3]}
        cameras.append(replace(_CAMERAS[view], **pinhole, **placed))
        exposed = np.minimum(colors * _GAINS[view], 254)
        box, rgba[view][box] = draw_mesh(cameras[-1], pose.vertices, pose.faces, exposed)
    frames = np.stack([_over_arena(image) for image in rgba])
    masks = (rgba[:, _CROP, _CROP, 3] > 127).view(np.uint8)
    checked = check_views(masks, aimed)
    masked = MaskedCrops(0, aimed, np.ascontiguousarray(frames[:, _CROP, _CROP]), masks)
    row = row_of(masked, checked, _UP, 0.0) | {"tail_trace": NO_TRACE}
    if len(body := split_body(checked.occupied, aimed)[0]):
        decoded = [Frame(av.VideoFrame.from_ndarray(frame, format="rgb24")) for frame in frames]
        arenas = [(_ARENA, 1)] * len(cameras)
        row["tail_trace"] = trace_tail(decoded, cameras, arenas, masks, aimed, body, _TO_FLOOR)
    return row


def _over_arena(rgba: np.ndarray) -> np.ndarray:
    clear = cv2.cvtColor(255 - cv2.extractChannel(rgba, 3), cv2.COLOR_GRAY2RGB)
    behind = cv2.multiply(_ARENA, clear, scale=1 / 255)
    return cv2.add(behind, cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB))


def _splats(crops: Store, small: dict[str, np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
    network = load_network(PRETRAINED, torch.device("cpu"))
    for number, block in enumerate(crops.blocks(["crop", "mask"], _BATCH)):
        block |= {name: v[number * _BATCH :][:_BATCH] for name, v in small.items()}
        hull = carve(Views.from_rows(block), SCALE.voxel_mm)
        heights = torch.from_numpy(block["floor_position"][:, 2]).float()
        arrays = network(hull, heights, SCALE.voxel_mm).to_arrays(hull.count.tolist(), SLOTS)
        add_tails(arrays, block["tail"], block["body_to_world"], SCALE.voxel_mm)
        yield round_splats(arrays, SCALE.voxel_mm) | {"hull": hull.binned().numpy()}
