"""Which frame each still of a folder is, by its name. A number that is skipped is a lost frame."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.daytimes import daytimes
from ethosplat.project.clocks import count_periods, is_steady
from ethosplat.video.dates import readings
from ethosplat.video.pieces import counters

_SECONDS = re.compile(r"([0-9]+(?=[.,])|[0-9]{10})[.,_]([0-9]+)$")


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
    columns = counters(names) or [np.zeros(len(names))]
    rising = [column for column in columns if (np.diff(column) > 0).all()]
    count = next((column for column in rising if np.median(np.diff(column)) < 2), None)
    if count is not None and (len(columns) == 1 or np.ptp(count) >= len(count)):
        return count
    # A count that ends the names is not the fraction of a second that it follows.
    times = None if count is columns[-1] else _times(_up_to_last_change(names), bool(rising))
    if count is not None:  # It may count only the frames that were saved.
        ticks = [column for column in rising if column is not count]
        times = ticks[-1] if times is None and ticks else times
        return count if times is None or not is_steady(times) else count[0] + _periods(times)
    if times is not None:
        return _periods(times)
    for column in rising:  # Every fifth frame, say.
        if np.median(np.diff(column)) == (stride := np.gcd.reduce(np.diff(column))):
            return column // stride
    if rising:  # A time in ticks of some length.
        return _periods(rising[-1])
    again = int((np.diff(columns[-1]) <= 0).argmax())
    raise InputError(
        f"No number in the names runs through all the frames: see {files[again]} and "
        f"{files[again + 1]}. If these are two takes, move each into a folder of its own. "
        "Otherwise number the frames in the order of filming."
    )


def _times(names: list[str], some_number_rises: bool) -> np.ndarray | None:
    """Return the rising times that some names give in more than one plain number, in any unit."""
    times = None
    if (clock := daytimes(names)) and clock.within is not None:
        times = _counted_anew(clock.seconds, clock.within)
    elif clock and (clock.certain or not some_number_rises):
        times = clock.seconds
    elif sure := [reading for reading in readings(names) if reading.sure]:
        times = _with_fractions(sure[0].seconds, sure[0].rests)
    elif all(found := [*map(_SECONDS.search, names)]):
        times = np.array([float(".".join(match.groups())) for match in found if match])
    return times if times is not None and (np.diff(times) > 0).all() else None


def _up_to_last_change(names: list[str]) -> list[str]:
    """Cut off the numbers that all names end with, such as the camera's."""
    parts = [re.findall("[^0-9]*[0-9]+", name) for name in names]
    while len({own[-1] for own in parts if own}) == 1 and all(parts):
        parts = [own[:-1] for own in parts]
    return ["".join(own) for own in parts]


def _counted_anew(seconds: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Number frames that are counted within each second. Not all seconds have equally many."""
    first, apart = within.min(), np.diff(seconds)
    skipped = within[1:] - first + (apart - 1) * (np.ptp(within) + 1)
    return np.append(0, np.cumsum(np.where(apart, 1 + skipped, np.diff(within))))


def _periods(times: np.ndarray) -> np.ndarray:
    return count_periods((times - times[0]).astype(float))


def _with_fractions(seconds: np.ndarray, rests: list[str]) -> np.ndarray:
    """Add the milliseconds or microseconds that follow a time, as in ``10-05-06_033``."""
    if len(own := counters(rests)) != 1:
        return seconds
    return seconds + own[0] / (1e3 if own[0].max() < 1e3 else 1e6)
