"""``config/motifs.csv``: the names that the user gives to motifs. Those with one name are merged.

A motif's number means something only among the motifs that were fitted with it. So each row names
its **motif set**, and says nothing of any other.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from ethosplat.errors import InputError
from ethosplat.io.labels.bouts import behavior_name
from ethosplat.io.table import Row, read_table, write_rows
from ethosplat.store.schema import motif_names
from ethosplat.store.tables import as_text

COLUMNS = ("motif", "name", "motif_set")
_REQUIRED = COLUMNS[:2]
LONGEST_NAME = 100  # characters
_MOTIF = re.compile(r"(?:motif[_ ]?)?0*([1-9][0-9]{0,2})(?:[.,]00?)?", re.IGNORECASE)
_MOTIF_SET = re.compile(r"set-[0-9a-f]{12}")

MotifNames = dict[str, dict[int, str]]
"""For each motif set, the names by the motifs' numbers, which count from 1."""


def read_motif_names(path: Path) -> MotifNames:
    """Read the file, which need not exist. A row with an empty name says nothing."""
    names: MotifNames = {}
    for row in _rows(path):
        if row["name"]:
            name, (motif_set, number) = _checked(row.where, row["name"]), _motif_of(row)
            earlier = names.setdefault(motif_set, {}).setdefault(number, name)
            if earlier.casefold() != name.casefold():
                raise InputError(
                    f"{row.where}: motif {number} is named both {earlier!r} and {name!r}. Keep "
                    "one row."
                )
    return names


def name_motif(path: Path, motif_set: str, number: int, name: str) -> None:
    """Give a motif a name, or with an empty one none. All other rows and cells stay."""
    cell = as_text(_checked(f"Motif {number}", name)) if name.strip() else ""
    rows = _rows(path)
    own = [
        row
        for row in rows
        if (row["name"] or row["motif_set"]) and _motif_of(row) == (motif_set, number)
    ]
    cells = [row.cells | ({"name": cell} if row in own else {}) for row in rows]
    new = [] if own else [dict(zip(COLUMNS, (str(number), cell, motif_set), strict=True))]
    write_rows(path, _REQUIRED, cells + new)


def applied(given: Mapping[int, str], count: int) -> list[str]:
    """Return the name of each of ``count`` motifs. Names that differ in case alone become one."""
    spellings = {name.casefold(): name for name in motif_names(count)}
    names = (given.get(number, plain) for number, plain in enumerate(motif_names(count), 1))
    return [spellings.setdefault(name.casefold(), name) for name in names]


def unused_names(path: Path, names: MotifNames, motif_set: str, count: int) -> list[str]:
    """Return a note for each kind of row that names none of the ``count`` motifs in use."""
    notes = []
    if names and motif_set not in names:
        notes.append(
            f"The names in {path} are for other motifs than today's, which are {motif_set}. They "
            "are not used. Name the new motifs after watching them."
        )
    if beyond := [number for number in names.get(motif_set, ()) if number > count]:
        notes.append(f"{path} names motif {beyond[0]}, but there are {count}. Correct that row.")
    return notes


def _rows(path: Path) -> list[Row]:
    return read_table(path, _REQUIRED, ()) if path.exists() else []


def _motif_of(row: Row) -> tuple[str, int]:
    if not (number := _MOTIF.fullmatch(row["motif"])):
        raise InputError(
            f"{row.where}: `motif` is {row['motif']!r}. Write one motif's number, from 1. To "
            "merge motifs, give each a row with the same name."
        )
    if not _MOTIF_SET.fullmatch(motif_set := row["motif_set"].lower()):
        raise InputError(
            f"{row.where}: `motif_set` is {row['motif_set']!r}, and must say which motifs are "
            "meant. Copy that column from results/report/motifs.csv, or name them in "
            "`ethosplat view`."
        )
    return motif_set, int(number[1])


def _checked(where: str, text: str) -> str:
    if len(name := behavior_name(where, text)) > LONGEST_NAME:
        raise InputError(f"{where}: the name has over {LONGEST_NAME} characters. Shorten it.")
    return name
