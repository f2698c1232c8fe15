"""A calibrated camera."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera with skew and Brown-Conrady distortion, in OpenCV's conventions.

    Attributes
    ----------
    matrix
        (3, 3) intrinsics. The first pixel's center is at (0, 0).
    distortion
        (5,) k1, k2, p1, p2, k3.
    rotation, translation
        (3, 3) and (3,): ``camera_point = rotation @ world_point + translation``, in millimeters.
    size
        Image width and height, or None where the calibration file does not say.
    """

    name: str
    matrix: np.ndarray
    distortion: np.ndarray
    rotation: np.ndarray
    translation: np.ndarray
    size: tuple[int, int] | None = None

    @property
    def position(self) -> np.ndarray:
        """(3,) The optical center in the world."""
        return -self.rotation.T @ self.translation

    def project(self, points: np.ndarray) -> np.ndarray:
        """Map world points (..., 3) to pixels (..., 2), NaN where the lens cannot image them."""
        return self.project_local(points @ self.rotation.T + self.translation)

    def project_local(self, points: np.ndarray) -> np.ndarray:
        """Like `project`, for points or directions in the camera's own frame."""
        depth = np.where(points[..., 2:] > 0, points[..., 2:], np.nan)
        ideal = points[..., :2] / depth
        pixels = self._distort(ideal) @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        return np.where((ideal**2).sum(-1, keepdims=True) < self._fold, pixels, np.nan)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Map pixels (..., 2) to unit world directions (..., 3), NaN where no ray lands there."""
        seen = (pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        k1, k2, _, _, k3 = self.distortion
        ideal = seen.copy()
        with np.errstate(all="ignore"):
            # Newton steps, with the radial part of the Jacobian inverted in closed form.
            for _ in range(12):
                r2 = (ideal**2).sum(-1, keepdims=True)
                gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
                slope = 2 * (k1 + r2 * (2 * k2 + 3 * r2 * k3))
                error = self._distort(ideal) - seen
                along = (error * ideal).sum(-1, keepdims=True) * slope / (gain + slope * r2)
                ideal -= (error - along * ideal) / gain
            miss_px = np.abs(self._distort(ideal) - seen).max(-1) * self.matrix[0, 0]
            ideal[~((miss_px < 0.01) & ((ideal**2).sum(-1) < self._fold))] = np.nan
        local = np.concatenate([ideal, np.ones_like(ideal[..., :1])], axis=-1)
        return local / np.linalg.norm(local, axis=-1, keepdims=True) @ self.rotation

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

    @cached_property
    def _fold(self) -> float:
        """The squared radius past which the polynomial folds back into the image."""
        k1, k2, _, _, k3 = self.distortion
        roots = np.roots([7 * k3, 5 * k2, 3 * k1, 1])
        return min((r.real for r in roots if r.imag == 0 and r.real > 0), default=np.inf)

    def to_dict(self) -> dict[str, Any]:
        """Return the camera as plain JSON values."""
        arrays = {key: getattr(self, key).tolist() for key in _ARRAYS}
        return {"name": self.name, "size": self.size and list(self.size), **arrays}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Camera:
        """Invert `to_dict`."""
        arrays = {key: np.array(values[key], float) for key in _ARRAYS}
        return cls(values["name"], size=values["size"] and tuple(values["size"]), **arrays)


_ARRAYS = ("matrix", "distortion", "rotation", "translation")
