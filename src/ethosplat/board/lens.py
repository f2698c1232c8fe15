"""One camera on its own: its lens, and where the board stood before it."""

import cv2
import numpy as np

from ethosplat.board.bundle import Scene, adjust
from ethosplat.board.observations import in_view
from ethosplat.rig.camera import Camera
from ethosplat.sampling import every_nth

_FOCAL_LENGTHS = np.geomspace(0.25, 32, 15)  # In image widths, from a fisheye to a macro lens.
_TRIAL_VIEWS = 12  # on which each is tried


def fit_lens(
    name: str, size: tuple[int, int], corners: np.ndarray, points: np.ndarray, fisheye: bool
) -> Scene:
    """Fit a camera at the origin to its (F, N, 2) corners. Frames without a view get no motion."""
    rows = np.flatnonzero(in_view(corners))
    trial = corners[every_nth(rows, _TRIAL_VIEWS)]
    guesses = [
        _posed(_ideal(name, size, focal * max(size), fisheye), trial, points)
        for focal in _FOCAL_LENGTHS
    ]
    rough = min(guesses, key=lambda guess: np.nanmean(guess.errors(trial[None]).clip(max=20)))
    lens = adjust(rough, trial[None], scale_px=5, steps=30).cameras[0]
    # With the lens nearly right, a board's pose is seldom taken for its mirror image in depth.
    return adjust(_posed(lens, corners, points), corners[None], scale_px=1, steps=30)


def _ideal(name: str, size: tuple[int, int], focal: float, fisheye: bool) -> Camera:
    matrix = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
    return Camera(
        name, matrix, np.zeros(4 if fisheye else 5), np.eye(3), np.zeros(3), size, fisheye
    )


def _posed(camera: Camera, corners: np.ndarray, points: np.ndarray) -> Scene:
    """Find each view's pose, in a pinhole camera that is turned toward the board."""
    assert camera.size
    poses = np.tile(np.eye(4), (len(corners), 1, 1))
    rays = camera.rays(corners)
    # A rough lens may fold before it reaches a corner, which is then taken as undistorted.
    plain = _ideal("", camera.size, camera.matrix[0, 0], fisheye=False).rays(corners)
    rays = np.where(np.isnan(rays), plain, rays)
    for frame in np.flatnonzero(in_view(corners)):
        seen = np.isfinite(corners[frame, :, 0])
        x, y, z = rays[frame, seen].mean(0)
        across = max(np.hypot(x, y), 1e-12)
        toward = cv2.Rodrigues(np.array([y, -x, 0]) * np.arctan2(across, z) / across)[0]
        turned = rays[frame, seen] @ toward.T
        _, turn, shift = cv2.solvePnP(
            points[seen], turned[:, :2] / turned[:, 2:], np.eye(3), np.zeros(5)
        )
        poses[frame, :3] = toward.T @ np.column_stack([cv2.Rodrigues(turn)[0], shift.ravel()])
    return Scene([camera], poses, points)
