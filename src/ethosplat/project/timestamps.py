"""The files in which cameras log the time of each frame."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.timetables import Column, as_numbers, read_columns
from ethosplat.project.clocks import UNSTEADY, is_steady
from ethosplat.rig.patterns import composed
from ethosplat.wording import listed

_PLAIN_TITLES = ("timestamp", "timestamps", "time", "time s")
_TIME = re.compile(r"time|clock|\b(date|ts?|ticks|(milli|micro|nano)?sec(ond)?s?|[mun\u00b5]?s)\b")
_CAMERA = re.compile(r"(cam(era)?|port|device|view)( (num(ber)?|id|index|name))?")
_UNITS = (
    r"s|sec(ond)?s?",
    r"ms(ec)?|milli\w*|sys clock",
    r"[u\u00b5\u03bc]s(ec)?|micro\w*",
    r"ns(ec)?|nano\w*",
)
_USUAL_FPS = 30  # Tells seconds from milliseconds where nothing else does.
# What clocks go back by: at midnight, when summer time ends, and after a FLIR camera's cycle.
_CYCLES_S = (86_400, 3_600, 128)
_CYCLE_SLACK = 10  # frames, within which a jump back counts as one of those
_UNIX_S = (1e9, 4e9)  # the years 2001 to 2096
_FLIR_TICKS = 8000  # a second
_FLIR_RATES = (0.3, 3)  # times the rough frame rate, which a FLIR stamp must give
_RISING_SHARE = 0.6  # of a column's values, which must rise for it to be a clock
_AS_STEADY = 0.01  # of all intervals, by which a clock may be less steady than the steadiest
_REPEAT_WINDOW = 12  # frames
_MAX_REPEATS = 4  # equal times in such a window. More have been rounded too far.


class Log(NamedTuple):
    """What was logged of each of a video's frames."""

    times: np.ndarray
    """In seconds."""
    sure: bool
    """Whether the file itself shows its unit."""
    whole_ticks: bool
    """Whether it counts microseconds or less, so that ticks of another length could be meant."""
    numbers: np.ndarray | None = None
    """The camera's own count of frames, if that was logged."""
    steps: np.ndarray | None = None
    """The instant that the software assigned each frame to, if that was logged."""


class _Values(NamedTuple):
    """A column of numbers under its title's `_words`. If ``dated``, they are seconds."""

    title: str
    values: np.ndarray
    dated: bool


def read_pieces(files: Sequence[Path]) -> list[Column]:
    """Read the files of a log, which follow each other, as one table."""
    tables = [read_columns(file) for file in files]
    for file, table in zip(files, tables, strict=True):
        if [column.title for column in table] != [column.title for column in tables[0]]:
            raise InputError(f"{file} has other columns than {files[0]}. Narrow `timestamps`.")
    return [
        Column(parts[0].title, np.concatenate([part.cells for part in parts]))
        for parts in zip(*tables, strict=True)
    ]


def logged_as(
    path: Path, table: list[Column], name: str, names: Collection[str], frames: int
) -> str | None:
    """Return what a log of several cameras calls one of ``names``. None if it is one camera's."""
    if (column := _camera_column(table, frames)) is not None:
        keys = np.unique(column).tolist()
    else:
        keys = [c.title for c in table if any(_mentions(c.title, other) for other in names)]
        mentioned = {other for other in names for key in keys if _mentions(key, other)}
        if len(mentioned) < 2 or any(_words(c.title) in _PLAIN_TITLES for c in table):
            return None
        if any(_mentions(key, name) for key in keys):
            return name
    if own := [key for key in keys if _words(key) == _words(name)]:
        return str(own[0])
    # Caliscope's port 1 is port_1. But the 1 of a log that counts from 0 may be cam2.
    numbers = {other: re.findall("[0-9]+", other)[-1:] for other in names}
    known = {int(found[0]) for found in numbers.values() if found}
    by_number = {int(key): key for key in keys if key.isdecimal()}
    one_count = len(known) == len(names) and min(by_number, default=-1) in known
    if one_count and int(numbers[name][0]) in by_number:
        return str(by_number[int(numbers[name][0])])
    raise InputError(
        f"{path} logs the cameras {listed(keys[:12])}, and it is unclear which is {name}. Write "
        "the videos' names there, or split it into one file for each camera."
    )


def read_log(
    files: Sequence[Path], table: list[Column], frames: int, fps: float | None, camera: str | None
) -> Log:
    """Pick a video's times out of a table, in which its ``camera`` is as `logged_as` says.

    It may count seconds or any thousandth of them, which the rough ``fps`` tells apart.
    """
    path = f"{files[0]}" + f" (with {len(files) - 1} more)" * (len(files) > 1)
    path += f", for {camera}," * (camera is not None)
    read = ((title, as_numbers(cells)) for title, cells in _of_camera(table, camera, frames))
    columns = [_Values(_words(title), *found) for title, found in read if found]
    counts = [c for c in columns if not _titled_as_time(c) and _counts(c.values)]
    candidates = _candidates(columns, counts)
    if not candidates:
        raise InputError(
            f"{path} has no column of times. Write one number or date and time on each line, or a "
            "table with a column named `timestamp`. A timecode such as 00:00:01:29 only counts "
            "frames: for that, empty the sheet's `timestamps` and give `fps`."
        )
    if len(candidates[0].values) != frames:
        raise InputError(
            f"{path} has {len(candidates[0].values)} timestamps, but its video has {frames} "
            "frames. Check that they belong together, and that no piece of either is lost. Do not "
            "trim the list to fit, unless you know which frames were not saved."
        )
    logs = [_as_log(*candidate, fps) for candidate in candidates]
    if not (sound := [log for log in logs if _first_fault(log.times) is None]):
        raise InputError(
            f"{path}: timestamp {_first_fault(logs[0].times)} is unreadable, or not later than the "
            "one before. Export them again, unrounded. If the clock began anew there, make two "
            "recordings."
        )
    log = _truest(sound, candidates[0].title in _PLAIN_TITLES and sound[0] is logs[0])
    numbers = [values.astype(np.int64) for _, values, _ in counts if _fits(values, log.times)]
    steps = next((v.astype(np.int64) for title, v, _ in counts if title == "sync index"), None)
    return log._replace(
        times=_spread_repeats(log.times),
        numbers=max(numbers, key=np.ptp, default=None),
        steps=steps,
    )


def _words(title: str) -> str:
    """Spell ``Value.ChunkData.FrameID`` as ``value chunk data frame id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", composed(title)).lower()
    return " ".join(re.findall(r"[^\W_]+", spaced)).replace("time stamp", "timestamp")


def _mentions(title: str, name: str) -> bool:
    return f" {_words(name)} " in f" {_words(title)} "


def _camera_column(table: list[Column], frames: int) -> np.ndarray | None:
    """Return the column that says whose frame each row is, if there are several cameras."""
    if table and len(table[0].cells) == frames:  # One camera fills it, and `port` is another thing.
        return None
    for title, cells in table:
        if _CAMERA.fullmatch(_words(title)) and 1 < len(set(cells.tolist())) <= len(cells) / 2:
            return cells if cells.dtype.kind == "U" else cells.astype(int).astype(str)
    return None


def _of_camera(table: list[Column], camera: str | None, frames: int) -> list[Column]:
    if camera is not None and (column := _camera_column(table, frames)) is not None:
        table = [Column(title, cells[column == camera]) for title, cells in table]
    elif camera is not None:  # Each camera has its columns, which are empty where it has no frame.
        own = [column for column in table if _mentions(column.title, camera)]
        filled = ~np.isin(np.char.lower(own[0].cells.astype(str)), ("", "nan", "na"))
        table = [Column(title, cells[filled]) for title, cells in own]
    return [column for column in table if len(column.cells)]


def _counts(values: np.ndarray) -> bool:
    jumps = np.diff(values)
    return bool(
        len(jumps) and (jumps >= 1).all() and np.median(jumps) == 1 and not (values % 1).any()
    )


def _titled_as_time(column: _Values) -> bool:
    return column.dated or bool(_TIME.search(column.title))


def _candidates(columns: list[_Values], counts: list[_Values]) -> list[_Values]:
    """Return the columns that may hold the times: by their titles, or else by what they hold."""
    titled = [c for c in columns if _titled_as_time(c)]
    titled.sort(key=lambda c: (*_PLAIN_TITLES, c.title).index(c.title))
    others = [c for c in columns if not any(c is count for count in counts)]
    rising = [c for c in titled or others if _mostly_rising(c.values)]
    return rising or titled or others[-1:] or [c for c in columns if not c.title][-1:]


def _truest(logs: list[Log], first_is_named: bool) -> Log:
    """Choose among a file's clocks: the one that is plainly named, or else the steadiest.

    A camera's own is steadier than the computer's, which stamps frames as they arrive.
    """
    unsteady = [_unsteadiness(log.times) for log in logs]
    best = next(
        k for k, own in enumerate(unsteady) if first_is_named or own <= min(unsteady) + _AS_STEADY
    )
    # One without a flaw may be computed from the frames' numbers, and hide those that were dropped.
    gapped = (log for log, own in zip(logs, unsteady, strict=True) if own and is_steady(log.times))
    return logs[best] if unsteady[best] else next(gapped, logs[best])


def _mostly_rising(values: np.ndarray) -> bool:
    return len(values) < 2 or (np.diff(values) > 0).mean() > _RISING_SHARE


def _as_log(title: str, values: np.ndarray, dated: bool, fps: float | None) -> Log:
    """Convert a column to seconds on a clock that does not jump."""
    stated = next((k for k, unit in enumerate(_UNITS) if re.search(rf"\b({unit})$", title)), None)
    if not _mostly_rising(values) or len(values) < 2 or not np.isfinite(values).all():
        return Log(values, dated, False)
    if title == "sys clock" and len(values) > 2 and values[0] > values[1]:
        values = np.append(0, values[1:])  # Miniscope V3 logs the first frame on another clock.
    if not dated and fps and _is_flir_stamp(values, fps):
        raw = values.astype(np.int64)
        values, dated = (raw >> 25) + (raw >> 12 & 0x1FFF) / _FLIR_TICKS, True
    power = round(np.log10(np.median(np.diff(values)) * (fps or _USUAL_FPS)) / 3)
    if dated or (stated is not None and not fps):
        power = 0 if dated else stated or 0
    times = values / 1000.0**power
    intervals = np.diff(times)
    usual = np.median(intervals)
    for cycle in (*_CYCLES_S, 2**32 / 1000.0**power):
        if (
            jumped := (intervals < 0) & (np.abs(intervals + cycle - usual) < _CYCLE_SLACK * usual)
        ).any():
            times = times + cycle * np.append(0, np.cumsum(jumped))
    sure = dated or power == stated or _UNIX_S[0] < times[0] < _UNIX_S[1]
    return Log(times, bool(sure), power > 1)


def _is_flir_stamp(values: np.ndarray, fps: float) -> bool:
    """Know the stamp that FLIR cameras put in the image: 7 bits of seconds, and 13 of 1/8000 s."""
    if (values % 1).any() or values.min() < 0 or values.max() >= 2**32:
        return False
    cycles = values.astype(np.int64) >> 12 & 0x1FFF
    rate = np.median(np.diff(values)) * fps / 2**25
    return bool(cycles.max() < _FLIR_TICKS and _FLIR_RATES[0] < rate < _FLIR_RATES[1])


def _first_fault(times: np.ndarray) -> int | None:
    """Return the number, from 1, of the first time that goes back or that rounding has spoiled."""
    intervals = np.diff(times, prepend=-np.inf)
    repeats = np.convolve(intervals == 0, np.ones(_REPEAT_WINDOW))[: len(times)]
    crowded = repeats > min(_MAX_REPEATS, len(times) / 4)
    faults = ~np.isfinite(times) | (intervals < 0) | crowded
    return int(faults.argmax()) + 1 if faults.any() else None


def _unsteadiness(times: np.ndarray) -> float:
    intervals = np.diff(times)
    return (
        float((np.abs(intervals / np.median(intervals) - 1) > UNSTEADY).mean())
        if len(intervals)
        else 0
    )


def _fits(numbers: np.ndarray, times: np.ndarray) -> bool:
    """Tell whether a count skips only where about as much time has passed."""
    period = np.ptp(times) / np.ptp(numbers)
    return bool((np.diff(times) > (np.diff(numbers) - 3) * period / 2).all())


def _spread_repeats(times: np.ndarray) -> np.ndarray:
    """Time a copy of a frame, as FreeMoCap saves to fill a gap, between its neighbors."""
    if (new := np.diff(times, prepend=-np.inf) > 0).all():
        return times
    frames, usual = np.arange(len(times)), np.median(np.diff(times))
    beyond = (frames - frames[new][-1]).clip(0)
    return np.interp(frames, frames[new], times[new]) + usual * beyond
