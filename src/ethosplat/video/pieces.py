"""The order of a video's pieces, and whether one is lost, as their names tell."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError
from ethosplat.video.dates import DAY_S, Reading, readings, with_month_numbers

# GoPro writes a chapter's number before its clip's. Old models begin with GOPR, and then GP01.
_GOPRO = re.compile(r"(?<![A-Z])(?:GOPR|G[HXP]([0-9]{2}))([0-9]{4})(?![0-9])(?=[^/]*$)", re.I)
_UNIX_DECIMALS = re.compile(r"(?<=(?<![0-9])1[0-9]{9}\.)[0-9]+")
_SLACK = 0.05  # of a piece's length, for a rate that is a little off and for closing a file
_MAX_SLACK_S = 60.0  # however long a piece is
_UNIX_TIME = 1e9  # Numbers above this are seconds, or their fractions, since 1970.
_LEAST_TIME_JUMP = 10  # Numbers that go up by less count pieces, whatever else they might fit.


def natural(text: str) -> list[str | int]:
    """Return a sort key that puts ``5.mp4`` before ``10.mp4``."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]+)", text))]


def are_alike(paths: Sequence[Path]) -> bool:
    """Tell whether some paths differ only in their numbers, dates and times."""
    return _alike(_names(paths))


def in_order(paths: Sequence[Path]) -> list[Path]:
    """Put files in the order in which they were filmed: by the time in their names, or number."""
    names = _names(paths)
    keys: list[tuple[float, list[str | int]]] = [(0, natural(name)) for name in names]
    if len(names) > 1 and _alike(names) and (found := readings(names)):
        keys = [(time, key) for time, (_, key) in zip(found[0].seconds, keys, strict=True)]
    return [paths[k] for k in sorted(range(len(paths)), key=keys.__getitem__)]


def chapter_of(path: Path) -> int | None:
    """Return which chapter of a GoPro clip a file is, from 1."""
    match = _GOPRO.search(path.as_posix())
    return match and int(match[1] or 0) + (match[0][:2].upper() in ("GO", "GP"))


def counters(names: Sequence[str]) -> list[np.ndarray]:
    """Return each number that differs among some names, from left to right."""
    columns = zip(*(re.findall("[0-9]+", name) for name in names), strict=True)
    numbers = ([int(text[-18:]) for text in column] for column in columns)
    return [np.array(column) for column in numbers if len(set(column)) > 1]


def refuse_gap(paths: Sequence[Path], frames: Sequence[int], seconds: np.ndarray | None) -> None:
    """Raise `InputError` unless the names show that each piece begins where the last one ends.

    Times in the names are held against the pieces' lengths in ``seconds``, if those are given.
    """
    if len(paths) < 2:
        return
    clips = {match[2]: path for path in paths if (match := _GOPRO.search(path.as_posix()))}
    if len(clips) > 1:
        first, second, *_ = clips.values()
        raise InputError(
            f"{first} and {second} are separate GoPro clips, since a clip's chapters share their "
            "last four digits. Make each clip a recording of its own."
        )
    joins, reading = max(
        _explanations(_names(paths), np.array(frames), seconds),
        key=lambda explanation: explanation[0].sum(),
        default=(np.zeros(1, bool), None),
    )
    if joins.all():
        return
    gap = int(joins.argmin())
    before, after = paths[gap], paths[gap + 1]
    if reading and seconds is not None and (apart := np.diff(reading.seconds)[gap]):
        raise InputError(
            f"A piece is missing between {before} and {after}, or they are separate takes: by "
            f"their names they begin {apart:.6g} s apart, but the first lasts {seconds[gap]:.6g} s "
            f"at {frames[gap] / seconds[gap]:.5g} fps. Restore the piece, or make them separate "
            "recordings. Only if the cameras ran at another rate, give it in the sheet's `fps`."
        )
    raise InputError(
        f"A piece is missing between {before} ({frames[gap]} frames) and {after}. Restore it, or "
        "make them separate recordings. Only if filming never stopped and none is lost, number "
        "the pieces 0, 1, 2 in the order of filming."
    )


def _names(paths: Sequence[Path]) -> list[str]:
    """Spell paths so that pieces differ in digits alone."""
    names = [path.with_suffix("").as_posix() + path.suffix.strip("0123456789") for path in paths]
    if all(_GOPRO.search(name) for name in names):
        return [
            _GOPRO.sub(rf"clip \2 chapter {chapter_of(path)}", name.rpartition("/")[2])
            for path, name in zip(paths, names, strict=True)
        ]
    # A Unix time may have lost the zeros that end it, and .5 comes after .467.
    names = [_UNIX_DECIMALS.sub(lambda found: found[0].ljust(9, "0"), name) for name in names]
    # Micro-Manager numbers the files of a stack from the second on.
    if (bare := min(names, key=len)).endswith(".ome.tif") and f"{bare[:-8]}_1.ome.tif" in names:
        names[names.index(bare)] = f"{bare[:-8]}_0.ome.tif"
    return names if with_month_numbers(names[0]) == names[0] else [*map(with_month_numbers, names)]


def _alike(names: Sequence[str]) -> bool:
    return len({re.sub("[0-9]+(?:[ _-]?[AaPp][Mm])?", "0", name) for name in names}) == 1


def _explanations(
    names: Sequence[str], frames: np.ndarray, seconds: np.ndarray | None
) -> Iterator[tuple[np.ndarray, Reading | None]]:
    """Yield which joins fit each thing that the names may mean, the likeliest first."""
    found = readings(names)
    if sure := [reading for reading in found if reading.sure]:
        yield from ((_timed(reading, frames, seconds), reading) for reading in sure)
        # What looks like the end of a time may count pieces, and a count may outlast a day.
        if len({re.sub("[0-9]+[^0-9]*$", "", name) for name in names}) == 1 and sure[0].has_clock:
            yield from ((np.diff(counters(names)[0]) == jump, None) for jump in (1, frames[:-1]))
        elif not sure[0].has_clock:
            near = np.diff(sure[0].seconds) <= DAY_S + (0 if seconds is None else seconds[:-1])
            yield from ((joins & near, None) for joins in _counted(sure[0].rests, frames, seconds))
        return
    yield from ((joins, None) for joins in _counted(names, frames, seconds))
    if any(np.abs(np.diff(column)).max() >= _LEAST_TIME_JUMP for column in counters(names)):
        whole = [reading for reading in found if len(set(reading.rests)) == 1]
        yield from ((_timed(reading, frames, seconds), reading) for reading in whole or found)


def _timed(reading: Reading, frames: np.ndarray, seconds: np.ndarray | None) -> np.ndarray:
    """Tell of each join whether the times in the names fit. Pieces may share their take's time."""
    apart = np.diff(reading.seconds)
    takes = np.split(np.arange(len(frames)), np.flatnonzero(apart) + 1)
    joins = apart > 0
    if seconds is not None:
        lengths = np.array([seconds[take].sum() for take in takes])
        # A file is named when it is opened, or by some programs when it is closed.
        joins[apart != 0] = max(
            (
                _lasts(apart[apart != 0], own, reading.resolution_s)
                for own in (lengths[:-1], lengths[1:])
            ),
            key=np.sum,
        )
    for take in takes:
        if len(take) > 1:
            rests = [reading.rests[k] for k in take]
            joins[take[:-1]] = max(_counted(rests, frames[take], None), key=np.sum, default=False)
    return joins


def _lasts(apart: np.ndarray, lengths: np.ndarray, resolution_s: float) -> np.ndarray:
    """Tell which pieces fill the time between two names, as far as rounded times can show."""
    rounding = 0.999 * resolution_s * ((resolution_s == 1) | (lengths > 4 * resolution_s))
    return np.abs(apart - lengths) <= np.maximum(
        np.minimum(_SLACK * lengths, _MAX_SLACK_S), rounding
    )


def _counted(
    names: Sequence[str], frames: np.ndarray, seconds: np.ndarray | None
) -> Iterator[np.ndarray]:
    """Tell of each join whether it fits, for each thing that the names' numbers may count."""
    columns = counters(names)
    for column in columns:
        yield from _measured(column, frames, seconds)
        if (follows := np.diff(column) == 1).any():
            yield follows & _rest_fits(_without(names, np.diff(column)), frames, seconds)
        if column[0] == 10 and len(column) > 2:  # 10, 20, 30
            yield np.diff(column) == 10
    if len(columns) > 1:  # One number goes up, and those to its right begin again.
        table = np.column_stack(columns)
        jumps = np.diff(table, axis=0)
        changed = (jumps != 0).argmax(1)
        anew = (table[1:] == table.min(0)) | (np.arange(len(columns)) <= changed[:, None])
        counts = (changed == len(columns) - 1).any()  # 10-30 and 11-00 are no counts.
        yield (jumps[np.arange(len(jumps)), changed] == 1) & anew.all(1) & counts


def _measured(
    column: np.ndarray, frames: np.ndarray, seconds: np.ndarray | None
) -> Iterator[np.ndarray]:
    """Tell of each join whether it fits, if a number gives the pieces' frames or times."""
    jumps = np.diff(column)
    yield from (jumps == frames[:-1], jumps == frames[1:])
    if seconds is not None and jumps.min() >= (1 if column[0] > _UNIX_TIME else _LEAST_TIME_JUMP):
        for per_second in (1, 1e3, 1e6, 1e9):  # A Unix time, or the time since the first piece.
            yield _lasts(jumps / per_second, seconds[:-1], 1) & (jumps >= per_second / 2)
    elif column[0] > _UNIX_TIME:
        yield (jumps > 0) & (seconds is None)


def _without(names: Sequence[str], jumps: np.ndarray) -> list[str]:
    """Blank each number of some names that goes up by ``jumps``."""
    columns = list(zip(*(re.split("([0-9]+)", name) for name in names), strict=True))
    for k in range(1, len(columns), 2):
        if np.array_equal(np.diff([int(text[-18:]) for text in columns[k]]), jumps):
            columns[k] = ("#",) * len(names)
    return ["".join(parts) for parts in zip(*columns, strict=True)]


def _rest_fits(rests: list[str], frames: np.ndarray, seconds: np.ndarray | None) -> np.ndarray:
    """Tell at which joins the numbers beside a count stay, count too, or fit the pieces."""
    if not (columns := counters(rests)):
        return np.ones(len(rests) - 1, bool)
    counting = np.isin(np.diff(columns), (0, 1)).all(0)
    options = [_timed(reading, frames, seconds) for reading in readings(rests)]
    options += [joins for column in columns for joins in _measured(column, frames, seconds)]
    return max((counting | joins for joins in options), key=np.sum)
