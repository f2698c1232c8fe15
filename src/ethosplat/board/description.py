"""What is printed on a calibration board."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ethosplat.errors import InputError

DICTIONARIES = {n.upper(): getattr(cv2.aruco, n) for n in dir(cv2.aruco) if n.startswith("DICT_")}


@dataclass(frozen=True)
class Board:
    """A ChArUco board, or without ``marker_mm`` and ``dictionary`` a plain checkerboard.

    Attributes
    ----------
    columns, rows
        How many squares it has across and down. Its inner corners are one fewer each way.
    dictionary
        OpenCV's name for the markers' family, such as ``DICT_4X4_50``.
    """

    columns: int
    rows: int
    square_mm: float
    marker_mm: float | None = None
    dictionary: str | None = None

    @classmethod
    def parse(
        cls, squares: str, square_mm: float, marker_mm: float | None, dictionary: str | None
    ) -> Board:
        """Check a description as it is typed on the command line."""
        match = re.fullmatch(r"\s*(\d\d?)\s*[xX,\u00d7]\s*(\d\d?)\s*", squares)
        if not match or min(map(int, match.groups())) < 4:
            raise InputError(
                f"--squares is `{squares}`. Give the squares across and down, as in 8x11, from "
                "4 to 99 each way."
            )
        columns, rows = map(int, match.groups())
        if not 0 < square_mm < np.inf:
            raise InputError(f"--square-mm is {square_mm:g}. Give a square's side as printed.")
        if marker_mm is None and dictionary is None:
            return cls(columns, rows, square_mm)
        if marker_mm is None or dictionary is None:
            raise InputError(
                "A ChArUco board needs both --marker-mm and --dictionary. Give both, or neither "
                "for a plain checkerboard."
            )
        if not 0 < marker_mm < square_mm:
            raise InputError(
                f"A marker of {marker_mm:g} mm does not fit inside a square of {square_mm:g} mm. "
                "Correct --marker-mm or --square-mm."
            )
        name = "DICT_" + dictionary.upper().removeprefix("DICT_")
        if name not in DICTIONARIES:
            raise InputError(
                f"--dictionary is `{dictionary}`. Give one of {', '.join(DICTIONARIES)}."
            )
        if (held := len(markers_of(name).bytesList)) < columns * rows // 2:
            raise InputError(
                f"{name} holds {held} markers, but a board of {columns}x{rows} squares has "
                f"{columns * rows // 2}. Correct --dictionary or --squares."
            )
        return cls(columns, rows, square_mm, marker_mm, name)

    def __str__(self) -> str:
        words = f"--squares {self.columns}x{self.rows} --square-mm {self.square_mm:g}"
        if self.dictionary:
            words += f" --marker-mm {self.marker_mm:g} --dictionary {self.dictionary}"
        return words

    @cached_property
    def grid(self) -> np.ndarray:
        """(rows - 1, columns - 1) the number of each inner corner, as OpenCV counts them."""
        return np.arange((self.rows - 1) * (self.columns - 1)).reshape(self.rows - 1, -1)

    @cached_property
    def points(self) -> np.ndarray:
        """(N, 3) the inner corners in mm from the center: x right, y up and z out of the print."""
        down, across = np.divmod(self.grid.ravel(), self.columns - 1)
        points = np.column_stack([across, -down, np.zeros(self.grid.size)]) * self.square_mm
        return points - points.mean(0)

    @cached_property
    def turns(self) -> np.ndarray:
        """(T, N) the corner orders that one view cannot tell apart, starting with no turn."""
        quarters = [0] if self.dictionary else range(0, 4, 1 if self.columns == self.rows else 2)
        return np.array([np.rot90(self.grid, quarter).ravel() for quarter in quarters])

    def layouts(self) -> list[cv2.aruco.CharucoBoard]:
        """Return the ways that OpenCV has drawn this ChArUco board.

        Before version 4.6, one with an even number of rows began with a marker.
        """
        assert self.dictionary and self.marker_mm
        layouts = []
        for legacy in (False, True)[: 2 - self.rows % 2]:
            shape, markers = (self.columns, self.rows), markers_of(self.dictionary)
            layouts.append(cv2.aruco.CharucoBoard(shape, self.square_mm, self.marker_mm, markers))
            layouts[-1].setLegacyPattern(legacy)
        return layouts


def markers_of(dictionary: str) -> cv2.aruco.Dictionary:
    """Return one of `DICTIONARIES`."""
    return cv2.aruco.getPredefinedDictionary(DICTIONARIES[dictionary])
