"""``config/measures.csv``: the user's own measures, of recordings or of animals."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ethosplat.errors import InputError
from ethosplat.io.table import Header, Row, possible_headers, read_text, rows_below
from ethosplat.project.sheet import NOTHING, Entry
from ethosplat.rig.patterns import composed
from ethosplat.wording import suggest

MAX_MEASURES = 500
_LONGEST_NAME = 100  # characters
_NUMBER = re.compile(r"\W{0,2}\d")  # A column in which no cell begins so holds remarks.
_LONG_FORM = {"measure", "value"}


def read_own_measures(path: Path, entries: Sequence[Entry]) -> dict[str, dict[str, float]]:
    """Return each recording's values by name. The file need not exist.

    It has a column for each measure, or the two columns ``measure`` and ``value``. Columns that
    the sheet has too describe the animal, and are no measures.
    """
    if not path.exists():
        return {}
    lines = io.StringIO(read_text(path)).readlines()
    key, header = _key_and_header(path, lines)
    if "valid_s" in header.names:
        # Stale copies of all measures would be tested beside them, and drown them in corrections.
        raise InputError(
            f"{path} has the column `valid_s`, as a table of ethosplat's own measures does. Keep "
            f"only `{key}` and the measures that you add."
        )
    cells = {entry.name: entry.animal if key == "animal" else entry.name for entry in entries}
    owners = dict[str, list[str]]()
    for recording, cell in cells.items():
        owners.setdefault(_plain(cell), []).append(recording)
    described = {"recording", "animal", "rig", *(k for entry in entries for k in entry.metadata)}
    found, spellings = dict[str, dict[str, float]](), dict[str, str]()
    for row, name, column in _values(path, lines, header, described):
        if not row[key]:
            raise InputError(f"{row.where}: `{key}` is empty. Fill it in, or remove the row.")
        if _plain(row[key]) not in owners:
            advice = suggest(row[key], set(cells.values()))
            raise InputError(f"{row.where}: the sheet has no {key} `{row[key]}`. {advice}")
        if not 0 < len(name) <= _LONGEST_NAME:
            raise InputError(f"{row.where}: name the measure, in up to {_LONGEST_NAME} characters.")
        name = spellings.setdefault(_plain(name), " ".join(composed(name).split()))
        if len(spellings) > MAX_MEASURES:
            raise InputError(f"{path} has over {MAX_MEASURES} measures, the limit. Remove some.")
        value = row.number(column)
        for recording in owners[_plain(row[key])]:
            if found.setdefault(recording, {}).setdefault(name, value) != value:
                raise InputError(
                    f"{row.where}: {row[key]} already has another value of `{name}`. Give each "
                    f"{key} one, such as the mean of its trials."
                )
    return found


def _key_and_header(path: Path, lines: list[str]) -> tuple[str, Header]:
    for header in possible_headers(lines):
        keys = [key for key in ("recording", "animal") if key in header.names]
        if keys and len(header.names) > 1:
            return keys[0], header
    raise InputError(
        f"{path} needs a column named `recording` or `animal`, and one for each measure. Begin "
        "it with a header such as `animal,rotarod latency (s)`."
    )


def _values(
    path: Path, lines: list[str], header: Header, described: set[str]
) -> Iterator[tuple[Row, str, str]]:
    """Yield the row, the measure's name and the column of each value."""
    if set(header.names) >= _LONG_FORM:
        rows = rows_below(str(path), lines, header, ["value"])
        cells = ((row, row["measure"], "value") for row in rows)
    else:
        named = zip(header.names, header.titles, strict=True)
        titles = {column: title for column, title in named if column and column not in described}
        rows = rows_below(str(path), lines, header, list(titles))
        counted = [c for c in titles if any(_NUMBER.match(row[c]) for row in rows)]
        cells = ((row, titles[column], column) for row in rows for column in counted)
    return (cell for cell in cells if cell[0][cell[2]].lower() not in ("", *NOTHING))


def _plain(name: str) -> str:
    return " ".join(composed(name).casefold().split())
