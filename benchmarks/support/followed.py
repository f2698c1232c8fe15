"""Synthetic groups as `separate` follows them, from silhouettes that are drawn and then spoiled.

No video is written and no network runs, so many encounters are cheap. Few cameras, low frame rates,
ragged outlines and bodies that are pushed into each other make the chains trade bodies often
enough to learn when they do.
"""

from collections.abc import Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras, check_views
from ethosplat.carve.scale import Scale, volume_and_radius
from ethosplat.identity.appearance import describe
from ethosplat.masks.crops import between, source_knots
from ethosplat.masks.group.following import GroupFollower
from ethosplat.masks.imported import centroids
from ethosplat.masks.rows import Rows, stacked
from ethosplat.masks.segmenter import Detections, MaskedCrops, Segmenter
from ethosplat.rig.camera import Camera
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.synthetic.animal import Pose
from ethosplat.synthetic.build import Build
from ethosplat.synthetic.group import Group, merged
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.scene import lit_colors
from ethosplat.synthetic.studio import Studio
from ethosplat.track import motion
from ethosplat.track.shape import TERMS, split_body, summarize

TWINS, COAT, COLORS = "twins", "coat and build", "colors"
UP = np.array([0.0, 0, 1])
_SCALE = Scale(26000.0, 150.0)  # as teaching measures the standard mouse
_CROP_SIZE = 128
_FLOOR = 150  # the gray of all that is no animal
_RAG_PX = 24  # the size of an outline's errors
_HUDDLE_MM = 35.0  # from the animals' middle, within which they are squeezed
_SIZED_STEPS = 3  # between two hulls, which are the slowest part
_CHUNK_S = 20.0  # after which the chains are placed afresh
# Cameras, frames a second, raggedness and seconds. Few frames stand in for faster animals.
_RIGS = (
    (2, 4.0, 0.4, 120),
    (3, 2.5, 0.4, 160),
    (3, 5.0, 0.6, 120),
    (4, 3.0, 0.3, 160),
    (5, 15.0, 0.3, 60),
)


class Clip(NamedTuple):
    """A group, how it is filmed, and how ``ragged`` its outlines are, from 0 to about 1.

    Its animals are ``alike`` as twins, in coat and build, or in their very colors but not in build.
    Those that meet are ``squeezed`` into each other by up to that share of their distance.
    """

    seed: int
    count: int
    alike: str
    cameras: int
    fps: float
    ragged: float
    seconds: float
    squeezed: float = 0.0


class Drawn(NamedTuple):
    """A frame's colors, with its mask as a fourth channel."""

    pixels: np.ndarray
    missing: bool = False

    def shrunk(self, width: int, height: int) -> np.ndarray:
        """Return a thumbnail of the mask."""
        mask = cv2.resize(self.pixels, (width, height), interpolation=cv2.INTER_NEAREST)[..., 3]
        return cv2.cvtColor(mask * 255, cv2.COLOR_GRAY2RGB)


class DrawnSegmenter(Segmenter):
    """Cuts crops and masks out of `Drawn` frames."""

    train = NotImplemented

    def __init__(self, cameras: list[Camera], fps: float) -> None:
        self.cameras, self.scale, self.size = cameras, _SCALE, _CROP_SIZE
        self.recording = SimpleNamespace(working_fps=fps)
        self.thumbnail_sizes = [motion.thumbnail_size(camera, 256) for camera in cameras]

    def find(self, thumbnails: Sequence[np.ndarray]) -> np.ndarray:
        """Return the middles of the masks' pieces."""
        return centroids(thumbnails, self.cameras)

    def foreground(self, step: int, detections: Detections, near: np.ndarray) -> list[np.ndarray]:
        """Return the masks' thumbnails."""
        return [(small[..., 0] > 127).view(np.uint8) for small in detections.thumbnails]

    def segment(self, step: int, frames: Sequence[Drawn], aimed: CropCameras) -> MaskedCrops:
        """Resample the frames."""
        cut, outside = [], (0, 0, 0, UNSEEN)
        for frame, *view in zip(frames, self.cameras, *aimed[1:3], strict=True):
            source = between(source_knots(*view, self.size, 1), self.size)
            cut.append(
                cv2.remap(frame.pixels, source, None, cv2.INTER_NEAREST, borderValue=outside)
            )
        both = np.stack(cut)
        return MaskedCrops(step, aimed, both[..., :3], both[..., 3].copy(), frames=frames)


def follow(clip: Clip) -> Rows:
    """Return what `identify` reads of a clip's store, with its ``times`` and true ``centers``."""
    rng = np.random.default_rng(clip.seed)
    builds = [Build.random(rng) for _ in range(clip.count)] if clip.alike == COLORS else None
    group = Group.numbered(clip.count, clip.seconds, clip.seed, None, builds, clip.alike != COAT)
    cameras = Studio(camera_count=clip.cameras, seed=clip.seed).cameras
    segmenter = DrawnSegmenter(cameras, clip.fps)
    gains, rows = rng.uniform(0.85, 1.12, (len(cameras), 1)), []
    empty = np.full((*cameras[0].size[::-1], 4), (_FLOOR, _FLOOR, _FLOOR, 0), np.uint8)
    for step in range(round(clip.seconds * clip.fps)):
        if step % round(_CHUNK_S * clip.fps) == 0:
            follower = GroupFollower(segmenter, clip.count, np.eye(4))
        poses = _squeezed(group.poses(step / clip.fps), clip.squeezed)
        mesh, frames = merged(poses), []
        colors = lit_colors(mesh)
        for camera, gain in zip(cameras, gains, strict=True):
            lit = np.minimum(colors * gain, 254).astype(np.float32)
            box, rgba = draw_mesh(camera, mesh.vertices, mesh.faces, lit)
            frames.append(Drawn(empty.copy()))
            frames[-1].pixels[box] = _spoiled(rgba, clip.ragged, rng)
        found = follower.advance(step, frames)
        sized, own = step % _SIZED_STEPS == 0, zip(found.crops, found.chains, strict=True)
        slots = stacked([_looks(masked, chain, sized) for masked, chain in own])
        truth = {"times": step / clip.fps, "centers": [pose.center for pose in poses]}
        rows.append(slots | truth | {"chain": found.chains, "chain_fit": found.fits})
    return stacked(rows)


def _squeezed(poses: list[Pose], share: float) -> list[Pose]:
    """Move animals that are close toward their middle, as in a huddle of soft bodies."""
    offsets = np.mean([pose.center for pose in poses], 0) - [pose.center for pose in poses]
    offsets *= share * np.exp(-(offsets**2).sum(1, keepdims=True) / _HUDDLE_MM**2) * [1, 1, 0]
    return [
        replace(pose, vertices=pose.vertices + np.float32(offset), center=pose.center + offset)
        for pose, offset in zip(poses, offsets, strict=True)
    ]


def _spoiled(rgba: np.ndarray, ragged: float, rng: np.random.Generator) -> np.ndarray:
    """Lay animals over the floor, with a mask that bulges and has bites taken out of it."""
    alpha = rgba[..., 3].astype(np.float32) / 255
    noise = rng.standard_normal([side // _RAG_PX + 2 for side in alpha.shape], np.float32)
    noise = cv2.resize(noise, alpha.shape[::-1], interpolation=cv2.INTER_CUBIC)
    side = 1 + 2 * round(10 * ragged)
    soft = cv2.blur(alpha, (side, side))
    mask = (soft > 0) & (soft + 0.3 * ragged * noise > 0.5)
    floor = cv2.merge([(_FLOOR * (1 - alpha)).astype(np.uint8)] * 4)
    spoiled = cv2.add(rgba, floor)
    spoiled[..., 3] = mask * ANIMAL
    return spoiled


def _looks(masked: MaskedCrops, chain: np.ndarray, sized: bool) -> Rows:
    aimed, summary, size = masked.crop_cameras, np.full(TERMS, np.nan), (np.nan, np.nan)
    if sized and np.isfinite(chain).all():
        used, _, hull = check_views(masked.masks, aimed)
        if len(body := split_body(hull, aimed)[0]):
            summary = summarize(hull, aimed.of(used), UP, 0)
            size = volume_and_radius(body, aimed.voxel_mm)
    return {
        "appearance": describe(masked.crops, masked.masks, aimed, chain, UP),
        "slot_shape_summary": summary,
        "slot_body_size": np.array(size),
    }


def clips() -> list[Clip]:
    """Return clips of the tuning seeds, in which the conditions take turns."""
    alike, counts = (TWINS, COAT, COLORS), (2, 2, 3, 2, 2, 2, 4)
    loose = [Clip(20 + k, counts[k % 7], alike[k % 3], *_RIGS[k % 5]) for k in range(15)]
    tight = [
        Clip(40 + k, 2, alike[k % 3], 3 + k % 2 * 2, 10.0, 0.3, 60, squeezed)
        for k, squeezed in enumerate(np.linspace(0.5, 1, 8).round(2).tolist())
    ]
    usual = [Clip(50 + k, 4 - k % 2 * 2, alike[k % 3], 5, 15.0, 0.3, 60) for k in range(8)]
    return loose + tight + usual
