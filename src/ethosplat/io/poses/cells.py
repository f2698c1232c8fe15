"""The cells of a keypoint table, as frame numbers and coordinates."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from ethosplat.errors import InputError
from ethosplat.io.table import Header


def read_columns(
    path: Path, header: Header, lines: list[str], columns: Collection[int], rows: int | None
) -> pd.DataFrame:
    """Read some columns of a file's first ``rows``, or of all. It begins with ``lines``."""
    commas = header.separator != "," and any("," in line for line in lines[header.line :])
    return pd.read_csv(
        path,
        sep=header.separator,
        decimal="," if commas else ".",
        header=None,
        names=range(len(header.names)),
        usecols=sorted(columns),
        skiprows=header.line,
        nrows=rows,
        skipinitialspace=True,
        low_memory=False,
    ).dropna(how="all")


def frame_numbers(path: Path, cells: pd.Index | pd.Series | list[str]) -> np.ndarray:
    """Return (N,) whole numbers from 0."""
    texts = pd.Series(list(cells), dtype=object).map(str)
    frames = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    if (bad := ~((frames >= 0) & (frames < 1e12) & (frames == frames.round()))).any():
        raise InputError(
            f"{path} has a row for {list(cells)[bad.argmax()]!r:.80}, which is no frame number. "
            "Give the predictions for a video, with one row for each frame and no others."
        )
    return frames.astype(np.int64)


def as_numbers(path: Path, table: pd.DataFrame, frames: np.ndarray) -> pd.DataFrame:
    """Return the table of these (N,) frames as numbers, with NaN for its empty cells."""
    numbers = table.apply(pd.to_numeric, errors="coerce")
    if (bad := numbers.isna() & table.notna()).any(axis=None):
        row, column = np.argwhere(bad.to_numpy())[0]
        raise InputError(
            f"{path} has {table.iat[row, column]!r} in frame {frames[row]}. Write plain "
            "numbers, all with one decimal mark, and leave missing ones empty."
        )
    return numbers
