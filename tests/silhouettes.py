"""A segmenter that gives the true silhouettes of all of a synthetic group together."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np

from ethosplat.carve.scale import Scale
from ethosplat.masks.crops import between, source_knots
from ethosplat.masks.group import chains
from ethosplat.masks.group.following import GroupFollower
from ethosplat.masks.imported import ImportedSegmenter
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.rig.pinhole import UNSEEN
from ethosplat.synthetic.group import merged
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.studio import Studio

FPS, SIZE, SCALE = 8, 96, Scale(36_000.0, 165.0)
CAMERAS = Studio((320, 240), camera_count=5).cameras
FLOOR = {"up": [0, 0, 1], "world_to_floor": np.eye(4).tolist()}


class Silhouette:
    """Stands in for a frame."""

    missing = False

    def __init__(self, camera, poses):
        self.image = np.zeros(camera.size[::-1], np.uint8)
        if poses:
            mesh = merged(poses)
            box, rgba = draw_mesh(camera, mesh.vertices, mesh.faces, mesh.colors)
            self.image[box] = rgba[..., 3] > 127

    def shrunk(self, *size):
        return np.dstack([cv2.resize(255 * self.image, size)] * 3)


class Silhouettes(ImportedSegmenter):
    """Masks all the animals that ``poses`` gives for a step."""

    def __init__(self, count, poses, cameras=CAMERAS):
        self.cameras, self.scale, self.size, self._poses = cameras, SCALE, SIZE, poses
        self.thumbnail_sizes = [(160, 120)] * len(cameras)
        self.recording = SimpleNamespace(members=[*range(count)], working_fps=FPS, fixes=[])
        vars(self.recording).update(start=0, stop=1000, project=None)
        self.config = self.device = self.file = None

    def read(self, steps):
        return ([Silhouette(c, self._poses(step)) for c in self.cameras] for step in steps)

    def segment(self, step, frames, aimed):
        views = zip(frames, self.cameras, aimed.viewmats, aimed.intrinsics, strict=True)
        places = [(f.image, between(source_knots(*view, SIZE, 1), SIZE)) for f, *view in views]
        masks = [cv2.remap(*own, None, cv2.INTER_NEAREST, borderValue=UNSEEN) for own in places]
        crops = np.full((len(masks), SIZE, SIZE, 3), 90, np.uint8)
        return MaskedCrops(step, aimed, crops, np.stack(masks), frames=frames)


def follow(segmenter, steps):
    follower = GroupFollower(segmenter, len(segmenter.recording.members), np.eye(4))
    return [*map(follower.advance, steps, segmenter.read(steps))]


def misses(found, poses):
    """(slots, animals) distances in mm."""
    return np.linalg.norm(chains.center_of(found)[:, None] - [p.center for p in poses], axis=2)


def shifted(pose, x, y):
    move = np.append([x, y] - pose.center[:2], 0).astype(np.float32)
    return replace(pose, vertices=pose.vertices + move, center=pose.center + move)
