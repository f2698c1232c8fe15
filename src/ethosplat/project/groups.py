"""The sheet's columns as facts about recordings."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence

from ethosplat.project.design import ComparisonsConfig
from ethosplat.project.plan import Plan
from ethosplat.wording import listed, suggest

# "none", "null" and "-" are not among these, since they name treatments and genotypes.
_UNKNOWN = ("na", "n/a", "#n/a", "nan")
_MAX_GROUPS = 8  # More different numbers than this are measurements.
_CLUSTER = r"((home)?cage|litter)(id|no|nr|num|number|name|#)?"
NAMING = ("animal", "rig")
TOGETHER = "together"
SIZE = "size"
"""A column that is measured from the animal, unless the sheet has one of that name."""

Cells = Mapping[str, Mapping[str, str]]
"""By column and recording, the cells that are filled in."""


def columns(plan: Plan) -> list[str]:
    """Return the metadata columns that some usable recording fills in."""
    return list(dict.fromkeys(k for n in plan.recordings for k in plan.annotations[n].metadata))


def values_of(plan: Plan, column: str) -> dict[str, str]:
    """Return a column by recording, excluded ones too, without the empty cells.

    Cells that differ only in letter case, spacing or a number's form get the first one's spelling.
    """
    cells = {}
    for name, notes in plan.annotations.items():
        rig = plan.recordings[name].rig_label if name in plan.recordings else notes.rig
        cells[name] = {**notes.metadata, "animal": notes.animal, "rig": rig}.get(column, "")
    return unified(cells, column)


def unified(cells: Mapping[str, str], column: str) -> dict[str, str]:
    """Give a column's cells that mean the same one spelling, and drop the empty ones."""
    spellings: dict[str | float, str] = {}
    found = {}
    for name, cell in cells.items():
        cell = " ".join(cell.split())
        if column in NAMING:
            found[name] = spellings.setdefault(cell.casefold(), cell)
        elif cell and cell.lower() not in _UNKNOWN:
            # Cage 1.1 is not cage 1.10.
            number = None if is_cluster(column) and "." in cell.rstrip(".0") else _number(cell)
            found[name] = spellings.setdefault(cell.casefold() if number is None else number, cell)
    return found


def cells_of(plan: Plan) -> Cells:
    """Return every column that the sheet fills in, with `animal`, `rig` and any `together`."""
    names = dict.fromkeys(k for notes in plan.annotations.values() for k in notes.metadata)
    cells = {column: values_of(plan, column) for column in (*names, *NAMING)}
    return cells | {TOGETHER: filmed} if (filmed := together_of(plan)) else cells


def together_of(plan: Plan) -> dict[str, str]:
    """Return the group that each member was filmed in, of excluded members too."""
    return {name: own.together for own in plan.recordings.values() for name in own.members}


def members_of(together: Mapping[str, str]) -> list[list[str]]:
    """Turn each member's group into each group's members."""
    members = dict[str, list[str]]()
    for name, group in together.items():
        members.setdefault(group, []).append(name)
    return list(members.values())


def meetings(
    animals: Mapping[str, str], together: Mapping[str, str], names: Container[str]
) -> dict[str, list[str]]:
    """Return for each member among ``names`` the animals that it was filmed with, and its own."""
    return {
        name: list(dict.fromkeys(animals[other] for other in members))
        for members in members_of(together)
        for name in members
        if name in names
    }


def linked(met: Iterable[Sequence[str]]) -> dict[str, str]:
    """Name each one who meets after all whom it meets, directly or by way of others."""
    sets = dict[str, set[str]]()
    for meeting in met:
        merged = set(meeting).union(*(sets.get(one, ()) for one in meeting))
        sets |= dict.fromkeys(merged, merged)
    titles = {id(own): " + ".join(sorted(own)) for own in sets.values()}
    return {one: titles[id(own)] for one, own in sets.items()}


def units_of(plan: Plan, names: Iterable[str] | None = None) -> dict[str, str]:
    """Return by recording what is independent of the others: its animal, with all that it met.

    With ``names``, only those recordings and their animals count, and are returned.
    """
    animals = values_of(plan, "animal")
    own = animals if names is None else {name: animals[name] for name in names}
    counted, met = set(own.values()), meetings(animals, together_of(plan), own)
    sets = linked([animal for animal in there if animal in counted] for there in met.values())
    return {name: sets.get(animal, animal) for name, animal in own.items()}


def is_cluster(column: str) -> bool:
    """Tell whether a column names cages or litters, as `cage id` does and `litter size` not."""
    return bool(re.fullmatch(_CLUSTER, re.sub(r"[ _.-]", "", column)))


def holds_names(design: ComparisonsConfig, column: str) -> bool:
    """Tell whether a column's numbers would be mere names, as those of cages and rigs are."""
    return is_cluster(column) or column in (*NAMING, design.unit, *(design.random_effects or ()))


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


def design_problems(design: ComparisonsConfig, cells: Cells, prefix: str = "") -> list[str]:
    """Find columns that a design names in vain. ``prefix`` stands before each key's name."""
    filled, problems = [column for column in cells if cells[column]], []
    named = design.named_columns()
    for key, names in named.items():
        for column in dict.fromkeys(names):
            start = f"`{prefix}{key}` names `{column}`"
            if column not in filled:
                advice = suggest(column, filled)
                problems.append(f"{start}, but no such column is filled in. {advice}")
            elif column == "animal" and key not in ("unit", "random_effects"):
                problems.append(f"{start}, which only tells whose recording it is. Leave it out.")
            elif key in ("unit", "random_effects") and column == design.repeated:
                problems.append(f"{start}, and so does `{prefix}repeated`. Keep one.")
            elif key == "unit" and column in (*design.factors, *named["interactions"]):
                problems.append(f"{start}, which is also to be tested. Keep one.")
            elif key != "covariates" or holds_names(design, column):
                continue
            elif odd := _among_numbers(cells[column]):
                problems.append(
                    f"{start}, which holds numbers, but {cells[column][odd]!r} for {odd}. Write "
                    "plain numbers, with no unit, and leave a cell empty if it is unknown."
                )
    return problems


def _among_numbers(cells: Mapping[str, str]) -> str | None:
    """Return a recording whose cell keeps a column of measurements from being read as numbers."""
    odd = [name for name, cell in cells.items() if _number(cell) is None]
    levels = set(cells.values())
    numeric = [cell for cell in levels if re.fullmatch(r"[+-]?[\d.,]+ ?[^\W\d]*", cell)]
    measured = len(numeric) > max(2, len(levels) / 2, min(_MAX_GROUPS, len(cells) / 4))
    return odd[0] if odd and measured else None


def is_continuous(values: Mapping[str, str], animals: Mapping[str, str]) -> bool:
    """Tell numbers such as weights from numbers that name groups, such as doses or days."""
    levels, cases = set(values.values()), {(animals[name], cell) for name, cell in values.items()}
    return as_numbers(values) is not None and len(levels) > max(2, min(_MAX_GROUPS, len(cases) / 2))
