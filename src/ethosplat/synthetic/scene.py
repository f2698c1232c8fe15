"""What each camera sees: the arena, the lit animal, its shadows, and the sensor's noise."""

from collections.abc import Iterator

import cv2
import numpy as np

from ethosplat.rig.camera import Camera
from ethosplat.synthetic.animal import Pose
from ethosplat.synthetic.motion import ARENA_RADIUS_MM
from ethosplat.synthetic.raster import bounding_box, draw_mesh
from ethosplat.synthetic.studio import Studio

_WALL_MM = 70.0
_MAP_MM = 1024  # textures and shadows span this square around the arena's center
_SHADOW_CELL_MM = 2
# Toward each lamp, with its strength as the length; and the share of the floor's light it gives.
_LAMPS = np.array([[0.22, 0.13, 0.42], [-0.19, 0.08, 0.24], [0, 0, 0.1]], np.float32)
_LAMP_SHARES = (0.24, 0.13, 0.2)
_NOISE_LEVELS = 1.5  # standard deviation, out of 255
_NOISE_SLACK = 2**16


class Scene:
    """The studio's arena, drawn once per camera, to put poses into. ``rng`` drives the noise."""

    def __init__(self, studio: Studio, rng: np.random.Generator) -> None:
        decor = np.random.default_rng(0 if studio.seed is None else [2, studio.seed])
        floor, wall = _textures(decor)
        self._views = [_View(camera, floor, wall, decor) for camera in studio.cameras]
        # Each frame takes its noise from a random offset into one long bank.
        self._rng, self._shape = rng, (studio.size[1], studio.size[0], 3)
        noise = rng.normal(0, _NOISE_LEVELS, np.prod(self._shape) + _NOISE_SLACK).round()
        self._noise = [part.clip(0).astype(np.uint8) for part in (noise, -noise)]

    def shoot(self, pose: Pose) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each camera's (H, W, 3) RGB frame and (H, W) silhouette of 0 and 255, as uint8."""
        shadow, corner = _shadow(pose.vertices)
        colors = lit_colors(pose)
        for view in self._views:
            frame, silhouette = view.draw(pose, colors, shadow, corner)
            start = self._rng.integers(_NOISE_SLACK)
            up, down = (n[start : start + frame.size].reshape(self._shape) for n in self._noise)
            yield cv2.subtract(cv2.add(frame, up, frame), down, frame), silhouette


def lit_colors(pose: Pose) -> np.ndarray:
    """Return the (V, 3) colors of the skin under the arena's lamps, from 0 to about 255."""
    # The sky lights what faces up, and less of it reaches parts near the floor.
    sky = (0.5 + 0.1 * pose.normals[:, 2]) * np.minimum(0.8 + pose.vertices[:, 2] / 80, 1)
    light = sky + np.maximum(_LAMPS @ pose.normals.T, 0).sum(0)
    return pose.colors * (255 * light[:, None])


class _View:
    """A camera's exposure, its view of the empty arena, and where its pixels meet the floor."""

    def __init__(
        self, camera: Camera, floor: np.ndarray, wall: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.camera = camera
        self.gain = (rng.uniform(0.85, 1.12) * rng.uniform(0.96, 1.04, 3)).astype(np.float32)
        rays, eye = _rays(camera), camera.position.astype(np.float32)
        flat, rise = rays[..., :2], rays[..., 2]
        to_floor = eye[2] / np.maximum(-rise, 1e-3)
        ground = eye[:2] + to_floor[..., None] * flat
        picture = _sample(floor, *np.moveaxis(ground, 2, 0) + _MAP_MM / 2)
        # What lies far beyond the arena fades into a dark room.
        picture *= np.clip(1.4 - np.hypot(ground[..., 0], ground[..., 1]) / 700, 0.4, 1)[..., None]

        # Only the wall's inner face is drawn, where a ray leaves the cylinder, so it hides nothing.
        a, b = flat[..., 0] ** 2 + flat[..., 1] ** 2 + 1e-9, flat @ eye[:2]
        gap = b * b - a * (eye[:2] @ eye[:2] - ARENA_RADIUS_MM**2)
        to_wall = (np.sqrt(np.maximum(gap, 0)) - b) / a
        height = eye[2] + to_wall * rise
        on_wall = (gap > 0) & (height > 0) & (height < _WALL_MM)
        hit = eye[:2] + to_wall[..., None] * flat
        around = (np.arctan2(hit[..., 1], hit[..., 0]) / (2 * np.pi) + 0.5) * _MAP_MM
        picture[on_wall] = _sample(wall, around, height)[on_wall]

        ground[on_wall] = _MAP_MM
        self.ground = np.ascontiguousarray(np.moveaxis(ground, 2, 0)) / _SHADOW_CELL_MM
        self.empty = cv2.convertScaleAbs(cv2.GaussianBlur(picture, (3, 3), 0.6) * self.gain * 255)

    def draw(
        self, pose: Pose, colors: np.ndarray, shadow: np.ndarray, corner: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Darken the floor and lay the animal over it, touching only their bounding boxes."""
        assert self.camera.size is not None
        frame = self.empty.copy()
        extent = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * shadow.shape[::-1]
        corners = np.column_stack([(corner + extent) * _SHADOW_CELL_MM, np.zeros(4)])
        box = bounding_box(self.camera.project(corners).T, self.camera.size)
        x, y = self.ground[:, box[0], box[1]] - corner[:, None, None].astype(np.float32)
        _dim(frame[box], cv2.remap(shadow, x, y, cv2.INTER_LINEAR, borderValue=(255,)))

        exposed = np.minimum(colors * self.gain, 254)
        box, rgba = draw_mesh(self.camera, pose.vertices, pose.faces, exposed)
        _dim(frame[box], 255 - rgba[..., 3])
        frame[box] = cv2.add(frame[box], cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB))
        silhouette = np.zeros(frame.shape[:2], np.uint8)
        silhouette[box][rgba[..., 3] > 127] = 255
        return frame, silhouette


def _shadow(vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the floor's brightness around the animal as (h, w) uint8, and its first cell."""
    # Vertices are closer together than cells are, so casting them alone leaves no holes.
    cast = vertices.T[:2] - (_LAMPS[:, :2] / _LAMPS[:, 2:])[..., None] * vertices[:, 2]
    cells = np.rint(cast / _SHADOW_CELL_MM).astype(int)
    corner = cells.min((0, 2)) - 6
    cells -= corner[:, None]
    shade = np.zeros(cells.max((0, 2))[::-1] + 7, np.float32)
    for (columns, rows), share in zip(cells, _LAMP_SHARES, strict=True):
        shade[rows, columns] += share  # a cell that is named twice still gains it once
    return cv2.convertScaleAbs(1 - cv2.GaussianBlur(shade, (9, 9), 1.3), alpha=255), corner


def _dim(rgb: np.ndarray, brightness: np.ndarray) -> None:
    rgb[:] = cv2.multiply(rgb, cv2.cvtColor(brightness, cv2.COLOR_GRAY2RGB), scale=1 / 255)


def _textures(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Paint a speckled mat on a wooden table, and a paneled wall, at about 1 mm per pixel."""

    def grain(width_mm: int, height_mm: int) -> np.ndarray:
        coarse = rng.standard_normal((_MAP_MM // height_mm, _MAP_MM // width_mm), np.float32)
        return cv2.resize(coarse, (_MAP_MM, _MAP_MM), interpolation=cv2.INTER_CUBIC)[..., None]

    y, x = np.ogrid[:_MAP_MM, :_MAP_MM]
    radius = np.hypot(x - _MAP_MM / 2, y - _MAP_MM / 2)[..., None].astype(np.float32)
    fine = grain(2, 2)
    mat = 1 + 0.03 * fine + 0.025 * grain(40, 40) - 0.2 * (grain(4, 4) > 2.3)
    mat *= 1 - 0.2 * np.exp(-np.abs(ARENA_RADIUS_MM - radius) / 8)
    table = 1 + 0.06 * grain(128, 4) + 0.02 * fine
    floor = np.where(
        radius < ARENA_RADIUS_MM,
        mat * np.array([0.56, 0.68, 0.7], np.float32),
        table * np.array([0.68, 0.6, 0.47], np.float32),
    )
    panels = (0.9 + 0.08 * np.cos(2 * np.pi * x / _MAP_MM) - 0.18 * (x % 128 < 3))[..., None]
    wall = panels * (1 + 0.025 * grain(8, 32) + 0.015 * fine) * [0.74, 0.78, 0.72]
    return floor.astype(np.float32), wall.astype(np.float32)


def _rays(camera: Camera, spacing: int = 8) -> np.ndarray:
    """Return (H, W, 3) directions, interpolated from a coarse grid because lenses are smooth."""
    assert camera.size is not None
    x, y = np.meshgrid(*(np.arange(n) / spacing for n in camera.size))
    knots = np.dstack(np.meshgrid(*(np.arange(0.0, n + spacing, spacing) for n in camera.size)))
    return _sample(camera.rays(knots).astype(np.float32), x, y)


def _sample(image: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = np.ascontiguousarray(x, np.float32), np.ascontiguousarray(y, np.float32)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
