"""All of a study's comparisons at once: which columns go together, and their number's price."""

from collections.abc import Mapping

import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

from ethosplat.compare.comparison import compare_by
from ethosplat.compare.means import LEVEL
from ethosplat.compare.results import Comparison
from ethosplat.compare.study import Study
from ethosplat.compare.together import by_kind, varies_within
from ethosplat.measurements.table import Measurements
from ethosplat.project.plan import Plan
from ethosplat.wording import listed

# Adjusted mutual information. Two columns that agree on 14 of 16 animals have a little more.
_CONFOUNDED = 0.4


def compare_columns(plan: Plan, measurements: Measurements) -> list[Comparison]:
    """Make every comparison of a project, as the report does."""
    return compare_study(Study.of(plan, measurements))


def compare_study(study: Study) -> list[Comparison]:
    """Compare by each factor, and then test each interaction.

    Unless the design names factors, they are all columns that vary and have no other part. Columns
    that form the same groups make one comparison. With no other, `cage` and `litter` are factors.
    Where a column varies among animals filmed together, their kinds of groups are compared too.
    """
    design, found = study.design, dict[tuple[str, str], Comparison]()
    crossed = [column for pair in design.interactions for column in pair]
    idle = {*design.covariates, *study.clusters, design.unit} - set(crossed)
    factors = design.factors or [column for column in study.columns if column not in idle]
    if not factors and design.random_effects is None:
        factors = [c for c in study.clusters if c not in (*design.covariates, design.unit)]
    splits = {
        column: {n: group for n, group in study.groups_of(column)[0].items() if n in study.used}
        for column in dict.fromkeys([*study.columns, *factors, *filter(None, [design.repeated])])
    }
    apart = {*crossed, *design.covariates, *study.clusters, design.repeated}
    for column in dict.fromkeys([*factors, *filter(None, [design.repeated])]):
        others = [c.column for c in found.values() if len(c.tests) and c.column not in apart]
        alike = [c for c in others if column not in apart and _alike(splits[c], splits[column])]
        if alike:
            earlier = found[alike[0], ""]
            found[alike[0], ""] = earlier._replace(equivalent=(*earlier.equivalent, column))
        else:
            found[column, ""] = compare_by(study, column)
    tested = [c.column for c in found.values() if len(c.tests)]
    sessions = [(c, design.repeated) for c in tested if design.repeated not in (None, c)]
    for first, second in [*design.interactions, *sessions]:
        pair = (second, first) if first == design.repeated else (first, second)
        if pair not in found and pair[::-1] not in found:
            found[pair] = compare_by(study, *pair)
    for column, across in list(found):
        if (kinds := by_kind(study, column)) and not varies_within(study, across):
            found[kinds[1], across] = compare_by(*kinds, across)

    # A column that could never give a finding adds no chance of a false one.
    count = max(sum(comparison.least_p <= LEVEL for comparison in found.values()), 1)
    comparisons = [c.among(count) if len(c.tests) else c for c in found.values()]
    for comparison in (c for c in comparisons if len(c.tests)):
        comparison.notes.extend(_caveats(study, comparison, count, splits))
    return comparisons + _untested_clusters(study, comparisons)


def _caveats(
    study: Study, comparison: Comparison, count: int, splits: Mapping[str, Mapping[str, str]]
) -> list[str]:
    notes, column, model = [], comparison.column, comparison.model
    if (least := min(comparison.least_p * count, 1)) > LEVEL:
        notes.append(
            f"There are too few {model.unit}s to find anything"
            + f" among {count} columns" * (comparison.least_p <= LEVEL)
            + f": the corrected p cannot fall below {least:.2g}."
        )
    if comparison.across or column not in splits:
        return notes
    if comparison.equivalent:
        notes.append(
            f"{listed([column, *comparison.equivalent])} split the animals in the same "
            "way. No test can tell which of them a difference is due to."
        )
    known = column, *comparison.equivalent, model.unit, *model.covariates, *model.crossed
    others, animals = [c for c in splits if c not in known + model.random], study.cells["animal"]
    if confounded := [c for c in others if _confounded(splits[column], splits[c], animals)]:
        notes.append(
            f"These groups largely go with {listed(confounded)}, so a difference between them "
            "may be due to that."
        )
    return notes


def _untested_clusters(study: Study, comparisons: list[Comparison]) -> list[Comparison]:
    """Tell of columns that were taken for cages by their name, and play no part in any model."""
    if study.design.factors or study.design.random_effects is not None:
        return []
    used = {column for c in comparisons for column in (c.column, c.model.unit, *c.model.random)}
    note = "It was not tested, since it names where animals live or come from. To compare by it, "
    note += "name it under `comparisons.factors`."
    return [
        Comparison(column, pd.DataFrame(), pd.DataFrame(), pd.DataFrame(), [note])
        for column in study.clusters
        if column not in (*used, *study.design.covariates)
    ]


def _alike(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    pairs = {(first.get(name), second.get(name)) for name in {*first, *second}}
    sizes = {len(pairs), len(set(first.values())), len(set(second.values()))}
    return first.keys() == second.keys() and len(sizes) == 1


def _confounded(
    first: Mapping[str, str], second: Mapping[str, str], animals: Mapping[str, str]
) -> bool:
    """Tell whether one column mostly gives the other away, as cages of one genotype each do."""
    cases = sorted({(animals[n], first[n], second[n]) for n in first.keys() & second.keys()})
    columns = [[case[k] for case in cases] for k in (1, 2)]
    if not all(1 < len(set(cells)) <= len(cases) / 2 for cells in columns):
        return False
    return adjusted_mutual_info_score(*columns, average_method="min") >= _CONFOUNDED
