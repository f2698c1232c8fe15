"""Single poses of widely varied animals, seen through random crop cameras: for pretraining."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace

import numpy as np

from ethosplat.rig.camera import Camera
from ethosplat.rig.pinhole import facing
from ethosplat.synthetic.animal import Mouse, Pose
from ethosplat.synthetic.build import COATS, Build, Coat
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.surface import vertex_normals

SIZE = 192  # pixels along a crop's side
_POSES = 8  # of each animal
_SECONDS = 13.0  # that they span, which is about one round of its behaviors
_SLIGHTEST = Build(size=1, length=0.68, girth=0.9, head=0.85, ears=0.6, legs=0.8, tail=0.7)
_STOUTEST = Build(size=1, length=1.1, girth=1.45, head=1.2, ears=1.2, legs=1.3, tail=1.2)
# Degrees of elevation from which cameras look, and how often.
_ELEVATIONS = {(3, 30): 0.58, (30, 58): 0.27, (58, 88): 0.12, (-88, -30): 0.03}


@dataclass(frozen=True)
class Specimen:
    """A lit mesh in its body frame, in mm, with the floor ``floor_height`` below the origin."""

    vertices: np.ndarray
    normals: np.ndarray
    colors: np.ndarray
    faces: np.ndarray
    floor_height: float
    extent_mm: float

    @classmethod
    def standing(
        cls, vertices: np.ndarray, faces: np.ndarray, colors: np.ndarray, rng: np.random.Generator
    ) -> Specimen:
        """Center and light a mesh that stands on z = 0. It gets about a pipeline's crop size."""
        corners = vertices[faces].astype(float)
        volumes = np.einsum("fi,fi->f", corners[:, 0], np.cross(corners[:, 1], corners[:, 2])) / 6
        center = volumes @ corners.sum(1) / (4 * volumes.sum())
        vertices = (vertices - center).astype(np.float32)
        normals = vertex_normals(vertices, faces)
        lamp = rng.normal((0, 0, 0.4), 0.2)
        light = rng.uniform(0.4, 0.9) + np.maximum(normals @ lamp, 0)
        lit = np.minimum(255 * colors * light[:, None], 254).astype(np.float32)
        extent_mm = 5.3 * np.cbrt(volumes.sum()) * np.exp(rng.uniform(-0.12, 0.12))
        return cls(vertices, normals, lit, faces, float(center[2]), float(extent_mm))

    def camera(self, rng: np.random.Generator, angles: tuple[float, float] | None = None) -> Camera:
        """Aim a crop camera near the body, from (azimuth, elevation) in degrees or at random."""
        if angles is None:
            band = rng.choice(list(_ELEVATIONS), p=list(_ELEVATIONS.values()))
            angles = rng.uniform(0, 360), rng.uniform(*band)
        distance = self.extent_mm * rng.uniform(2, 9)
        focal, middle = distance * SIZE / self.extent_mm, (SIZE - 1) / 2
        matrix = np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]])
        shift = np.append(rng.normal(0, 0.015 * self.extent_mm, 2), distance)
        return Camera("", matrix, np.zeros(5), facing(*np.radians(angles)), shift, (SIZE, SIZE))

    def draw(self, camera: Camera) -> np.ndarray:
        """Return (SIZE, SIZE, 4) premultiplied uint8 RGBA."""
        image = np.zeros((SIZE, SIZE, 4), np.uint8)
        box, image[box] = draw_mesh(camera, self.vertices, self.faces, self.colors)
        return image

    def reflection(self) -> Specimen:
        """Return what a mirror for a floor would show."""
        mirrored = self.vertices * [1, 1, -1] - [0, 0, 2 * self.floor_height]
        return replace(self, vertices=mirrored, faces=np.ascontiguousarray(self.faces[:, ::-1]))

    def shadow(self, slant: np.ndarray) -> Specimen:
        """Flatten the body onto the floor, shifting it by ``slant`` (2,) for each mm of height."""
        heights = self.vertices[:, 2:] + self.floor_height
        return replace(self, vertices=self.vertices + heights * np.append(slant, -1))


def rodents(count: int, seed: int, varied: bool = True) -> Iterator[Specimen]:
    """Yield poses of animals like the filmed mice, or ``varied`` far beyond them."""
    rng = np.random.default_rng([3, seed])
    for index in range(count):
        if index % _POSES == 0 and varied:
            mouse = Mouse(any_build(rng), any_coat(rng), _SECONDS, rng)
        elif index % _POSES == 0:
            mouse = Mouse.numbered(index // _POSES, _SECONDS, 1000 + seed)
        pose = mouse.pose((index % _POSES + rng.random()) * _SECONDS / _POSES)
        points = _deformed(pose, rng) if varied else _facing_x(pose)
        yield Specimen.standing(points, pose.faces, pose.colors, rng)


def _facing_x(pose: Pose) -> np.ndarray:
    return pose.to_body(pose.vertices) + np.array([0, 0, pose.center[2]])


def any_build(rng: np.random.Generator) -> Build:
    """Draw a build from far beyond the range of adult mice."""
    return Build(*rng.uniform(astuple(_SLIGHTEST), astuple(_STOUTEST)).tolist())


def any_coat(rng: np.random.Generator) -> Coat:
    """Draw one of the coats, darkened and with less contrast."""
    coat = list(COATS.values())[rng.choice(4, p=[0.4, 0.2, 0.15, 0.25])]
    back = np.multiply(coat.back, rng.uniform(0.4, 1.1))
    bare = back + rng.uniform(0.1, 1) * np.subtract(coat.ears_and_tail, back)
    belly = back + rng.random() * np.subtract(coat.belly, back)
    return Coat(tuple(back), tuple(belly), tuple(bare), coat.ticking * rng.random(), coat.eyes)


def _deformed(pose: Pose, rng: np.random.Generator) -> np.ndarray:
    """Hunch and knead a pose, and turn it to face +x. What touches the floor stays on it."""
    points = _facing_x(pose)
    knots = points[rng.integers(len(points), size=10)]
    squares = (points**2).sum(1)[:, None] - 2 * points @ knots.T + (knots**2).sum(1)
    nearness = np.exp(-squares / (2 * 17**2))
    shifts = nearness @ rng.normal(0, 2.2, (10, 3))
    swelling = (nearness @ rng.normal(0.05, 0.25, 10)).clip(-0.4)
    shifts += (pose.normals @ pose.body_axes) * swelling[:, None]
    shifts[:, 2] += rng.uniform(-1, 10) * np.exp(-(((points[:, 0] - rng.normal(-6, 5)) / 24) ** 2))
    shifts[:, 2] *= np.minimum(points[:, 2] / 14, 1)
    return (points + shifts) * rng.uniform(0.9, 1.1, 3)
