"""A first estimate of the rig, from the board poses that its cameras found on their own."""

from dataclasses import replace

import numpy as np

from ethosplat.board.bundle import Scene, transform_points
from ethosplat.board.description import Board
from ethosplat.board.observations import distinct_views, in_view
from ethosplat.errors import InputError
from ethosplat.sampling import every_nth

MIN_SHARED = 3  # distinct views that join a camera to the others
_PROPOSALS = 40  # views that each propose a camera's pose


def place(lenses: list[Scene], corners: np.ndarray, board: Board) -> tuple[Scene, np.ndarray]:
    """Join single cameras into one scene, each next one by the most views that it shares.

    Returns
    -------
    scene, corners
        The (C, F, N, 2) corners are reordered where a checkerboard was counted from another end.
    """
    corners, seen = corners.copy(), in_view(corners)
    cameras = [lens.cameras[0] for lens in lenses]
    turns = _turn_motions(board)
    first = int((seen @ (seen.sum(0) - 1)).argmax())
    offers = {first: lenses[first].poses}  # Where in the world each placed camera has the board.
    poses, known = offers[first].copy(), seen[first].copy()
    while waiting := [n for n in range(len(cameras)) if n not in offers]:
        shared = {
            n: np.flatnonzero(known)[distinct_views(corners[n, known], board)] for n in waiting
        }
        n = max(shared, key=lambda n: len(shared[n]))
        if len(shared[n]) < MIN_SHARED:
            apart, joined = (", ".join(cameras[k].name for k in ks) for ks in (waiting, offers))
            raise InputError(
                f"The board was seen by {apart} and at the same time by any of {joined} in "
                f"{len(shared[n])} different views, and {MIN_SHARED} are needed to join them. Film "
                "it again, holding it where cameras on both sides see it at once."
            )
        turned = lenses[n].poses[:, None] @ turns
        to_camera = _consensus(turned[shared[n]], poses[shared[n]], board, cameras[n].name)
        cameras[n] = replace(cameras[n], rotation=to_camera[:3, :3], translation=to_camera[:3, 3])
        turn = np.where(known, _gaps(turned, to_camera @ poses, board).argmin(-1), 0)
        frames = np.arange(len(poses))
        corners[n] = corners[n, frames[:, None], board.turns[turn]]
        offers[n] = np.linalg.inv(to_camera) @ turned[frames, turn]
        poses[seen[n] & ~known] = offers[n][seen[n] & ~known]
        known |= seen[n]

    # Each frame starts from the offer that suits all of its cameras best.
    costs = [
        np.nansum(
            np.log1p(Scene(cameras, offer, board.points).errors(corners).clip(max=1e3)), (0, 2)
        )
        for offer in offers.values()
    ]
    best = np.where(seen[list(offers)], costs, np.inf).argmin(0)
    poses = np.array(list(offers.values()))[best, np.arange(len(best))]
    return Scene(cameras, poses, board.points), corners


def _consensus(turned: np.ndarray, poses: np.ndarray, board: Board, name: str) -> np.ndarray:
    """Return the (4, 4) world-to-camera motion that most of the shared views agree on.

    ``turned`` is (S, T, 4, 4), each view's board-to-camera pose for every order of its corners.
    ``poses`` is (S, 4, 4), board to world.
    """
    proposals = every_nth(turned @ np.linalg.inv(poses)[:, None], _PROPOSALS)
    gaps = _gaps(turned, proposals[:, :, None] @ poses, board).min(-1)
    scores = np.log1p(gaps).mean(-1)
    view, turn = np.unravel_index(scores.argmin(), scores.shape)
    best, *others = np.sort(np.quantile(gaps[view], 0.75, axis=-1))
    if others and others[0] < min(2 * best + 0.1, 1):
        raise InputError(
            f"The views that {name} shares with the others fit the checkerboard either way round. "
            "Film it again, moving and tilting it more while they all see it, or use a ChArUco "
            "board."
        )
    return proposals[view, turn]


def _gaps(turned: np.ndarray, expected: np.ndarray, board: Board) -> np.ndarray:
    """Return (..., S, T) squares between (S, T, 4, 4) poses and (..., S, 4, 4) expected ones."""
    ends = board.points[board.grid[[0, 0, -1, -1], [0, -1, 0, -1]]]
    apart = transform_points(turned - expected[..., None, :, :], ends)
    return np.linalg.norm(apart, axis=-1).mean(-1) / board.square_mm


def _turn_motions(board: Board) -> np.ndarray:
    """Return (T, 4, 4) rotations that carry the board's points into each of `Board.turns`."""
    flat = board.points[:, :2]
    motions = np.tile(np.eye(4), (len(board.turns), 1, 1))
    motions[:, :2, :2] = (np.linalg.pinv(flat) @ flat[board.turns]).mT.round()
    return motions
