"""Where the cameras stand."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from ethosplat.errors import InputError
from ethosplat.rig.camera import Camera
from ethosplat.rig.pinhole import facing

_ELEVATIONS_DEG = (30, 20, 42, 24, 36)  # of the side cameras, in turn
_PIXELS_PER_MM = 1.3  # at the arena's center, in an image 640 pixels wide


@dataclass(frozen=True)
class Studio:
    """A ring of cameras around the arena, and a last one nearly above it.

    Attributes
    ----------
    size
        Image width and height. The field of view does not depend on the width.
    seed
        None for the standard rig. A number draws the cameras' places and lenses at random.
    """

    size: tuple[int, int] = (640, 480)
    fps: float = 15.0
    camera_count: int = 6
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.size[0] % 2 or self.size[1] % 2:
            raise InputError(f"H.264 cannot hold frames of size {self.size}. Make both sides even.")

    @cached_property
    def cameras(self) -> list[Camera]:
        """The cameras in the arena's frame: origin at the floor's center, +z up."""
        rng = np.random.default_rng(0 if self.seed is None else [1, self.seed])
        sides = self.camera_count - 1
        azimuths = (np.arange(sides) + rng.uniform(-0.2, 0.2, sides)) * 360 / sides
        elevations = np.resize(_ELEVATIONS_DEG, sides)
        if self.seed is not None:
            azimuths, elevations = azimuths + rng.uniform(0, 360), rng.uniform(10, 55, sides)
        angles = [
            *zip(azimuths, elevations, strict=True),
            (rng.uniform(0, 360), rng.uniform(74, 86)),
        ]
        return [self._camera(f"cam{k}", np.radians(a), rng) for k, a in enumerate(angles, 1)]

    @property
    def calibrated(self) -> list[Camera]:
        """The cameras as Anipose would report them, with the first one's frame as the world."""
        first, cameras = self.cameras[0], []
        for camera in self.cameras:
            rotation = camera.rotation @ first.rotation.T
            translation = camera.translation - rotation @ first.translation
            cameras.append(replace(camera, rotation=rotation, translation=translation))
        return cameras

    def _camera(self, name: str, angles: np.ndarray, rng: np.random.Generator) -> Camera:
        distance, upright = rng.uniform(430, 560), facing(*angles)
        roll = Rotation.from_euler("z", rng.uniform(-4, 4), degrees=True).as_matrix()
        rotation = roll @ upright
        position = rng.uniform((-12, -12, 10), (12, 12, 30)) - distance * upright[2]
        focal = distance * _PIXELS_PER_MM * rng.uniform(0.96, 1.06) * self.size[0] / 640
        cx, cy = np.multiply(self.size, rng.uniform(0.485, 0.515, 2))
        matrix = np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
        distortion = rng.uniform((-0.25, 0.03, -0.002, -0.002, 0), (-0.1, 0.08, 0.002, 0.002, 0))
        return Camera(name, matrix, distortion, rotation, -rotation @ position, self.size)
