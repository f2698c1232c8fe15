"""From observations of a board to a calibrated rig, or to the reason why they give none."""

from dataclasses import dataclass, replace
from itertools import combinations

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from ethosplat.board import checks
from ethosplat.board.bundle import Scene, adjust
from ethosplat.board.description import Board
from ethosplat.board.lens import fit_lens
from ethosplat.board.observations import Observations, distinct_views, in_view
from ethosplat.board.placement import MIN_SHARED, place
from ethosplat.errors import InputError

_OUTLIER = 4  # Times the camera's median error. Of Gaussian errors, 1 in 65,000 is larger.
_CONFLICT = 3  # Times a camera's median error alone, beyond which a view contradicts the rig.
_FINEST_PX = 0.05  # No detector is held to a smaller error than this.
_MAX_CONFLICTS = 0.25  # The share of a camera's shared views that may contradict the others.


@dataclass(frozen=True, eq=False)
class Calibration:
    """A calibrated rig, with the evidence for it.

    Attributes
    ----------
    scene
        In millimeters. The world is the board's frame, in the first view that the most cameras
        share.
    corners, kept
        (C, F, N, 2) every corner found, and (C, F, N) which of them were no outliers.
    """

    scene: Scene
    corners: np.ndarray
    kept: np.ndarray

    def errors(self) -> np.ndarray:
        """Return (C, F, N) reprojection errors in pixels, NaN for all but the kept corners."""
        return np.where(self.kept, self.scene.errors(self.corners), np.nan)

    def coverage(self) -> list[float]:
        """Return the share of each camera's image that lies within its corners' convex hull."""
        return [
            cv2.contourArea(cv2.convexHull(own[kept].astype(np.float32)))
            / np.prod(camera.size or 0)
            for camera, own, kept in zip(self.scene.cameras, self.corners, self.kept, strict=True)
        ]


def solve(
    observations: Observations, fisheye: bool = False, max_error_px: float = 2.0
) -> Calibration:
    """Calibrate each lens, join the cameras, and refine everything without the outliers.

    An `InputError` names the cameras whose views cannot give a calibration to trust.
    """
    board, corners = observations.board, observations.corners
    checks.enough_views(observations)
    lenses = [
        fit_lens(name, size, own, board.points, fisheye)
        for name, size, own in zip(observations.names, observations.sizes, corners, strict=True)
    ]
    alone = np.array([lens.errors(own[None])[0] for lens, own in zip(lenses, corners, strict=True)])
    checks.small_errors(observations.names, alone, max_error_px, fisheye)
    checks.tilted(observations.names, [lens.poses for lens in lenses], in_view(corners))

    limits = _CONFLICT * np.nanmedian(alone, (1, 2)).clip(min=_FINEST_PX)
    try:
        scene, corners, conflicts = _join(lenses, corners, board, limits.clip(min=max_error_px / 2))
        if _contradicted(corners, conflicts, board):
            raise InputError(_out_of_step(lenses, corners, board, limits))
    except InputError:
        if not board.dictionary:
            _refuse_mirror_images(observations, lenses, limits, fisheye)
        raise

    usable = ~conflicts[..., None] & np.isfinite(corners[..., 0])
    for _ in range(2):
        errors = np.where(usable, scene.errors(corners), np.nan)
        typical = np.nanmedian(errors, (1, 2)).clip(min=_FINEST_PX)
        kept = errors < _OUTLIER * typical[:, None, None]
        scene = adjust(scene, np.where(kept[..., None], corners, np.nan), _OUTLIER * typical.max())

    errors = np.where(usable, scene.errors(corners), np.nan)
    checks.small_errors(observations.names, errors, max_error_px, fisheye)
    checks.tilted(observations.names, [scene.poses] * len(lenses), kept.any(-1))
    scene = _seen_from(scene, int(kept.any(-1).sum(0).argmax()))
    checks.apart(scene.cameras)
    cameras, corners = list(scene.cameras), corners.copy()
    for n, camera in enumerate(scene.cameras):
        if camera.name in observations.mirrored:
            cameras[n] = camera.flipped()
            corners[n, ..., 0] = observations.sizes[n][0] - 1 - corners[n, ..., 0]
    return Calibration(Scene(cameras, scene.poses, scene.points), corners, kept)


def _join(
    lenses: list[Scene], corners: np.ndarray, board: Board, limits: np.ndarray
) -> tuple[Scene, np.ndarray, np.ndarray]:
    """Return the rig, its corners in one order, and (C, F) which views err beyond ``limits``."""
    scene, corners = place(lenses, corners, board)
    for scale_px in (10, 1):
        scene = adjust(scene, corners, scale_px * float(np.median(limits)), steps=25)
    beyond = (scene.errors(corners) > limits[:, None, None]).sum(-1)
    return scene, corners, beyond > np.isfinite(corners[..., 0]).sum(-1) / 2


def _contradicted(corners: np.ndarray, conflicts: np.ndarray, board: Board) -> bool:
    """Tell whether too many of some camera's shared views are at odds with the rig.

    A board at rest agrees whatever the delay between cameras, so it counts as one view.
    """
    shared = in_view(corners).sum(0) > 1
    return any(
        odd[distinct_views(own, board)].mean() > _MAX_CONFLICTS
        for own, odd in zip(corners[:, shared], conflicts[:, shared], strict=True)
    )


def _agree(lenses: list[Scene], corners: np.ndarray, board: Board, limits: np.ndarray) -> bool:
    """Tell whether two cameras' shared views show that they saw one board."""
    if in_view(corners).all(0).sum() < MIN_SHARED:
        return False
    try:
        return not _contradicted(*_join(lenses, corners, board, limits)[1:], board)
    except InputError:  # Their shared views are too alike to say anything.
        return False


def _refuse_mirror_images(
    observations: Observations, lenses: list[Scene], limits: np.ndarray, fisheye: bool
) -> None:
    """Name two cameras that agree only if one is flipped. A checkerboard cannot tell which."""
    board, names = observations.board, observations.names
    for n in range(1, len(names)):
        corners = observations.with_flipped(n).corners
        lens = fit_lens(names[n], observations.sizes[n], corners[n], board.points, fisheye)
        for pair in ([other, n] for other in range(n)):
            own, tried = [lenses[k] for k in pair], [lenses[pair[0]], lens]
            if _agree(tried, corners[pair], board, limits[pair]) and not _agree(
                own, observations.corners[pair], board, limits[pair]
            ):
                raise InputError(
                    f"{names[pair[0]]} and {names[n]} show mirror images of each other's board, "
                    "and a checkerboard cannot tell which is the true one. Hold some writing "
                    "before each camera, and give --mirrored NAME for exactly those that show it "
                    "reversed. The other choice would fit too, with the animal's sides swapped."
                ) from None


def _out_of_step(lenses: list[Scene], corners: np.ndarray, board: Board, limits: np.ndarray) -> str:
    """Name the cameras at fault. One spoils the fit for all, so they are tried in pairs."""
    names = np.array([lens.cameras[0].name for lens in lenses])
    agree = np.eye(len(names), dtype=bool)
    for pair in map(list, combinations(range(len(names)), 2)):
        agree[*pair] = _agree([lenses[n] for n in pair], corners[pair], board, limits[pair])
    groups = connected_components(agree, directed=False)[1]
    most = groups == np.bincount(groups).argmax()
    finding = f"{', '.join(names)} disagree about where the board is"
    if 1 < most.sum() < len(names):
        odd, rest = ", ".join(names[~most]), ", ".join(names[most])
        finding = f"The board as seen by {odd} is not where {rest} have it"
    return (
        f"{finding}, though each camera fits it alone. The pictures are not synchronized, or a "
        "camera moved. Make each frame the same instant in every camera, or film again, holding "
        "the board still in each pose."
    )


def _seen_from(scene: Scene, frame: int) -> Scene:
    """Move the world to the board's own frame at one instant."""
    origin = scene.poses[frame]
    cameras = [
        replace(
            camera,
            rotation=camera.rotation @ origin[:3, :3],
            translation=camera.rotation @ origin[:3, 3] + camera.translation,
        )
        for camera in scene.cameras
    ]
    return Scene(cameras, np.linalg.inv(origin) @ scene.poses, scene.points)
