"""Searching a sample of every camera's frames for the board."""

from dataclasses import dataclass

import numpy as np

from ethosplat.board.description import Board
from ethosplat.board.detection import Detector
from ethosplat.board.recognition import Picture, check_description
from ethosplat.board.sources import Source
from ethosplat.progress import Progress

_PASSES = 4  # Each searches between the frames of those before it.
_PLENTY = 30  # Different views that a camera shares with others, after which the search stops.
_MOVED = 0.25  # Squares by which the board must move to count as a different view.


@dataclass(frozen=True, eq=False)
class Sightings:
    """Where C cameras saw a board's N corners in F frames.

    Attributes
    ----------
    names, sizes
        Each camera's name, and its image's width and height.
    frames
        (F,) the numbers of the frames that were searched.
    corners
        (C, F, N, 2) pixels, NaN where a corner was not found.
    """

    board: Board
    names: list[str]
    sizes: list[tuple[int, int]]
    frames: np.ndarray
    corners: np.ndarray


def search(sources: dict[str, Source], board: Board, count: int) -> Sightings:
    """Search ``count`` evenly spaced frames, and up to 8 times as many if views stay scarce."""
    total = len(next(iter(sources.values())))
    detectors = [Detector(board) for _ in sources]
    frames, corners = np.empty(0, int), np.empty((len(sources), 0, board.grid.size, 2))
    for doubling in range(_PASSES):
        wanted = min(count * 2**doubling, total)
        new = np.setdiff1d(np.arange(wanted) * total // wanted, frames)
        found = np.full((len(sources), len(new), board.grid.size, 2), np.nan)
        progress = Progress("Searching for the board", len(sources) * len(new), every_s=5)
        for views, source, detector in zip(found, sources.values(), detectors, strict=True):
            for frame, gray in source.read(new.tolist()):
                views[np.searchsorted(new, frame)] = detector(gray)
                progress.advance()
        frames, corners = np.append(frames, new), np.concatenate([corners, found], axis=1)
        if doubling == 0:
            check_description(board, _telling_pictures(board, sources, frames, corners))
        shared = in_view(corners).sum(0) > 1
        if all(len(different(own[shared], board)) >= _PLENTY for own in corners):
            break
    order, sizes = np.argsort(frames), [source.size for source in sources.values()]
    return Sightings(board, list(sources), sizes, frames[order], corners[:, order])


def in_view(corners: np.ndarray) -> np.ndarray:
    """Reduce corners (..., N, 2) to (...) whether the board was found."""
    return np.isfinite(corners[..., 0]).any(-1)


def different(corners: np.ndarray, board: Board) -> list[int]:
    """Return which of one camera's (F, N, 2) views show the board somewhere new."""
    kept: list[int] = []
    for frame in np.flatnonzero(in_view(corners)):
        view = corners[frame]
        seen = np.isfinite(view[:, 0])
        square_px = board.square_mm * np.sqrt(
            view[seen].var(0).sum() / board.points[seen].var(0).sum()
        )
        shifts = np.linalg.norm(corners[kept][:, None] - view[board.turns], axis=-1)
        if not (np.fmax.reduce(shifts, axis=-1) < _MOVED * square_px).any():
            kept.append(int(frame))
    return kept


def _telling_pictures(
    board: Board, sources: dict[str, Source], frames: np.ndarray, corners: np.ndarray
) -> list[Picture]:
    """Return a view of most of a ChArUco board, or else a few frames of every camera."""
    found = np.isfinite(corners[..., 0]).mean(-1)
    if board.dictionary and found.max() > 0.5:
        camera, frame = np.unravel_index(found.argmax(), found.shape)
        chosen = {list(sources)[camera]: [int(frames[frame])]}
    else:
        spread = np.unique(frames[np.arange(1, 5) * len(frames) // 5]).tolist()
        chosen = {
            name: sorted({*spread, int(frames[own.argmax()])})
            for name, own in zip(sources, found, strict=True)
        }
    return [(name, gray) for name in chosen for _, gray in sources[name].read(chosen[name])]
