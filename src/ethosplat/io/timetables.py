"""Files of timestamps as columns: arrays, and text with any separator, titled or not."""

import csv
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zipfile import BadZipFile

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from ethosplat.errors import InputError
from ethosplat.io.daytimes import daytimes
from ethosplat.io.table import opening, read_text
from ethosplat.rig.patterns import composed

_LIMIT_MB = 200
_SEPARATORS = "\t;|, "  # A comma may be a decimal one, and a space may follow a date.
_TRIED_LINES = 200  # on which a file's layout is judged
_PREAMBLE_LINES = 50  # that may stand above the header
_LONG_RISE = 30  # lines, over which the decimals of a time would have started again
_NUMBER = r"[+-]?[0-9][0-9.,'\u2019\s]*(?:[eE][+-]?[0-9]+)?|[+-]?[.,][0-9]+"
_TITLE = re.compile("time|clock|date|frame|cam", re.I)
_CLOCK = re.compile(
    r"(?<![0-9:])(?:([0-9]{1,3}):)?([0-9]{1,2}):([0-9]{2})(?:[.,:]([0-9]+))?\s*([AP]M)?", re.I
)
_AFTER_COLON = re.compile(r"([0-9]:[0-9]{2}:[0-9]{2}[:;])([0-9]+)")
_WITHOUT_COLONS = re.compile(r"[0-9](?:[-_.T]?[0-9]){6,}[-_.,]?[0-9]{2}Z?")
_REMARK = re.compile(r"(?<=[0-9])[\t;|,] *[^\W\d].*")  # in a column that few rows fill
_DAMAGE = (
    *(ValueError, TypeError, IndexError, EOFError, OSError, NotImplementedError),
    *(BadZipFile, MatReadError, zlib.error),
)


class Column(NamedTuple):
    """A column's title, which may be empty, and its numbers or texts."""

    title: str
    cells: np.ndarray


def read_columns(path: Path) -> list[Column]:
    """Read a file's columns, which are equally long."""
    if path.suffix.lower() not in (".npy", ".npz", ".mat"):
        return _from_text(path)
    with opening(path, _LIMIT_MB), path.open("rb") as file:
        try:
            arrays = dict(map(_without_numpys_times, _arrays(file, path.suffix.lower()).items()))
        except _DAMAGE as error:
            if getattr(error, "errno", None):  # The disk has failed, and not the file.
                raise
            raise InputError(
                f"{path} cannot be read as numbers ({error}). Copy or save it again."
            ) from None
    columns = []
    for title, array in arrays.items():
        if array.ndim == 2:
            rows = array if array.shape[0] <= array.shape[1] else array.T
            columns += [Column(title, row) for row in rows[:_TRIED_LINES]]
        elif array.ndim == 1:
            columns.append(Column(title, array))
    columns = [column for column in columns if column.cells.dtype.kind in "iufU"]
    longest = max((len(column.cells) for column in columns), default=0)
    return [column for column in columns if len(column.cells) == longest]


def as_numbers(cells: np.ndarray) -> tuple[np.ndarray, bool] | None:
    """Return a column's values, and whether they are seconds from dates or times of day.

    A cell that cannot be read is NaN. None stands for a column of other things.
    """
    middle = str(cells[len(cells) // 2])
    clock = None if ":" in middle else daytimes(cells)
    if clock and (clock.certain or not re.fullmatch(_NUMBER, middle)):
        return (clock.seconds, True) if clock.within is None else None
    with suppress(ValueError):
        return _plain_or_clock(cells.astype(float))
    texts = cells.tolist()
    if _AFTER_COLON.search(middle):
        # Two digits there are a timecode's frames, whose length is unknown. More are a fraction's.
        digits = max(len(match[2]) for match in map(_AFTER_COLON.search, texts) if match)
        if digits < 3:
            return None
        texts = [_AFTER_COLON.sub(lambda m: m[1] + m[2].zfill(digits), text) for text in texts]
    if _CLOCK.search(middle):
        with suppress(ValueError):
            return np.array([_moment(text) for text in texts]), True
        return np.array([_time_of_day(text) for text in texts]), True
    if not re.fullmatch(_NUMBER, middle):
        return None
    # Times rise, which shows whether the mark in 1,033 is a decimal one.
    readings = (np.array([_number(text, mark) for text in texts]) for mark in ",.")
    return _plain_or_clock(max(readings, key=lambda values: (np.diff(values) > 0).sum()))


def _plain_or_clock(values: np.ndarray) -> tuple[np.ndarray, bool]:
    """Know a time such as 100559.966 that a spreadsheet has spelled as it does other numbers."""
    clock = daytimes(values)
    return (clock.seconds, True) if clock and clock.certain else (values, False)


def _arrays(file: BinaryIO, suffix: str) -> dict[str, np.ndarray]:
    if suffix == ".mat":
        return {name: array for name, array in loadmat(file).items() if not name.startswith("__")}
    if not isinstance(loaded := np.load(file), np.ndarray):
        return dict(loaded)
    return (
        {name: loaded[name] for name in loaded.dtype.names} if loaded.dtype.names else {"": loaded}
    )


def _without_numpys_times(named: tuple[str, np.ndarray]) -> tuple[str, np.ndarray]:
    """Turn datetime64 and timedelta64 into seconds, under a title that says so."""
    title, array = named
    if array.dtype.kind not in "mM":
        return named
    return f"{title} (s)", (array - np.zeros((), array.dtype)) / np.timedelta64(1, "s")


def _number(text: str, decimal: str) -> float:
    whole, _, fraction = text.partition(decimal)
    whole = re.sub(r"[.,'\u2019\s](?=[0-9]{3}(?![0-9]))", "", whole)
    try:
        return float(f"{whole}.{fraction}" if fraction else whole)
    except ValueError:
        return np.nan


def _moment(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _time_of_day(text: str) -> float:
    """Read the seconds since midnight. So it does not matter in which order a date is written."""
    if not (match := _CLOCK.search(text)):
        return np.nan
    hours, minutes, seconds = (int(part or 0) for part in match.groups()[:3])
    if half := match[5]:
        hours = hours % 12 + 12 * (half.upper() == "PM")
    return 3600 * hours + 60 * minutes + seconds + float(f"0.{match[4] or 0}")


def _from_text(path: Path) -> list[Column]:
    lines = [line.strip(" ") for line in read_text(path, _LIMIT_MB).splitlines()]
    lines = [line for line in lines if line.strip(_SEPARATORS + '"')]
    if not lines:
        return []
    separator = _separator(lines[len(lines) // 2 :][:_TRIED_LINES], lines[:_TRIED_LINES])
    rows = _split(lines, separator, path)
    if len(rows) == 1 and all(map(_is_value, rows[0])):  # All times on one line.
        return [Column("", np.array(rows[0]))]
    # The rows of the table have values where its middle row has them.
    valued = [place for place, cell in enumerate(rows[len(rows) // 2]) if _is_value(cell)]
    width = len(rows[len(rows) // 2])

    def is_data(row: list[str]) -> bool:
        return any(k < len(row) and _is_value(row[k]) for k in valued) and row[0][:1] != "#"

    # A line such as `fps,30` may stand above the titles, which may be repeated further down.
    titled = [row for row in rows[:_PREAMBLE_LINES] if len(row) == width and _are_titles(row)]
    top = rows.index(titled[-1]) if titled else 0
    starts = (k for k in range(top, len(rows)) if is_data(rows[k]) and len(rows[k]) >= width - 1)
    first = next(starts, 0)
    above = rows[:first][::-1]  # A row of units may lie between the titles and the values.
    titles = next((row for row in above[:2] if _TITLE.search(" ".join(row)) and all(row)), [])
    titles = titles or (above[0] if above else [])
    if [cell for cell in rows[0] if cell] == [str(k) for k in range(width - 1)] and not rows[0][0]:
        titles, first = [], 1  # What pandas writes above an array.
    body = [row for row in rows[first:] if is_data(row)]
    if len(titles) < len(valued) or (titles and titles[0].startswith("#") and len(titles) > width):
        titles = []
    titles = [composed(title.lstrip("# ")) for title in titles] + [""] * width
    return [
        Column(titles[k], np.array([row[k] if k < len(row) else "" for row in body]))
        for k in range(width)
    ]


def _is_value(cell: str) -> bool:
    is_time = cell[:1].isdigit() and (_CLOCK.search(cell) or _WITHOUT_COLONS.fullmatch(cell))
    return bool(re.fullmatch(_NUMBER, cell) or is_time)


def _are_titles(row: list[str]) -> bool:
    return row[0][:1] != "#" and not any(map(_is_value, row)) and any(map(_TITLE.search, row))


def _separator(sample: Sequence[str], top: Sequence[str]) -> str:
    """Return what splits most lines into equally many cells, or a newline for one column."""
    bare = [re.sub(r'"[^"]*"', '""', line) for line in sample]
    for separator in _SEPARATORS:
        count, lines = Counter(line.count(separator) for line in bare).most_common(1)[0]
        if separator == " ":
            spaced = all(" " in line for line in bare)
            return " " if spaced and not any(_is_one_value(line) for line in bare) else "\n"
        if count and lines > len(bare) / 2 and (separator != "," or _splits_at_commas(bare, top)):
            return separator
    return "\n"


def _is_one_value(line: str) -> bool:
    """Tell whether a line's spaces only set a date or AM apart from its time."""
    return bool(
        re.fullmatch(r"(?:\S+[-./]\S+[-./]\S+ )?\S+:\S+(?: ?[AP]M)?(?: [+-]\S+)?", line, re.I)
    )


def _splits_at_commas(sample: Sequence[str], top: Sequence[str]) -> bool:
    """Tell a frame's number and its time, as in ``2,67``, from a time with a decimal comma."""
    pairs = [re.fullmatch(r"([^,]*[0-9]),([0-9]+)", line) for line in sample if "," in line]
    if not all(pairs):
        return True
    lefts, rights = zip(*(pair.groups() for pair in pairs if pair), strict=True)
    if any("." in left.split()[-1] for left in lefts):
        return True
    if titles := [line for line in top if not re.match(r"[+-]?[0-9]", line)]:
        return len(titles[-1].split(",")) == 2
    if len(pairs) < len(sample) or not all(left.isdigit() for left in lefts):
        return len(pairs) == len(sample) > _LONG_RISE and bool(
            (np.diff([*map(int, rights)]) > 0).all()
        )
    return len(set(lefts)) == len(lefts) > 1 and bool(
        np.median(np.diff([*map(int, lefts)])) == 1 or (np.diff([*map(int, rights)]) > 0).all()
    )


def _split(lines: Sequence[str], separator: str, path: Path) -> list[list[str]]:
    if separator == "\n":
        return [[_REMARK.sub("", line).strip(_SEPARATORS + '"')] for line in lines]
    try:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in rows]
    except csv.Error as error:
        raise InputError(f"{path} is no table ({error}). Check its quotes.") from None
