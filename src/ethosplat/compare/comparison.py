"""Groups compared by a column of the sheet, or by the interaction of two."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from ethosplat.compare.dots import BY, Dots, Model, lay_out, model_of, with_changes
from ethosplat.compare.means import LEVEL, contrast_groups
from ethosplat.compare.model import Question, answer, obstacle
from ethosplat.compare.relabeling import Relabeling
from ethosplat.compare.results import Comparison
from ethosplat.compare.study import Study, groups_of
from ethosplat.compare.together import PARTNER, UNIT, regroup, varies_within
from ethosplat.measurements.table import Measurements
from ethosplat.project.plan import Plan
from ethosplat.wording import listed

__all__ = ["LEVEL", "Comparison", "compare", "compare_by", "contrast_groups", "groups_of"]

MAX_GROUPS = 8  # in a column. More would make too many pairs to find anything.
MAX_SESSIONS = 30  # of which each is compared with the first alone
_LITTLE_FREEDOM = 4.5  # degrees of freedom, below which t must be far over its usual 2
_SPLIT = "were split at their median."


def compare(plan: Plan, column: str, measurements: Measurements) -> Comparison:
    """Compare the groups of one column, as if no other were tested."""
    return compare_by(Study.of(plan, measurements), column).among(1)


def compare_by(study: Study, column: str, across: str = "") -> Comparison:
    """Compare a column's groups, or test whether their difference depends on another column.

    Recordings take no part if they are unfit, or leave a column of the model empty.
    """
    (cells, split), model = study.groups_of(column), model_of(study, column)
    notes = [f"{f'The numbers of {column}' if across else 'Its numbers'} {_SPLIT}"] * split
    used = [name for name in cells if name in study.used]
    for other in (*model.covariates, *model.crossed):
        if lacking := [name for name in used if name not in study.cells[other]]:
            notes.append(f"Left out, for having no {other}: {listed(lacking)}.")
            used = [name for name in used if name not in lacking]
        if other in model.crossed and study.groups_of(other)[1]:
            notes.append(f"The numbers of {other} {_SPLIT}")
    if study.together:
        study = _of_members(study, column, across, {name: cells[name] for name in used}, notes)
        model = model_of(study, column)
    sizes, units = _sizes(study, cells, used)
    found = Comparison(column, sizes, pd.DataFrame(), pd.DataFrame(), notes, across=across)

    if not len(study.measures):
        return found
    compared = [group for group in sizes["group"] if len(units[group]) >= 2]
    if not (pairs := _pairs(study, column, compared)):
        why = (
            f"It was not tested. That takes 2 to {_most(study, column)} groups of two or more "
            f"{model.unit}s each, and it has {len(compared)} of those."
        )
        return found._replace(notes=[note for note in notes if _SPLIT not in note] + [why])
    if small := [group for group in sizes["group"] if group not in compared]:
        notes.append(f"Left out, for having under two {model.unit}s: {listed(small)}.")
    dots, model = lay_out(study, model, {n: cells[n] for n in used if cells[n] in compared})
    halved = [own for own in (column, *model.crossed) if study.groups_of(own)[1]]
    found = found._replace(model=model, primary=tuple(study.primary), split=halved)
    if model.plain and not across:
        values = _shown(study, dots, "")
        tests, least = contrast_groups(values, compared, study.seed, study.sets, pairs)
    else:
        # A cage goes through a session together, but a drug may be given to each animal alone.
        changing = {column: dots.groups} if across or column == study.design.repeated else {}
        changing |= {other: own for other, own in dots.crossed.items() if other == across}
        dots, fitted = with_changes(dots, model, changing)
        questions = _questions(study, dots, pairs, across, notes)
        if not questions:
            return found
        found = found._replace(model=fitted._replace(additive=questions[0].additive))
        tests, least = _by_model(study, dots, questions, notes)
        values, pairs = _shown(study, dots, across), [q[:2] for q in questions]
        found = found._replace(levels=_levels(study, dots, across) if across else ())
    if not across and values.index.get_level_values(1).has_duplicates:
        what = f"{model.unit.capitalize()}s"
        notes.append(
            f"Where a {UNIT} holds several values of {column}, they are compared within it."
            if model.unit == UNIT
            else f"{what} that are in several groups are compared with themselves."
        )
    designs = [
        Relabeling(a, b, dots.take(np.isin(dots.groups, [a, b])), study.seed)
        for a, b in (pairs if study.whole_posture and not across else ())
    ]
    clusters = _clusters(study, dots, model, notes)
    return found._replace(
        values=values, tests=tests, least_p=least, designs=designs, clusters=clusters
    )


def _of_members(
    study: Study, column: str, across: str, cells: Mapping[str, str], notes: list[str]
) -> Study:
    """Return the study as it must be for ``cells`` of ``column``, if some were filmed together."""
    if study.shared and (within := [c for c in (column, across) if varies_within(study, c)]):
        notes.append(
            f"Members of one {UNIT} differ in {listed(within)}, so the measures that are one "
            f"number for all of them are left out here: {listed(key[1] for key in study.shared)}."
        )
        study = study.with_measures([key for key in study.measures if key not in study.shared])
    # A value that one animal has alone is not compared, so that animal links no others.
    cases = Counter(cell for cell, _ in {(c, study.cells["animal"][n]) for n, c in cells.items()})
    return regroup(study, column, {n: cell for n, cell in cells.items() if cases[cell] > 1}, notes)


def _sizes(
    study: Study, cells: Mapping[str, str], used: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, set[str]]]:
    """Return the table of a `Comparison`'s groups, and each group's units."""
    rows, units = [], {}
    for group in dict.fromkeys(cells.values()):
        own = [name for name in used if cells[name] == group]
        units[group] = {study.cluster_of(study.design.unit, name) for name in own}
        animals = {study.cells["animal"][name] for name in own}
        excluded = list(cells.values()).count(group) - len(own)
        steps = np.sum([(0, 0), *(study.steps[name] for name in own)], axis=0).tolist()
        rows.append([group, len(animals), len(own), excluded, *steps])
    keys = ["group", "animals", "recordings", "excluded_recordings", "steps", "excluded_steps"]
    return pd.DataFrame(rows, columns=keys), units


def _most(study: Study, column: str) -> int:
    return MAX_SESSIONS if column == study.design.repeated else MAX_GROUPS


def _pairs(study: Study, column: str, levels: Sequence[str]) -> list[tuple[str, str]]:
    """Return every pair of groups, or the first session with each later one. Too many give none."""
    if len(levels) > _most(study, column):
        return []
    if column == study.design.repeated:
        return [(levels[0], later) for later in levels[1:]]
    return list(combinations(levels, 2))


def _levels(study: Study, dots: Dots, column: str) -> list[str]:
    held = set(dots.crossed.get(column, ()))
    return [level for level in dict.fromkeys(study.groups_of(column)[0].values()) if level in held]


def _questions(
    study: Study, dots: Dots, pairs: list[tuple[str, str]], across: str, notes: list[str]
) -> list[Question]:
    """Return those that the design can answer, and note why it cannot answer the others."""
    asked, unit = [Question(*pair) for pair in pairs], study.design.unit
    if across:
        levels = _levels(study, dots, across)
        asked = [Question(*p, across, own) for p in pairs for own in _pairs(study, across, levels)]
        if not asked:
            notes.append(
                f"It was not tested. That takes 2 to {_most(study, across)} levels of {across}, "
                f"and these groups have {max(len(levels), 1)}."
            )
    questions, refused = [], defaultdict[str, list[Question]](list)
    for question in asked:
        own = dots.take(question.concerns(dots))
        if obstacle(own, question, unit):
            question = question._replace(additive=True)
        if reason := obstacle(own, question, unit):
            refused[reason].append(question)
        else:
            questions.append(question)
    for reason, own_questions in refused.items():
        what = "It" if len(own_questions) == len(asked) else "; ".join(map(_worded, own_questions))
        notes.append(f"{what} was not tested: {reason}.")
    if any(question.additive for question in questions):
        questions = [question._replace(additive=True) for question in questions]
        others = listed(column for column in dots.crossed if column != across)
        notes.append(
            f"The design cannot show whether this depends on {others}. It is taken not to."
        )
    return questions


def _worded(question: Question) -> str:
    levels = f" at {question.across} {' and '.join(question.levels)}" * bool(question.across)
    return f"{question.second} against {question.first}{levels}"


def _by_model(
    study: Study, dots: Dots, questions: list[Question], notes: list[str]
) -> tuple[pd.DataFrame, float]:
    """Return the tests with Bonferroni's correction for the questions, and the least such p."""
    values, tables, floors = dots.values(study), [], []
    names, sets = study.measures.to_frame(index=False).to_dict("list"), study.sets
    for question in questions:
        own = dots.take(mask := question.concerns(dots))
        columns = answer(own, values[mask], question, sets, study.seed)
        columns["p_corrected"] = np.minimum(columns["p_corrected"] * len(questions), 1)
        keys = ("first", "second", "first_level", "second_level")
        sides = dict(zip(keys, (*question[:2], *question.levels), strict=False))
        tables.append(pd.DataFrame(names | sides | columns))
        floors.append(question.least_p(own) * len(questions))
    tests = pd.concat(tables, ignore_index=True)
    if (freedom := tests["freedom"].median()) < _LITTLE_FREEDOM:
        notes.append(
            f"The design leaves only {freedom:.2g} degree{'s' * (f'{freedom:.2g}' != '1')} of "
            "freedom, so only a very large difference can be found."
            + " It takes more cages or litters, not more animals in each."
            * any(name.partition(BY)[0] not in ("animal", UNIT, PARTNER) for name in dots.random)
            + " Naming primary measures helps too." * (not study.primary)
        )
    return tests, min(*floors, 1)


def _shown(study: Study, dots: Dots, across: str) -> pd.DataFrame:
    """Return the values by group and unit, and by level for an interaction."""
    keys = [dots.groups, dots.units, *([dots.crossed[across]] if across else [])]
    names = ["group", "animal" if study.design.unit == "animal" else "unit", "level"]
    index = pd.MultiIndex.from_arrays(keys, names=names[: len(keys)])
    table = pd.DataFrame(dots.values(study), index, study.measures)
    return table.groupby(level=index.names, sort=False).mean() if index.has_duplicates else table


def _shared(clusters: Mapping[tuple[str, str], str]) -> list[str]:
    """Return the clusters that hold several groups, but no unit that is in several itself."""
    held = defaultdict[str, list[tuple[str, str]]](list)
    for dot, cluster in clusters.items():
        held[cluster].append(dot)
    return [
        cluster
        for cluster, own in held.items()
        if len({group for group, _ in own}) > 1 and len({unit for _, unit in own}) == len(own)
    ]


def _clusters(
    study: Study, dots: Dots, model: Model, notes: list[str]
) -> dict[str, dict[tuple[str, str], str]]:
    """Return each dot's cage and the like, by column, and note what a sheet may have wrong."""
    found: dict[str, dict[tuple[str, str], str]] = {}
    animals = study.cells["animal"]
    for column in dict.fromkeys(c for c in (*model.random, model.unit) if c != PARTNER):
        names = [name for dot in dots.recordings for own in dot for name in own]
        if alone := {animals[n]: None for n in names if n not in study.cells[column]}:
            notes.append(f"Taken to share no {column}, since none is given: {listed(alone)}.")
        if column not in ("animal", model.unit):
            places = zip(dots.groups, dots.units, dots.recordings, strict=True)
            found[column] = {(g, u): study.cluster_of(column, own[0][0]) for g, u, own in places}
            if shared := _shared(found[column]):
                notes.append(
                    f"Animals of several groups share the {column} {listed(shared)}. If instead "
                    f"each group's {column}s were numbered anew, give each its own name."
                )
    return found
