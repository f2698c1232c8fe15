"""Bundle adjustment: lenses, camera poses and board poses that explain the corners together.

It is Levenberg-Marquardt on a Cauchy loss, with the board poses eliminated from each step, so
its cost grows only linearly with the number of frames.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ethosplat.rig.camera import Camera

# How far a lens is expected to stray from the ideal one. Against a corner's error of one pixel
# these weigh little, and they settle only what the views leave open.
_PINHOLE_SPREAD = np.array([1.0, 0.3, 0.005, 0.005, 0.1])
_FISHEYE_SPREAD = np.array([0.3, 0.1, 0.03, 0.01])
_ASPECT_SPREAD = 0.01  # of the ratio of the focal lengths
_CENTER_SPREAD = 0.25  # of the image's sides


@dataclass(frozen=True, eq=False)
class Scene:
    """C cameras, (F, 4, 4) board-to-world ``poses``, and the board's (N, 3) ``points``."""

    cameras: list[Camera]
    poses: np.ndarray
    points: np.ndarray

    def world_points(self) -> np.ndarray:
        """Return (F, N, 3) where the corners were."""
        return transform_points(self.poses, self.points)

    def errors(self, corners: np.ndarray) -> np.ndarray:
        """Return (C, F, N) pixels between (C, F, N, 2) corners and their projections.

        It is NaN where no corner was found, and infinite where the lens cannot image one.
        """
        world = self.world_points()
        pixels = np.array([camera.project(world) for camera in self.cameras])
        errors = np.nan_to_num(np.linalg.norm(pixels - corners, axis=-1), nan=np.inf)
        return np.where(np.isnan(corners[..., 0]), np.nan, errors)


def transform_points(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply (..., 4, 4) rigid motions to (N, 3) points, giving (..., N, 3)."""
    return points @ poses[..., :3, :3].mT + poses[..., None, :3, 3]


def adjust(scene: Scene, corners: np.ndarray, scale_px: float, steps: int = 60) -> Scene:
    """Refine a scene on (C, F, N, 2) corners. Errors above ``scale_px`` count less and less."""
    system, damping = _NormalEquations(scene, corners, scale_px), 1e-4
    for _ in range(steps):
        trial = _updated(scene, *system.step(damping))
        after = _NormalEquations(trial, corners, scale_px)
        if after.cost < system.cost:
            settled = after.cost > system.cost * (1 - 1e-5)
            scene, system, damping = trial, after, max(damping / 10, 1e-10)
        else:
            settled, damping = damping > 1e3, damping * 10
        if settled:
            break
    return scene


class _NormalEquations:
    """The cost and its normal equations. A camera's P unknowns are its pose, then its lens."""

    def __init__(self, scene: Scene, corners: np.ndarray, scale_px: float) -> None:
        count, frames = corners.shape[:2]
        width = 10 + len(scene.cameras[0].distortion)
        self.cost = 0.0
        self._cameras = np.zeros((count, width, count, width))
        self._camera_gradient = np.zeros((count, width))
        self._boards, self._board_gradient = np.zeros((frames, 6, 6)), np.zeros((frames, 6))
        self._between = np.zeros((frames, count, width, 6))
        world = scene.world_points()
        for n, (camera, own) in enumerate(zip(scene.cameras, corners, strict=True)):
            rows = np.isfinite(own[..., 0]).any(-1)
            seen = np.isfinite(own[rows, :, 0])
            local = world[rows] @ camera.rotation.T + camera.translation
            pixels, by_point, by_lens = _project(camera, local)
            error = np.where(seen[..., None], pixels - own[rows], 0)
            squared = (error**2).sum(-1) / scale_px**2
            self.cost += scale_px**2 * np.log1p(squared).sum()

            by_world = by_point @ camera.rotation
            arm = world[rows] - scene.poses[rows, None, :3, 3]
            columns = [np.cross(local[..., None, :], by_point), by_point, by_lens]
            columns += [np.cross(arm[..., None, :], by_world), by_world, error[..., None]]
            weighted = np.concatenate(columns, -1) / np.sqrt(1 + squared)[..., None, None]
            weighted = np.where(seen[..., None, None], weighted, 0).reshape(
                len(seen), -1, width + 7
            )
            products = weighted.mT @ weighted
            self._cameras[n, :, n] = products[:, :width, :width].sum(0)
            self._camera_gradient[n] = products[:, :width, -1].sum(0)
            self._between[rows, n] = products[:, :width, width:-1]
            self._boards[rows] += products[:, width:-1, width:-1]
            self._board_gradient[rows] += products[:, width:-1, -1]

            residual, jacobian = _prior(camera)
            self.cost += residual @ residual
            self._cameras[n, 6:, n, 6:] += jacobian.T @ jacobian
            self._camera_gradient[n, 6:] += jacobian.T @ residual

    def step(self, damping: float) -> tuple[np.ndarray, np.ndarray]:
        """Return (C, P) and (F, 6) changes. The first camera's pose stays, and fixes the world."""
        count, width = self._camera_gradient.shape
        cameras = self._cameras.reshape(count * width, -1)[6:, 6:]
        between = self._between.reshape(len(self._boards), -1, 6)[:, 6:]
        inverses = np.linalg.inv(_damped(self._boards, damping))
        through = between @ inverses
        reduced = _damped(cameras, damping) - np.tensordot(through, between, ([0, 2], [0, 2]))
        gradient = self._camera_gradient.ravel()[6:] - np.einsum(
            "fpi,fi->p", through, self._board_gradient
        )
        change = -np.linalg.solve(reduced, gradient)
        boards = -np.einsum("fij,fj->fi", inverses, self._board_gradient + change @ between)
        return np.append(np.zeros(6), change).reshape(count, width), boards


def _damped(matrices: np.ndarray, damping: float) -> np.ndarray:
    return matrices + np.eye(matrices.shape[-1]) * (damping * matrices + 1e-9)


def _project(camera: Camera, local: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return pixels (..., 2), and their Jacobians by the point and by the lens's unknowns."""
    arguments = local.reshape(-1, 1, 3), np.zeros(3), np.zeros(3), camera.matrix, camera.distortion
    if camera.fisheye:
        pixels, jacobian = cv2.fisheye.projectPoints(*arguments)
        by_point, by_lens = jacobian[:, 11:14], jacobian[:, :8]
    else:
        pixels, jacobian = cv2.projectPoints(*arguments)
        by_point, by_lens = jacobian[:, 3:6], jacobian[:, 6:]
    shape = (*local.shape[:-1], 2)
    return pixels.reshape(shape), by_point.reshape(*shape, -1), by_lens.reshape(*shape, -1)


def _prior(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Return how far the lens strays from the ideal, in spreads, and its Jacobian."""
    assert camera.size
    (fx, _, cx), (_, fy, cy) = camera.matrix[:2]
    width, height = camera.size
    terms = _FISHEYE_SPREAD if camera.fisheye else _PINHOLE_SPREAD
    spread = np.array([_ASPECT_SPREAD, _CENTER_SPREAD * width, _CENTER_SPREAD * height, *terms])
    residual = np.array(
        [fy / fx - 1, cx - (width - 1) / 2, cy - (height - 1) / 2, *camera.distortion]
    )
    jacobian = np.eye(len(residual), len(residual) + 1, 1)
    jacobian[0, :2] = -fy / fx**2, 1 / fx
    return residual / spread, jacobian / spread[:, None]


def _updated(scene: Scene, camera_changes: np.ndarray, board_changes: np.ndarray) -> Scene:
    cameras = []
    for camera, change in zip(scene.cameras, camera_changes, strict=True):
        turn, matrix = Rotation.from_rotvec(change[:3]).as_matrix(), camera.matrix.copy()
        matrix[[0, 1, 0, 1], [0, 1, 2, 2]] += change[6:10]
        cameras.append(
            replace(
                camera,
                matrix=matrix,
                distortion=camera.distortion + change[10:],
                rotation=turn @ camera.rotation,
                translation=turn @ camera.translation + change[3:6],
            )
        )
    poses = scene.poses.copy()
    poses[:, :3, :3] = Rotation.from_rotvec(board_changes[:, :3]).as_matrix() @ poses[:, :3, :3]
    poses[:, :3, 3] += board_changes[:, 3:]
    return Scene(cameras, poses, scene.points)
