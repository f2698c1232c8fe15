"""A synthetic rodent whose build and coat lie outside all that the detector's examples have."""

from typing import NamedTuple

import numpy as np

from ethosplat.keypoints.source import keypoints_of
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.synthetic.anatomy import skin
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.build import Build, Coat
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.studio import Studio

CAMERAS, SIZE, EXTENT_MM, CLIP_S = Studio().cameras, 192, 175, 12.0


class Stranger(NamedTuple):
    """A build, a two-colored coat, and the first seed of its clips."""

    build: Build
    coat: Coat
    hood: tuple[float, float, float]
    seed: int

    def mouse(self, clip: int, build: Build | None = None) -> Mouse:
        """Make the animal for one clip, or another build that moves just as it does."""
        mouse = Mouse(
            build or self.build, self.coat, CLIP_S, np.random.default_rng([self.seed, clip])
        )
        rest = skin().vertices
        spots = np.sin(rest @ np.random.default_rng(self.seed).normal(0, 0.12, (3, 6))).sum(1) > 1.3
        hooded = ((rest[:, 0] > 12) & (rest[:, 2] > 6)) | (spots & (rest[:, 0] > -40))
        mouse.colors[hooded] *= np.array(self.hood, np.float32)
        return mouse

    def film(self, clip: int, time_s: np.ndarray) -> dict[str, np.ndarray]:
        """Return rows as the pipeline's, with a rough center and heading, and the ``truth``."""
        mouse, rng, rows = self.mouse(clip), np.random.default_rng(clip), []
        shift, turn = rng.normal(0, 2, 3), rng.normal(0, np.radians(8))
        for pose in map(mouse.pose, time_s):
            center, heading = pose.center + shift, pose.heading + turn
            frame = np.eye(4)
            frame[:2, :2] = [
                [np.cos(heading), -np.sin(heading)],
                [np.sin(heading), np.cos(heading)],
            ]
            frame[:3, 3] = center
            viewmats, intrinsics = pinhole.aim(CAMERAS, center, EXTENT_MM, SIZE)
            light = 0.6 + 0.4 * np.maximum(pose.normals @ [0.3, 0.2, 0.93], 0)
            images = np.zeros((len(CAMERAS), SIZE, SIZE, 4), np.uint8)
            for image, viewmat, matrix in zip(images, viewmats, intrinsics, strict=True):
                matrix = matrix - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
                camera = Camera(
                    "", matrix, np.zeros(5), viewmat[:3, :3], viewmat[:3, 3], (SIZE, SIZE)
                )
                colors = (254 * pose.colors * light[:, None]).astype(np.float32)
                box, image[box] = draw_mesh(camera, pose.vertices, pose.faces, colors)
            row = {"crop": images[..., :3], "mask": images[..., 3] // 128, "center": center}
            row |= {"viewmat": viewmats, "intrinsics": intrinsics, "body_to_world": frame}
            rows.append(row | {"truth": keypoints_of(pose.vertices)})
        stacked = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        return stacked | {"view_used": np.ones((len(rows), len(CAMERAS)), bool), "time_s": time_s}


_CREAM = Coat((0.9, 0.85, 0.72), (0.92, 0.9, 0.85), (0.75, 0.6, 0.55), 0.05)
_RUST = Coat((0.7, 0.4, 0.2), (0.8, 0.6, 0.4), (0.3, 0.25, 0.25), 0.2)
STRANGERS = {
    "test": Stranger(Build(1, 0.65, 1.5, 1.25, 1.3, 0.78, 0.65), _CREAM, (0.2, 0.18, 0.2), 100),
    "tune": Stranger(Build(1, 1.15, 1.5, 0.8, 0.55, 1.35, 1.25), _RUST, (0.4, 0.6, 1.0), 200),
}
