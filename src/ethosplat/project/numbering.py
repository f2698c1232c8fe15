"""Which frame each still of a folder is, by its name. A number that is skipped is a lost frame."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.clocks import beats
from ethosplat.video.dates import readings
from ethosplat.video.pieces import counters


def frame_numbers(folders: Sequence[Sequence[Path]]) -> np.ndarray:
    """Return a rising number for each still of some folders, which skips the frames they lack."""
    parts: list[np.ndarray] = []
    for files in folders:
        own = _numbers(files)
        if parts and own[0] <= parts[-1][-1]:  # Each folder counts anew.
            own = own + parts[-1][-1] + 1 - min(own[0], parts[0][0])
        parts.append(own)
    numbers, files = np.concatenate(parts), [file for folder in folders for file in folder]
    if np.ptp(numbers) >= 2 * len(numbers):
        gap = int(np.diff(numbers).argmax())
        raise InputError(
            f"Most frames are missing, such as those between {files[gap]} and {files[gap + 1]}. "
            "Restore them or, if these are two takes, move each into a folder of its own."
        )
    return numbers


def _numbers(files: Sequence[Path]) -> np.ndarray:
    names = [file.stem for file in files]
    if len(names) == 1:
        return np.zeros(1, np.int64)
    rising = [column for column in counters(names) if (np.diff(column) > 0).all()]
    times = [reading for reading in readings(names) if reading.sure]
    for column in rising:
        if np.median(np.diff(column)) < 2:
            return column
    for column in rising:  # Every fifth frame, say.
        if np.median(np.diff(column)) == (stride := np.gcd.reduce(np.diff(column))):
            return column // stride
    if times and (np.diff(seconds := _with_fractions(times[0].seconds, times[0].rests)) > 0).all():
        return beats(seconds)
    if rising:  # A time in ticks of some length.
        return beats((rising[-1] - rising[-1][0]).astype(float))
    again = int((np.diff((counters(names) or [np.zeros(2)])[-1]) <= 0).argmax())
    raise InputError(
        f"No number in the names runs through all the frames: see {files[again]} and "
        f"{files[again + 1]}. If these are two takes, move each into a folder of its own. "
        "Otherwise number the frames in the order of filming."
    )


def _with_fractions(seconds: np.ndarray, rests: list[str]) -> np.ndarray:
    """Add the milliseconds or microseconds that follow a time, as in ``10-05-06_033``."""
    if len(own := counters(rests)) != 1:
        return seconds
    return seconds + own[0] / (1e3 if own[0].max() < 1e3 else 1e6)
