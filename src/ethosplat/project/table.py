"""CSV tables as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ethosplat.errors import InputError

_SEPARATORS = ",;\t|"
_TWO_WORDS = {n.replace("_", ""): n for n in ("scored_camera", "start_frame", "stop_frame")}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(\1\d{3})*")
_GROUPED_DECIMAL = re.compile(_GROUPED.pattern + r"(?!\1)[.,]\d+")


@dataclass(frozen=True)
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
        text = self[column]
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

    def count(self, column: str) -> int:
        """Read a whole number from 0, which a spreadsheet may have given decimals of zero."""
        if not (match := re.fullmatch(r"\+?([0-9]{1,12})([.,]00?)?", self[column])):
            raise InputError(
                f"{self.where}: `{column}` is {self[column]!r}. Write a frame number from 0, "
                "in digits only."
            )
        return int(match[1])


def read_text(path: Path, limit_mb: int = 20) -> str:
    """Read a user's UTF-8 file."""
    try:
        if path.stat().st_size > limit_mb * 1e6:
            raise InputError(f"{path} is over {limit_mb} MB, the limit. Check that it is the file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(
            f"{path} cannot be opened ({error.strerror}). Create it, or correct its path."
        ) from None
    except UnicodeError:
        raise InputError(
            f'{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from None


def read_table(
    path: Path, required: Sequence[str], numeric: Sequence[str], limit_mb: int = 20
) -> list[Row]:
    """Read the rows below the first line that names all the ``required`` columns.

    That line also decides the separator. Empty rows and repeats of the header are skipped.
    """
    text = read_text(path, limit_mb)
    separator, header, lines = _find_header(path, text, required)
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns named `{twice[0]}`. Rename or remove one.")
    rows = []
    for where, cells in lines:
        if not any(cells) or _column_names(cells) == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{where} has more cells than the header has names. Name every column, and put "
                f"quotes around cells that hold {separator!r}."
            )
        rows.append((where, {k: v for k, v in zip(header, cells, strict=False) if k}))
    values = [cells.get(column, "") for _, cells in rows for column in numeric]
    marks = {m for v in values if not _GROUPED.fullmatch(v) for m in re.findall(r"([.,])\d*$", v)}
    marks = marks or ({"."} if separator != ";" else set())
    return [Row(where, cells, frozenset(marks)) for where, cells in rows]


def _column_names(cells: list[str]) -> list[str]:
    """Return lowercase names, without a trailing unit of seconds as in ``Start (s)``."""
    names = (re.sub(r"\s*[(\[]s[)\]]$", "", " ".join(cell.lower().split())) for cell in cells)
    return [_TWO_WORDS.get(re.sub(r"[ -]", "", name), name) for name in names]


def _find_header(
    path: Path, text: str, required: Sequence[str]
) -> tuple[str, list[str], list[tuple[str, list[str]]]]:
    """Return the separator, the column names, and each later row's place and cells."""
    lines = io.StringIO(text).readlines()
    missing = list(required)
    for number, line in enumerate(lines[:1000], start=1):
        for separator in _SEPARATORS:
            reader = csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True)
            header = _column_names(next(reader, []))
            missing = min(missing, [name for name in required if name not in header], key=len)
            if not missing:
                return separator, header, _rows(path, lines, number, separator)
    raise InputError(
        f"{path} has no column named {' or '.join(f'`{name}`' for name in missing)}. "
        f"Begin it with a header such as `{','.join(required)}`."
    )


def _rows(path: Path, lines: list[str], skip: int, separator: str) -> list[tuple[str, list[str]]]:
    # Spaces after a closing quote are harmless, but a quote left open would swallow rows.
    text = re.sub(rf'" +(?=[{separator}\n]|$)', '"', "".join(lines[skip:]))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], skip + 1
    try:
        for cells in reader:
            rows.append((f"{path}, line {line}", [cell.strip() for cell in cells]))
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the quotes there.") from None
    return rows
