"""Animals that were filmed together, and so are not independent.

They count as one unit, with all that they share partners with. A unit gives one dot for each value
of the compared column. So wild-type pairs against knockout pairs are compared as pairs, and a wild
type with a knockout is compared with its own partner.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from ethosplat.compare.study import Study
from ethosplat.project import groups
from ethosplat.wording import listed

# Columns that are made from `together`.
UNIT = "filmed group"
COMPANY = "number filmed together"
PARTNER = "shared partner"
OF_ALL = " of the whole group"  # after the column from which `kinds_of` are made


def regroup(study: Study, column: str, cells: Mapping[str, str], notes: list[str]) -> Study:
    """Return the study with the unit and the terms that its members call for, and note them.

    ``cells`` gives ``column`` for each recording that is compared. Partners that are not compared
    themselves, such as stimulus animals, link no units. They are a random effect.
    """
    animals, design = study.cells["animal"], study.design
    if not (met := groups.meetings(animals, study.together, cells)):
        return study
    counted = {animals[name] for name in cells}
    inside = [[animal for animal in own if animal in counted] for own in met.values()]
    outside = {name: [a for a in own if a not in counted] for name, own in met.items()}
    homes = {name: study.cluster_of(design.unit, name) for name in cells}
    mates = [[animals[name] for name in own] for own in groups.members_of(homes)]
    sets, partners = groups.linked([*inside, *mates]), groups.linked(outside.values())
    made = {PARTNER: {name: partners[own[0]] for name, own in outside.items() if own}}
    design = design.model_copy(update={"random_effects": [*study.clusters, PARTNER]})

    if len(set(sets.values())) < len(mates):
        made[UNIT] = {name: sets[animals[name]] for name in cells}
        notes.append(f"Animals that were filmed together count once, as one {UNIT}.")
        sizes = Counter(sets.values())
        whole = {sets[own[0]] for own in inside if len(own) == sizes[sets[own[0]]]}
        if chains := [unit for unit, size in sizes.items() if size > 1 and unit not in whole]:
            notes.append(
                "So do those that are linked by changing partners"
                + f" or by their {design.unit}" * (design.unit != "animal")
                + f": {listed(chains)}. Only sets of animals that never meet are independent. If "
                "some are mere stimulus animals, leave the compared column empty in their rows."
            )
        design = design.model_copy(update={"unit": UNIT})

    company = {name: f"{len(met[name])} animals" if name in met else "alone" for name in cells}
    if len({(cells[name], company[name]) for name in cells}) > len(set(cells.values())):
        made[COMPANY] = company
        design = design.model_copy(update={"covariates": [*design.covariates, COMPANY]})
    elif len(set(company.values())) > 1:
        notes.append(
            f"These groups differ in the {COMPANY} ({listed(dict.fromkeys(company.values()))}). "
            f"No test can tell whether a difference is due to that or to {column}."
        )
    return replace(study, design=design, cells={**study.cells, **made})


def varies_within(study: Study, column: str) -> bool:
    """Tell whether any animals that were filmed together differ in a column."""
    return bool(column and kinds_of(study.groups_of(column)[0], study.together))


def kinds_of(cells: Mapping[str, str], together: Mapping[str, str]) -> dict[str, str]:
    """Return each member's kind of group, such as `wt + ko`, if any group's ``cells`` differ."""
    order, kinds, mixed = list(dict.fromkeys(cells.values())), dict[str, str](), False
    for members in groups.members_of(together):
        if own := sorted((cells[name] for name in members if name in cells), key=order.index):
            kinds |= dict.fromkeys(members, " + ".join(own))
            mixed |= own[0] != own[-1]
    return kinds if mixed else {}


def by_kind(study: Study, column: str) -> tuple[Study, str] | None:
    """Return a study of the measures of whole groups, and its column for kinds such as `wt + ko`.

    It is None if those measures can be compared by ``column`` itself, or if there is one kind.
    """
    kinds = kinds_of(study.groups_of(column)[0], study.together) if study.shared else {}
    if len({kind for name, kind in kinds.items() if name in study.used}) < 2:
        return None
    title, covariates = column + OF_ALL, study.design.covariates
    design = study.design.model_copy(
        update={
            "covariates": [c for c in covariates if c != column],
            "random_effects": study.clusters,
        }
    )
    whole = study.with_measures(study.shared)
    return replace(
        whole, design=design, cells={**study.cells, title: kinds}, whole_posture=False
    ), title
