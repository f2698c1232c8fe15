"""The files in which cameras log the time of each frame."""

import re
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.table import read_table, read_text

_COLUMNS = ("timestamp", "timestamps", "time", "time_s")


def read_timestamps(path: Path, frames: int, fps: float) -> np.ndarray:
    """Return a video's (frames,) times in seconds.

    The file may count seconds or any thousandth of them, which the rough ``fps`` tells apart.
    """
    values = _from_array(path) if path.suffix.lower() == ".npy" else _from_table(path)
    if len(values) != frames:
        raise InputError(
            f"{path} has {len(values)} timestamps, but its video has {frames} frames. Give one "
            "for each frame that was saved."
        )
    if not (rising := np.diff(values) > 0).all() or not np.isfinite(values).all():
        raise InputError(
            f"{path}: timestamp {int(rising.argmin()) + 2 if len(rising) else 1} is not later "
            "than the one before. Export them again, unrounded."
        )
    if frames < 2:
        return values
    return values / 1000.0 ** round(np.log10(np.median(np.diff(values)) * fps) / 3)


def _from_array(path: Path) -> np.ndarray:
    try:
        values = np.load(path).astype(float)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read as numbers ({error}). Save it again.") from None
    if values.ndim == 2 and min(values.shape) <= 2:  # Frame numbers, and then their times.
        values = values[-1] if len(values) <= 2 else values[:, -1]
    if values.ndim != 1:
        raise InputError(f"{path} has shape {values.shape}. Save one time for each frame.")
    return values


def _from_table(path: Path) -> np.ndarray:
    text = read_text(path, limit_mb=200)
    words = set(re.findall(r"\w+", text[:5000].lower()))
    if column := next((name for name in _COLUMNS if name in words), None):
        return np.array([row.number(column) for row in read_table(path, [column], [column], 200)])
    try:
        return np.array(text.split(), float)
    except ValueError:
        raise InputError(
            f"{path} is no list of times. Write one plain number on each line, or a table with a "
            "column named `timestamp`."
        ) from None
