"""Finding a board's corners in one image."""

import cv2
import numpy as np

from ethosplat.board.description import Board

_MIN_CORNERS = 8  # of a view that gives a pose


class Detector:
    """Finds the corners in one camera's images.

    A ChArUco board is sought in both polarities and both layouts, until a good view has shown
    which of them was printed.
    """

    def __init__(self, board: Board) -> None:
        self._board = board
        layouts = board.layouts() if board.dictionary else []
        self._prints = [
            (inverted, cv2.aruco.CharucoDetector(layout))
            for inverted in (False, True)
            for layout in layouts
        ]

    def __call__(self, gray: np.ndarray) -> np.ndarray:
        """Return (N, 2) pixels in the order of `Board.points`, NaN for corners not found."""
        if not self._board.dictionary:
            return _checkerboard(gray, self._board)
        views = [self._charuco(gray, *printed) for printed in self._prints]
        counts = [np.isfinite(view[:, 0]).sum() for view in views]
        best = int(np.argmax(counts))
        if counts[best] > self._board.grid.size / 2:
            self._prints = [self._prints[best]]
        return views[best]

    def _charuco(
        self, gray: np.ndarray, inverted: bool, detector: cv2.aruco.CharucoDetector
    ) -> np.ndarray:
        corners = np.full((self._board.grid.size, 2), np.nan)
        pixels, numbers, _, _ = detector.detectBoard(~gray if inverted else gray)
        found = np.array([] if numbers is None else numbers, int).ravel()
        if _usable(self._board.points[found]):
            corners[found] = pixels.reshape(-1, 2)
        return corners


def _usable(points: np.ndarray) -> bool:
    """Tell whether these (n, 3) corners of a board are enough, and spread enough, for a pose."""
    if len(points) < _MIN_CORNERS:
        return False
    return all((np.unique(axis, return_counts=True)[1] > 1).sum() > 1 for axis in points.T[:2])


def _checkerboard(gray: np.ndarray, board: Board) -> np.ndarray:
    found, pixels = cv2.findChessboardCornersSB(gray, (board.columns - 1, board.rows - 1))
    if found:
        grid = pixels.reshape(*board.grid.shape, 2).astype(float)
        # OpenCV also finds a part of a larger board, and another part in each view.
        if not any(_goes_on(gray, np.rot90(grid, side)) for side in range(4)):
            # The print is seen from its front, which leaves only turns of the order open.
            facing = np.linalg.det([grid[0, -1] - grid[0, 0], grid[-1, 0] - grid[0, 0]]) > 0
            return (grid if facing else grid[::-1]).reshape(-1, 2)
    return np.full((board.grid.size, 2), np.nan)


def _goes_on(gray: np.ndarray, grid: np.ndarray) -> bool:
    """Tell whether a second row of squares lies outside the first row of corners."""
    first, second = (grid[:2, 1:] + grid[:2, :-1]) / 2
    x, y = np.array([first + out * (first - second) for out in (0.5, 1.5)], "f4").transpose(2, 0, 1)
    shades = cv2.remap(gray, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_CONSTANT)
    edge, beyond = np.diff(shades.astype(float))
    return bool(np.mean(-edge * beyond > edge**2 / 2) > 0.5)
