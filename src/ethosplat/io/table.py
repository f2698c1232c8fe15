"""CSV tables as people and spreadsheets save them."""

import csv
import io
import math
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ethosplat.errors import InputError
from ethosplat.store.files import replacing

_SEPARATORS = ",;\t|"
HEADER_LINES = 1000  # among which the header is looked for
_LIMIT_MB = 20  # of a sheet, a label file or the fixes
_TWO_WORDS = {
    name.replace("_", ""): name
    for name in ("scored_camera", "label_filter", "start_frame", "stop_frame", "motif_set")
}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(\1\d{3})*")
_GROUPED_DECIMAL = re.compile(_GROUPED.pattern + r"(?!\1)[.,]\d+")
_CLOCK = re.compile(r"(?:([0-9]{1,4}):)?([0-9]{1,4}):([0-5][0-9](?:[.,][0-9]*)?)")


@dataclass(frozen=True, slots=True)
class Row:
    """A row's trimmed cells by lowercase column name, and its place for messages."""

    where: str
    cells: dict[str, str]
    decimal_marks: frozenset[str]
    """The marks that the table's other numbers show to be decimal."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        """Read a finite number, with a decimal point or comma."""
        text = self[column].replace("\N{MINUS SIGN}", "-")
        if (grouped := _GROUPED.fullmatch(text)) and {grouped[1]} != self.decimal_marks:
            raise InputError(
                f"{self.where}: `{column}` is {text!r}, where {grouped[1]!r} may separate "
                "thousands. Write the number without grouping, and not with exactly three decimals."
            )
        mixed = _GROUPED_DECIMAL.fullmatch(text)
        try:
            value = float((text.replace(mixed[1], "") if mixed else text).replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{self.where}: `{column}` is {text!r}. Write a plain number.")
        return value

    def seconds(self, column: str) -> float:
        """Read a `number`, or a time such as ``1:02.5`` or ``00:01:02.500``."""
        if not (match := _CLOCK.fullmatch(self[column])):
            return self.number(column)
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
        return round(3600 * hours + 60 * minutes + seconds, 9)

    def count(self, column: str) -> int:
        """Read a whole number from 0, which a spreadsheet may have given decimals of zero."""
        if not (match := re.fullmatch(r"\+?([0-9]{1,12})([.,]00?)?", self[column])):
            raise InputError(
                f"{self.where}: `{column}` is {self[column]!r}. Write a frame number from 0, "
                "in digits only."
            )
        return int(match[1])


class Header(NamedTuple):
    """A line that may name a table's columns, as one separator splits it."""

    line: int
    """From 1."""
    separator: str
    titles: list[str]
    """The cells as written."""
    names: list[str]
    """In lowercase, and without a trailing unit of seconds as in ``Start (s)``."""
    below: list[str]
    """The cells of the next line that is not empty."""


@contextmanager
def opening(path: Path, limit_mb: int = _LIMIT_MB) -> Iterator[None]:
    """Refuse a user's file if it is too large or, within the block, unreadable or not UTF-8."""
    try:
        if path.stat().st_size > limit_mb * 1e6:
            raise InputError(f"{path} is over {limit_mb} MB, the limit. Check that it is the file.")
        yield
    except OSError as error:
        raise InputError(
            f"{path} cannot be opened ({error.strerror}). Create it, or correct its path."
        ) from None
    except UnicodeError:
        raise InputError(
            f'{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from None


def read_text(path: Path, limit_mb: int = _LIMIT_MB) -> str:
    """Read a user's UTF-8 file."""
    with opening(path, limit_mb):
        return path.read_text(encoding="utf-8-sig")


def read_table(path: Path, required: Sequence[str], numeric: Sequence[str]) -> list[Row]:
    """Read the rows below the first line that names all the ``required`` columns.

    That line also decides the separator.
    """
    lines = io.StringIO(read_text(path)).readlines()
    return rows_below(str(path), lines, _header(path, lines, required), numeric)


def read_header(path: Path, required: Sequence[str]) -> Header:
    """Return the header below which `read_table` reads."""
    return _header(path, io.StringIO(read_text(path)).readlines(), required)


def append_rows(path: Path, required: Sequence[str], rows: Sequence[Mapping[str, str]]) -> None:
    """Add rows to a table that `read_table` reads, with its separator, columns and line ends.

    What it holds stays byte for byte, but for columns that its header must gain.
    """
    _write_below(path, read_header(path, required), None, rows)


def write_rows(path: Path, required: Sequence[str], rows: Sequence[Mapping[str, str]]) -> None:
    """Replace all rows of such a table, and keep its header and the lines above that.

    A table that does not exist gets the ``required`` columns, and any others that the rows fill.
    """
    if not path.exists():
        with replacing(path) as draft:
            draft.write_text(",".join(required) + "\n", encoding="utf-8")
    header, lines = read_header(path, required), io.StringIO(read_text(path)).readlines()
    for where, cells in _cells(str(path), lines, header.line, header.separator):
        if any(cell and not name for cell, name in zip(cells, header.names, strict=False)):
            raise InputError(f"{where} has text in a column with no name. Name it, to keep it.")
    _write_below(path, header, header.line, rows)


def _write_below(
    path: Path, header: Header, kept_lines: int | None, rows: Sequence[Mapping[str, str]]
) -> None:
    lines = io.StringIO(path.read_bytes().decode(), newline="").readlines()[:kept_lines]
    bare = [line.rstrip("\r\n") for line in lines]
    end = lines[0].removeprefix(bare[0]) or "\n"
    new = list(dict.fromkeys(k for row in rows for k in row if row[k] and k not in header.names))
    text = io.StringIO(newline="")
    for line, content in zip(lines, bare, strict=True):
        titles = split(content.lstrip("\ufeff").lower(), header.separator)
        gained = new if titles == [title.lower() for title in header.titles] else []
        text.write(header.separator.join([content, *gained]) + (line.removeprefix(content) or end))
    writer = csv.writer(text, delimiter=header.separator, lineterminator=end)
    writer.writerows([row.get(name, "") for name in header.names + new] for row in rows)
    with replacing(path.resolve()) as draft:
        draft.write_bytes(text.getvalue().encode())
        shutil.copymode(path, draft)


def _header(path: Path, lines: Sequence[str], required: Sequence[str]) -> Header:
    missing = list(required)
    for header in possible_headers(lines):
        missing = min(missing, [name for name in required if name not in header.names], key=len)
        if not missing:
            return header
    raise InputError(
        f"{path} has no column named {' or '.join(f'`{name}`' for name in missing)}. "
        f"Begin it with a header such as `{','.join(required)}`."
    )


def possible_headers(lines: Sequence[str]) -> Iterator[Header]:
    """Split each of the first lines that are not empty with each separator."""
    numbered = enumerate(lines[:HEADER_LINES], start=1)
    filled = [(number, line) for number, line in numbered if not is_empty(line)]
    for (number, line), (_, below) in pairwise([*filled, (0, "")]):
        for separator in _SEPARATORS:
            titles = split(line, separator)
            yield Header(number, separator, titles, _column_names(titles), split(below, separator))


def is_empty(line: str) -> bool:
    """Tell whether a line holds nothing but empty cells."""
    return not line.strip(_SEPARATORS + ' "\r\n')


def split(line: str, separator: str) -> list[str]:
    """Return one line's trimmed cells."""
    reader = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def rows_below(
    place: str, lines: Sequence[str], header: Header, numeric: Sequence[str]
) -> list[Row]:
    """Read a table's rows, but for empty ones and repeats of the header.

    The ``numeric`` columns show which mark is the decimal one. Unnamed columns are left out.
    """
    names, separator = header.names, header.separator
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{place} has two columns named `{twice[0]}`. Rename or remove one.")
    rows, again = [], [title.lower() for title in header.titles]
    for where, cells in _cells(place, lines, header.line, separator):
        if not any(cells) or [cell.lower() for cell in cells] == again:
            continue
        if any(cells[len(names) :]):
            raise InputError(
                f"{where} has more cells than the header has names. Name every column, and put "
                f"quotes around cells that hold {separator!r}."
            )
        rows.append((where, {k: v for k, v in zip(names, cells, strict=False) if k}))
    values = {cells.get(column, "") for _, cells in rows for column in numeric}
    marks = {m for v in values if not _GROUPED.fullmatch(v) for m in re.findall(r"([.,])\d*$", v)}
    decimal = frozenset(marks or ({"."} if separator != ";" else ()))
    return [Row(where, cells, decimal) for where, cells in rows]


def _column_names(cells: list[str]) -> list[str]:
    names = (re.sub(r" ?[(\[]s[)\]]$", "", " ".join(cell.lower().split())) for cell in cells)
    return [_TWO_WORDS.get(re.sub(r"[ -]", "", name), name) for name in names]


def _cells(
    place: str, lines: Sequence[str], skip: int, separator: str
) -> Iterator[tuple[str, list[str]]]:
    # Spaces after a closing quote are harmless, but a quote left open would swallow rows.
    text = re.sub(rf'" +(?=[{separator}\n]|$)', '"', "".join(lines[skip:]))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = skip + 1
    try:
        for cells in reader:
            yield f"{place}, line {line}", [cell.strip() for cell in cells]
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{place}, line {line}: {error}. Check the quotes there.") from None
