"""A calibrated camera."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from ethosplat.errors import InputError

_WIDEST_ANGLE = np.radians(140)  # From the axis. No fisheye lens sees farther behind itself.
_INVERTED_PX = 0.01  # within which an undistorted pixel must map back, or it has no ray
_CONVERGED = 1e-11  # focal lengths, within which undistorting stops


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera with skew and a pinhole or fisheye lens, in OpenCV's conventions.

    Attributes
    ----------
    matrix
        (3, 3) intrinsics. The first pixel's center is at (0, 0).
    distortion
        (5,) Brown-Conrady k1, k2, p1, p2, k3, or a fisheye's (4,) k1, k2, k3, k4.
    rotation, translation
        (3, 3) and (3,): ``camera_point = rotation @ world_point + translation``, in millimeters.
        For a camera that films through a mirror, ``rotation`` mirrors too.
    size
        Image width and height, or None where the calibration file does not say.
    fisheye
        Whether the lens follows the equidistant model of ``cv2.fisheye``, in which the distance
        from the principal point is an odd polynomial of the angle from the axis.
    """

    name: str
    matrix: np.ndarray
    distortion: np.ndarray
    rotation: np.ndarray
    translation: np.ndarray
    size: tuple[int, int] | None = None
    fisheye: bool = False

    def __post_init__(self) -> None:
        if len(self.distortion) != (4 if self.fisheye else 5):
            raise ValueError(f"{len(self.distortion)} distortion terms with {self.fisheye=}")

    @classmethod
    def look_at(
        cls,
        position: ArrayLike,
        target: ArrayLike,
        up: ArrayLike = (0, 0, 1),
        size: tuple[int, int] = (512, 512),
        fov_deg: float = 30.0,
    ) -> Camera:
        """Make an upright camera without distortion, which faces ``target`` from ``position``.

        ``size`` is its width and height, and ``fov_deg`` the angle that its width spans.
        """
        forward = np.subtract(target, position, dtype=float)
        if forward.shape != (3,) or not 0 < np.linalg.norm(forward) < np.inf:
            raise InputError("`position` and `target` must be two different points (x, y, z).")
        if not 0 < fov_deg < 180 or min(size) < 1:
            raise InputError("`fov_deg` must lie between 0 and 180, and `size` be positive.")
        forward /= np.linalg.norm(forward)
        right = np.cross(forward, np.asarray(up, float))
        if np.linalg.norm(right) < 1e-6:  # Straight from above, any axis can be the picture's top.
            right = np.cross(forward, np.roll(np.eye(3)[np.abs(forward).argmax()], -1))
        right /= np.linalg.norm(right)
        rotation = np.array([right, np.cross(forward, right), forward])
        focal = size[0] / 2 / np.tan(np.radians(fov_deg) / 2)
        matrix = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
        return cls("novel", matrix, np.zeros(5), rotation, -rotation @ np.asarray(position), size)

    @property
    def position(self) -> np.ndarray:
        """(3,) The optical center in the world."""
        return -self.rotation.T @ self.translation

    @cached_property
    def mirrored(self) -> bool:
        """Whether its pictures are mirror images."""
        return bool(np.linalg.det(self.rotation) * self.matrix[0, 0] < 0)

    def with_x_reversed(self) -> Camera:
        """Return the same projection, with the camera's x axis and first focal length negated."""
        signs = np.array([-1.0, 1, 1])
        return replace(
            self,
            matrix=self.matrix * signs,
            distortion=self.distortion * (1 if self.fisheye else np.array([1, 1, 1, -1, 1])),
            rotation=self.rotation * signs[:, None],
            translation=self.translation * signs,
        )

    def flipped(self) -> Camera:
        """Return the camera whose pictures are this one's, flipped left to right."""
        assert self.size
        flip = np.array([[-1, 0, self.size[0] - 1], [0, 1, 0], [0, 0, 1]])
        return replace(self, matrix=flip @ self.matrix).with_x_reversed()

    def project(self, points: np.ndarray) -> np.ndarray:
        """Map world points (..., 3) to pixels (..., 2), NaN where the lens cannot image them."""
        return self.project_local(points @ self.rotation.T + self.translation)

    def project_local(self, points: np.ndarray) -> np.ndarray:
        """Like `project`, for points or directions in the camera's own frame."""
        seen = self._through_fisheye(points) if self.fisheye else self._through_pinhole(points)
        return seen @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Map pixels (..., 2) to unit world directions (..., 3), NaN where no ray lands there."""
        seen = (pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        local = self._out_of_fisheye(seen) if self.fisheye else self._out_of_pinhole(seen)
        return local / np.linalg.norm(local, axis=-1, keepdims=True) @ self.rotation

    def _through_pinhole(self, points: np.ndarray) -> np.ndarray:
        ideal = points[..., :2] / np.where(points[..., 2:] > 0, points[..., 2:], np.nan)
        inside = (ideal**2).sum(-1, keepdims=True) < self.limit
        return np.where(inside, self._distort(ideal), np.nan)

    def _out_of_pinhole(self, seen: np.ndarray) -> np.ndarray:
        k1, k2, _, _, k3 = self.distortion
        ideal = seen.copy()
        with np.errstate(all="ignore"):
            # Newton steps, with the radial part of the Jacobian inverted in closed form.
            for _ in range(12):
                r2 = (ideal**2).sum(-1, keepdims=True)
                gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
                slope = 2 * (k1 + r2 * (2 * k2 + 3 * r2 * k3))
                error = self._distort(ideal) - seen
                if not (np.abs(error) > _CONVERGED).any():
                    break
                along = (error * ideal).sum(-1, keepdims=True) * slope / (gain + slope * r2)
                ideal -= (error - along * ideal) / gain
            miss_px = np.abs(self._distort(ideal) - seen).max(-1) * self.matrix[0, 0]
            ideal[~((miss_px < _INVERTED_PX) & ((ideal**2).sum(-1) < self.limit))] = np.nan
        return np.concatenate([ideal, np.ones_like(ideal[..., :1])], axis=-1)

    def _distort(self, ideal: np.ndarray) -> np.ndarray:
        k1, k2, p1, p2, k3 = self.distortion
        x, y = ideal[..., 0], ideal[..., 1]
        r2 = x * x + y * y
        gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        return np.stack(
            [
                x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
                y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y),
            ],
            axis=-1,
        )

    def _through_fisheye(self, points: np.ndarray) -> np.ndarray:
        across = np.linalg.norm(points[..., :2], axis=-1, keepdims=True)
        angle = np.arctan2(across, points[..., 2:])
        inside = angle**2 < self.limit
        radius = np.where(inside, self._fisheye_radius(angle), np.nan)
        return points[..., :2] / np.where(across > 0, across, 1) * radius

    def _out_of_fisheye(self, seen: np.ndarray) -> np.ndarray:
        # The radius rises with the angle up to the fold, so a table inverts it.
        angles = np.linspace(0, np.sqrt(self.limit), 8192)
        radius = np.linalg.norm(seen, axis=-1, keepdims=True)
        angle = np.interp(radius, self._fisheye_radius(angles), angles, right=np.nan)
        across = seen / np.where(radius > 0, radius, 1) * np.sin(angle)
        return np.concatenate([across, np.cos(angle)], axis=-1)

    def _fisheye_radius(self, angle: np.ndarray) -> np.ndarray:
        return angle * polyval(angle**2, [1, *self.distortion])

    @cached_property
    def limit(self) -> float:
        """The squared radius, or a fisheye's squared angle, past which the lens images nothing."""
        radial = np.append(1, self.distortion if self.fisheye else self.distortion[[0, 1, 4]])
        roots = np.roots((radial * (2 * np.arange(len(radial)) + 1))[::-1])
        folds = [r.real for r in roots if r.imag == 0 and r.real > 0]
        return float(min([*folds, _WIDEST_ANGLE**2 if self.fisheye else np.inf]))

    def to_dict(self) -> dict[str, Any]:
        """Return the camera as plain JSON values."""
        arrays = {key: getattr(self, key).tolist() for key in _ARRAYS}
        size = self.size and list(self.size)
        return {"name": self.name, "size": size, "fisheye": self.fisheye, **arrays}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Camera:
        """Invert `to_dict`."""
        arrays = {key: np.array(values[key], float) for key in _ARRAYS}
        size = values["size"] and tuple(values["size"])
        return cls(values["name"], size=size, fisheye=values.get("fisheye", False), **arrays)


_ARRAYS = ("matrix", "distortion", "rotation", "translation")
