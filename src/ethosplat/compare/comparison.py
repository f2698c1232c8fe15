"""Groups compared by a column of the sheet, with the animal as the unit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ethosplat.compare.permutation import Contrast, contrast, least_p
from ethosplat.compare.unequal_variance import behrens_fisher_p, holm
from ethosplat.measurements.eligibility import left_out
from ethosplat.measurements.tally import Tally, measures
from ethosplat.project import groups
from ethosplat.project.plan import Plan

LEVEL = 0.05  # of significance
MAX_GROUPS = 8  # in a column. More would make too many pairs to find anything.

ExtraMeasures = Mapping[str, Mapping[tuple[str, str], float]]
"""Further measures of each recording, by family and name."""


class Comparison(NamedTuple):
    """One column's results.

    Attributes
    ----------
    groups
        A row for each group: its animals, recordings and steps, and those that were excluded.
    values
        A row for each animal in each group, indexed by both, and a column for each measure.
    tests
        A row for each measure and pair of groups. ``p_corrected`` allows for all of them, and
        ``p_all_columns`` for the other columns that were tested too.
    notes
        What limits the comparison, or why there is none.
    equivalent
        Other columns that form the same groups.
    least_p
        The smallest ``p_corrected`` that so few animals allow.
    """

    column: str
    groups: pd.DataFrame
    values: pd.DataFrame
    tests: pd.DataFrame
    notes: list[str]
    equivalent: tuple[str, ...] = ()
    least_p: float = 1

    def among(self, columns: int) -> "Comparison":
        """Allow for so many tested columns."""
        tests = self.tests.assign(p_all_columns=np.minimum(self.tests["p_corrected"] * columns, 1))
        return self._replace(tests=tests)

    @property
    def findings(self) -> pd.DataFrame:
        """The tests that are significant after every correction, the strongest first."""
        return self.significant("p_all_columns")

    def significant(self, p: str) -> pd.DataFrame:
        """Return the tests that are significant by one of their p values, the strongest first."""
        found = self.tests[self.tests[p] <= LEVEL]
        return found.iloc[np.lexsort([-found["g"].abs(), found[p]])]


def groups_of(plan: Plan, column: str) -> tuple[dict[str, str], bool]:
    """Return each recording's group, and whether numbers were split at their median for that."""
    cells, animals = groups.values_of(plan, column), groups.values_of(plan, "animal")
    if not groups.is_continuous(cells, animals):
        return cells, False
    numbers = groups.as_numbers(cells) or {}
    middle = np.median([value for _, value in {(animals[n], v) for n, v in numbers.items()}])
    return {n: f"{'above' if v > middle else 'up to'} {middle:g}" for n, v in numbers.items()}, True


def compare(
    plan: Plan,
    column: str,
    tallies: Mapping[str, Tally],
    behaviors: Sequence[str],
    motifs: Sequence[str],
    bodies: ExtraMeasures | None = None,
) -> Comparison:
    """Compare the groups of one column, without the recordings that leave it empty or are unfit.

    ``bodies`` are averaged over an animal's recordings.
    """
    (cells, split), animals = groups_of(plan, column), groups.values_of(plan, "animal")
    notes = ["Its numbers were split at their median."] * split
    used = plan.recordings.keys() - left_out(plan, tallies)
    pooled = defaultdict[tuple[str, str], list[str]](list)
    counts = {group: defaultdict[str, int](int) for group in cells.values()}
    for name, group in cells.items():
        counts[group]["recordings" if name in used else "excluded_recordings"] += 1
        if name in used:
            counts[group]["steps"] += tallies[name].steps
            counts[group]["excluded_steps"] += tallies[name].excluded_steps
            counts[group]["animals"] += (group, animals[name]) not in pooled
            pooled[group, animals[name]].append(name)
    keys = ["animals", "recordings", "excluded_recordings", "steps", "excluded_steps"]
    sizes = pd.DataFrame(
        [[g, *(counts[g][k] for k in keys)] for g in counts], None, ["group", *keys]
    )

    compared = [group for group in counts if counts[group]["animals"] >= 2]
    if not 2 <= len(compared) <= MAX_GROUPS:
        why = (
            f"It was not tested. That takes 2 to {MAX_GROUPS} groups of two or more animals each, "
            f"and it has {len(compared)} of those."
        )
        return Comparison(column, sizes, pd.DataFrame(), pd.DataFrame(), [why])
    if small := [group for group in counts if group not in compared]:
        notes.append(f"Left out, for having under two animals: {', '.join(small)}.")
    units = {unit: own for unit, own in pooled.items() if unit[0] in compared}
    rows = [
        measures(Tally.pooled([tallies[name] for name in names]), behaviors, motifs)
        | (pd.DataFrame([bodies[name] for name in names]).mean().to_dict() if bodies else {})
        for names in units.values()
    ]
    values = pd.DataFrame(
        [list(row.values()) for row in rows],
        pd.MultiIndex.from_tuples(list(units), names=["group", "animal"]),
        pd.MultiIndex.from_tuples(list(rows[0]), names=["family", "measure"]),
    )
    tests, least = contrast_groups(values, compared, plan.config.model.seed)
    if values.index.get_level_values("animal").has_duplicates:
        notes.append("Animals that are in several groups are compared with themselves.")
    found = Comparison(column, sizes, values, tests, notes, least_p=least)
    return found.among(1)


def contrast_groups(
    values: pd.DataFrame, names: list[str], seed: int
) -> tuple[pd.DataFrame, float]:
    """Test each pair of groups, with Bonferroni's correction for the pairs.

    Returns
    -------
    tests, least
        The latter is the smallest corrected p that the design allows.
    """
    tables, floors, pairs = [], [], list(combinations(names, 2))
    for a, b in pairs:
        first, second = (values.xs(name, level="group") for name in (a, b))
        both = first.index.intersection(second.index)
        ordered = (pd.concat([g.loc[both], g.drop(both)]).to_numpy(float) for g in (first, second))
        found = contrast_means(next(ordered), next(ordered), len(both), seed)
        found = found._replace(p_corrected=np.minimum(found.p_corrected * len(pairs), 1))
        tables.append(
            values.columns.to_frame(index=False).assign(first=a, second=b, **found._asdict())
        )
        floors.append(least_p(len(first), len(second), len(both)) * len(pairs))
    return pd.concat(tables, ignore_index=True), min(*floors, 1)


def contrast_means(first: np.ndarray, second: np.ndarray, pairs: int, seed: int) -> Contrast:
    """Like `contrast`, but each p is raised to that of a test that allows for unequal spread."""
    found = contrast(first, second, pairs, seed)
    tested = np.isfinite(found.p)
    counts, t = np.stack([found.n_first, found.n_second])[:, tested], found.t[tested]
    if pairs == len(first) == len(second):
        own = np.nan_to_num(2 * stdtr(counts.min(axis=0) - 1, -np.abs(t)))
    else:
        variances = [np.nanvar(group[:, tested], axis=0, ddof=1) for group in (first, second)]
        own = behrens_fisher_p(counts, np.stack(variances), t)
    found.p[tested] = np.maximum(found.p[tested], own)
    found.p_corrected[tested] = np.maximum(found.p_corrected[tested], holm(own))
    return found
