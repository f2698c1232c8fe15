"""The sheet's columns as facts about recordings."""

import re
from collections.abc import Mapping

from ethosplat.project.plan import Plan
from ethosplat.wording import listed

# "none", "null" and "-" are not among these, since they name treatments and genotypes.
_UNKNOWN = ("na", "n/a", "#n/a", "nan")
_MAX_GROUPS = 8  # More different numbers than this are measurements.
NAMING = ("animal", "rig")
SIZE = "size"
"""A column that is measured from the animal, unless the sheet has one of that name."""


def columns(plan: Plan) -> list[str]:
    """Return the metadata columns that some usable recording fills in."""
    return list(dict.fromkeys(k for n in plan.recordings for k in plan.annotations[n].metadata))


def values_of(plan: Plan, column: str) -> dict[str, str]:
    """Return a column by recording, excluded ones too, without the empty cells.

    Cells that differ only in letter case, spacing or a number's form get the first one's spelling.
    """
    spellings: dict[str | float, str] = {}
    found = {}
    for name, notes in plan.annotations.items():
        rig = plan.recordings[name].rig_label if name in plan.recordings else notes.rig
        cell = {**notes.metadata, "animal": notes.animal, "rig": rig}.get(column, "")
        cell = " ".join(cell.split())
        if column in NAMING:
            found[name] = spellings.setdefault(cell.casefold(), cell)
        elif cell and cell.lower() not in _UNKNOWN:
            number = _number(cell)
            found[name] = spellings.setdefault(cell.casefold() if number is None else number, cell)
    return found


def as_numbers(values: Mapping[str, str]) -> dict[str, float] | None:
    """Return the cells as numbers, if all of them are."""
    numbers = {name: n for name, cell in values.items() if (n := _number(cell)) is not None}
    return numbers if len(numbers) == len(values) else None


def _number(cell: str) -> float | None:
    """Read a decimal point or comma. A comma that may group thousands makes no number."""
    plain = re.fullmatch(r"[+-]?(?![1-9]\d{0,2},\d{3}$)\d*[.,]?\d+", cell)
    return float(cell.replace(",", ".")) if plain else None


def nuisance_problems(plan: Plan) -> list[str]:
    """Find named nuisances that some of the recordings to learn from lack."""
    names, problems = [recording.name for recording in plan.training_recordings()], []
    for column in plan.config.embedding.nuisances:
        values = values_of(plan, column)
        if (lacking := [name for name in names if name not in values]) and (
            values or column != SIZE
        ):
            problems.append(
                f"`embedding.nuisances` names `{column}`, which {plan.project.sheet} does not "
                f"give for {listed(lacking)}. Fill it in for every recording that the model learns "
                "from."
            )
    return problems


def is_continuous(values: Mapping[str, str], animals: Mapping[str, str]) -> bool:
    """Tell numbers such as weights from numbers that name groups, such as doses or days."""
    levels, cases = set(values.values()), {(animals[name], cell) for name, cell in values.items()}
    return as_numbers(values) is not None and len(levels) > max(2, min(_MAX_GROUPS, len(cases) / 2))
