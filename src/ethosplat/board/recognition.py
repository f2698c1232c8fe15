"""Reading a board's description off its pictures, to catch one that was given wrongly."""

from collections.abc import Iterable

import cv2
import numpy as np

from ethosplat.board.description import DICTIONARIES, Board, markers_of
from ethosplat.board.detection import Detector
from ethosplat.errors import InputError

# The smaller dictionaries of a family are the first markers of its largest.
_FAMILIES = [name for name in DICTIONARIES if not name.endswith(("_50", "_100", "_250"))]
_MIN_MARKERS = 8  # in one picture, from which it surely shows a ChArUco board
_MAX_MISFIT = 0.3  # squares, beyond which no layout explains the markers
_MARKER_TOLERANCE = 0.25  # Blur and overexposure alone make a small marker look 10% narrower.

Picture = tuple[str, np.ndarray]


def check_description(board: Board, pictures: list[Picture]) -> None:
    """Refuse a description that the (camera name, gray image) pictures contradict."""
    if board.dictionary:
        _check_charuco(board, board.dictionary, pictures)
    else:
        _check_checkerboard(board, pictures)


def _check_checkerboard(board: Board, pictures: list[Picture]) -> None:
    share = np.mean([np.isfinite(Detector(board)(gray)).any() for _, gray in pictures])
    if share > 0.5:
        return
    # A ChArUco board passes for a checkerboard now and then.
    camera, dictionary, markers = _most_markers(pictures[::3], _FAMILIES)
    if len(markers) >= _MIN_MARKERS:
        raise InputError(
            f"{camera} shows a ChArUco board, not a plain checkerboard. Add --dictionary "
            f"{dictionary} and --marker-mm."
        )
    if share:
        return
    cameras: dict[tuple[int, ...], list[str]] = {}
    for camera, gray in pictures:
        found, _, meta = cv2.findChessboardCornersSBWithMeta(gray, (3, 3), cv2.CALIB_CB_LARGER)
        if found:
            cameras.setdefault(tuple(sorted(side + 1 for side in meta.shape)), []).append(camera)
    # This open search now and then stops short or takes in the paper's edge, so the views vote.
    size = max(cameras, key=lambda size: (len(cameras[size]), size), default=())
    if len(cameras.get(size, ())) > 1 and list(size) != sorted((board.columns, board.rows)):
        raise InputError(
            f"{cameras[size][0]} shows a checkerboard of {size[0]}x{size[1]} squares, not "
            f"{board.columns}x{board.rows}. Correct --squares, which counts squares and not "
            "inner corners, or keep the whole board in view."
        )


def _check_charuco(board: Board, dictionary: str, pictures: list[Picture]) -> None:
    camera, _, markers = _most_markers(pictures, [dictionary])
    if len(markers) < _MIN_MARKERS:
        camera, family, markers = _most_markers(pictures[::3], _FAMILIES)
        if len(markers) >= _MIN_MARKERS:
            raise InputError(
                f"{camera} shows markers of {family}, not of {dictionary}. Correct --dictionary."
            )
        return
    fits = {
        columns: min(_fit(markers, columns, first) for first in (0, 1)) for columns in range(3, 100)
    }
    columns = min(fits, key=lambda columns: fits[columns])
    misfit, share = fits[columns]
    if misfit > _MAX_MISFIT:
        return
    if fits[board.columns][0] > 2 * misfit + 0.1:
        raise InputError(
            f"{camera} shows a ChArUco board that is {columns} squares across, not "
            f"{board.columns}. Correct --squares: the first number counts along the row that "
            "holds markers 0, 1 and 2."
        )
    assert board.marker_mm
    stated = board.marker_mm / board.square_mm
    if abs(share / stated - 1) > _MARKER_TOLERANCE:
        raise InputError(
            f"{camera} shows markers about {share:.0%} as wide as the squares, but "
            f"{board.marker_mm:g} mm is {stated:.0%} of {board.square_mm:g} mm. Measure the "
            "print, and correct --marker-mm or --square-mm."
        )


def _most_markers(
    pictures: list[Picture], dictionaries: Iterable[str]
) -> tuple[str, str, dict[int, np.ndarray]]:
    """Return the camera, the dictionary and the markers of the richest reading."""
    readings = (
        (camera, dictionary, _markers(gray, dictionary))
        for dictionary in dictionaries
        for camera, gray in pictures
    )
    return max(readings, key=lambda reading: len(reading[2]))


def _markers(gray: np.ndarray, dictionary: str) -> dict[int, np.ndarray]:
    """Return each marker's (4, 2) corners by its number, in the polarity that shows more."""
    detector = cv2.aruco.ArucoDetector(markers_of(dictionary))
    found = (detector.detectMarkers(image)[:2] for image in (gray, ~gray))
    corners, numbers = max(found, key=lambda pair: len(pair[0]))
    return {int(numbers.flat[n]): quad.reshape(4, 2) for n, quad in enumerate(corners)}


def _fit(markers: dict[int, np.ndarray], columns: int, first: int) -> tuple[float, float]:
    """Lay the markers out on a board so wide, whose first marker is in column ``first``.

    Returns
    -------
    misfit, side
        How far the median marker lies from its place, and how wide it is, both in squares.
    """
    pairs, place = np.divmod(np.array(list(markers)), columns)  # Two rows hold `columns` markers.
    in_upper = (columns + 1 - first) // 2
    lower = place >= in_upper
    across = np.where(lower, 2 * (place - in_upper) + 1 - first, 2 * place + first)
    places = np.column_stack([across, 2 * pairs + lower]).astype(np.float32)
    quads = np.array(list(markers.values()))
    to_board, _ = cv2.findHomography(quads.mean(1), places, cv2.RANSAC, 0.5, maxIters=50)
    if to_board is None:
        return np.inf, np.nan
    flat = cv2.perspectiveTransform(quads, to_board)
    side = np.median(np.linalg.norm(flat - np.roll(flat, 1, axis=1), axis=-1))
    # Only the right layout also has its markers upright and square.
    upright = places[:, None] + side / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    return float(np.median(np.linalg.norm(flat - upright, axis=-1).mean(1))), float(side)
