"""The sheet's columns as facts about recordings."""

import math
from collections.abc import Mapping

from ethosplat.project.plan import Plan

# "none", "null" and "-" are not among these, since they name treatments and genotypes.
_UNKNOWN = ("na", "n/a", "#n/a", "nan")
SIZE = "size"
"""A column that is measured from the animal, unless the sheet has one of that name."""


def columns(plan: Plan) -> list[str]:
    """Return the metadata columns that some usable recording fills in."""
    return list(dict.fromkeys(k for n in plan.recordings for k in plan.annotations[n].metadata))


def values_of(plan: Plan, column: str) -> dict[str, str]:
    """Return a column by recording, excluded ones too, without the empty cells.

    Cells that differ only in letter case or spacing get the first one's spelling.
    """
    spellings: dict[str, str] = {}
    found = {}
    for name, notes in plan.annotations.items():
        rig = plan.recordings[name].rig if name in plan.recordings else ""
        cell = {**notes.metadata, "animal": notes.animal, "rig": rig}.get(column.lower(), "")
        if (cell := " ".join(cell.split())) and (
            column == "animal" or cell.lower() not in _UNKNOWN
        ):
            found[name] = spellings.setdefault(cell.casefold(), cell)
    return found


def as_numbers(values: Mapping[str, str]) -> dict[str, float] | None:
    """Return the cells as numbers, if all of them are."""
    try:
        numbers = {name: float(cell.replace(",", ".")) for name, cell in values.items()}
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers.values())) else None


def is_continuous(values: Mapping[str, str], animals: Mapping[str, str]) -> bool:
    """Tell numbers such as weights from numbers that name groups, such as doses or days."""
    levels, cases = set(values.values()), {(animals[name], cell) for name, cell in values.items()}
    return as_numbers(values) is not None and len(levels) > max(2, min(8, len(cases) / 2))
