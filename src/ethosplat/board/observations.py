"""Searching a sample of every camera's frames for the board."""

from dataclasses import dataclass, replace

import numpy as np

from ethosplat.board.description import Board
from ethosplat.board.detection import Detector
from ethosplat.board.recognition import Picture, check_description
from ethosplat.board.sources import Flipped, Source, flipped
from ethosplat.progress import Progress

MIN_VIEWS = 5  # distinct ones, that a lens is fitted on
_PASSES = 4  # Each searches between the frames of those before it.
_PLENTY = 30  # Different views that a camera shares with others, after which the search stops.
_MOVED = 0.25  # Squares by which the board must move to count as a different view.


@dataclass(frozen=True, eq=False)
class Observations:
    """Where C cameras saw a board's N corners in F frames.

    Attributes
    ----------
    names, sizes
        Each camera's name, and its image's width and height.
    frames
        (F,) the numbers of the frames that were searched.
    corners
        (C, F, N, 2) pixels, NaN where a corner was not found.
    mirrored
        The cameras that film through a mirror. Their corners are those of flipped pictures.
    """

    board: Board
    names: list[str]
    sizes: list[tuple[int, int]]
    frames: np.ndarray
    corners: np.ndarray
    mirrored: frozenset[str] = frozenset()

    def with_flipped(self, camera: int) -> "Observations":
        """Return what a camera would have found of a checkerboard in flipped pictures."""
        corners = self.corners.copy()
        corners[camera] = corners[camera][:, self.board.grid[::-1].ravel()]
        corners[camera, ..., 0] = self.sizes[camera][0] - 1 - corners[camera, ..., 0]
        return replace(self, corners=corners, mirrored=self.mirrored ^ {self.names[camera]})


def search(sources: dict[str, Source], board: Board, count: int) -> Observations:
    """Search ``count`` evenly spaced frames, and up to 8 times as many if views stay scarce.

    A camera that shows too little of a ChArUco board is tried as a mirror image too.
    """
    sources, total = dict(sources), len(next(iter(sources.values())))
    detectors = [Detector(board) for _ in sources]
    frames, corners = np.empty(0, int), np.empty((len(sources), 0, board.grid.size, 2))
    for doubling in range(_PASSES):
        wanted = min(count * 2**doubling, total)
        new = np.setdiff1d(np.arange(wanted) * total // wanted, frames)
        progress = Progress("Searching for the board", len(sources) * len(new), every_s=5)
        pairs = zip(sources.values(), detectors, strict=True)
        found = [_detect(source, detector, new, board, progress) for source, detector in pairs]
        frames, corners = np.append(frames, new), np.concatenate([corners, found], axis=1)
        for n, (name, source) in enumerate(sources.items()):
            if board.dictionary and len(new) and (seen := in_view(corners[n]).sum()) < MIN_VIEWS:
                progress = Progress(f"Searching {name} for a mirror image", len(frames), every_s=5)
                detector = Detector(board)
                views = _detect(flipped(source), detector, frames, board, progress)
                if in_view(views).sum() > seen:
                    sources[name], detectors[n], corners[n] = flipped(source), detector, views
        if doubling == 0:
            check_description(board, _clearest_pictures(board, sources, frames, corners))
        shared = in_view(corners).sum(0) > 1
        if all(len(distinct_views(own[shared], board)) >= _PLENTY for own in corners):
            break
    order, sizes = np.argsort(frames), [source.size for source in sources.values()]
    mirrored = frozenset(name for name, source in sources.items() if isinstance(source, Flipped))
    return Observations(board, list(sources), sizes, frames[order], corners[:, order], mirrored)


def _detect(
    source: Source, detector: Detector, frames: np.ndarray, board: Board, progress: Progress
) -> np.ndarray:
    """Return one camera's (F, N, 2) corners in (F,) frames of any order."""
    views = np.full((len(frames), board.grid.size, 2), np.nan)
    for frame, gray in source.read(np.sort(frames).tolist()):
        views[frames == frame] = detector(gray)
        progress.advance()
    return views


def in_view(corners: np.ndarray) -> np.ndarray:
    """Reduce corners (..., N, 2) to (...) whether the board was found."""
    return np.isfinite(corners[..., 0]).any(-1)


def distinct_views(corners: np.ndarray, board: Board) -> list[int]:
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


def _clearest_pictures(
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
