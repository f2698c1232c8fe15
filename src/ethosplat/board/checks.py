"""Refusing views from which a calibration would fit well and still be wrong, or not fit."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from ethosplat.board.observations import MIN_VIEWS, Observations, distinct_views, in_view
from ethosplat.errors import InputError
from ethosplat.rig.camera import Camera

MIN_TILT_DEG = 10  # between a camera's views, which tells its focal length from its distance
_SAME_PLACE = 0.01  # of the rig's extent, within which two cameras are one


def enough_views(observations: Observations) -> None:
    """Refuse cameras that saw the board in too few different places."""
    board, searched = observations.board, len(observations.frames)
    seen = in_view(observations.corners)
    if not seen.any():
        raise InputError(
            f"None of {', '.join(observations.names)} shows a board with {board} in the {searched} "
            "frames searched. Check that description, and that the board is sharp and large in "
            "the image."
        )
    counts = [len(distinct_views(own, board)) for own in observations.corners]
    _refuse(
        f"{name} shows the board in {found.sum()} of the {searched} frames searched. It needs "
        f"{MIN_VIEWS} different views and has {count}. Check --squares, raise --frames if the "
        "video has more, or film the board again, moving it around in front of that camera."
        for name, found, count in zip(observations.names, seen, counts, strict=True)
        if count < MIN_VIEWS
    )


def small_errors(names: list[str], errors: np.ndarray, limit_px: float, fisheye: bool) -> None:
    """Refuse cameras of which a quarter of the (C, F, N) errors are above the limit."""
    upper = np.nanquantile(errors.clip(max=1e4), 0.75, axis=(1, 2))
    _refuse(
        f"{name} has a large reprojection error: a quarter of its corners miss by {error:.2g} px "
        f"or more, and the limit is {limit_px:g}. Check that the board is flat and sharp, and that "
        f"focus and zoom stay fixed. Try {'without' if fisheye else 'with'} --fisheye, or raise "
        "--max-error to accept it."
        for name, error in zip(names, upper, strict=True)
        if not error <= limit_px
    )


def tilted(names: list[str], poses: Sequence[np.ndarray], seen: np.ndarray) -> None:
    """Refuse cameras whose (F, 4, 4) board poses, where (C, F) ``seen``, all face one way."""
    tilts = [_tilt_deg(own[rows, :3, 2]) for own, rows in zip(poses, seen, strict=True)]
    _refuse(
        f"The board hardly tilts in the views of {name} (by {tilt:.0f} degrees, and {MIN_TILT_DEG} "
        "are needed), so its focal length cannot be told from its distance. Film it again, "
        "tilting it by about 30 degrees in several directions."
        for name, tilt in zip(names, tilts, strict=True)
        if tilt < MIN_TILT_DEG
    )


def apart(cameras: list[Camera]) -> None:
    """Refuse two cameras in one place. The world's origin must be on the board."""
    pairs = list(combinations(cameras, 2))
    gaps = [float(np.linalg.norm(a.position - b.position)) for a, b in pairs]
    extent = max(*gaps, *(float(np.linalg.norm(camera.position)) for camera in cameras))
    _refuse(
        f"{a.name} and {b.name} come out in the same place ({gap:.1f} mm apart). Check whether "
        "one's pictures are copies of the other's, and replace them or leave that camera out."
        for (a, b), gap in zip(pairs, gaps, strict=True)
        if gap <= _SAME_PLACE * extent
    )


def _tilt_deg(normals: np.ndarray) -> float:
    """Return the widest angle between (F, 3) normals, less the one that stands out most."""
    cosines = normals @ normals.T
    rest = np.argsort(cosines.sum(0))[1:]
    return float(np.degrees(np.arccos(cosines[np.ix_(rest, rest)].min(initial=1))))


def _refuse(problems: Iterable[str]) -> None:
    if text := "\n".join(problems):
        raise InputError(text)
