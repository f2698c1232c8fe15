"""Measurements that are made by hand, in place of a project's stores."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ethosplat.measurements.eligibility import left_out
from ethosplat.measurements.source import Key
from ethosplat.measurements.table import Measurements
from ethosplat.measurements.tally import Tally, measures
from ethosplat.project.plan import Plan


def from_tallies(
    plan: Plan,
    tallies: dict[str, Tally],
    behaviors: Sequence[str],
    further: Mapping[str, Mapping[Key, float]] | None = None,
) -> Measurements:
    """Return the tallies' measures and ``further`` ones, by recording, with no time bins."""
    rows = [
        {**measures(tallies[name], behaviors, ()), **(further or {}).get(name, {})}
        for name in plan.recordings
    ]
    whole = pd.DataFrame(rows, list(plan.recordings))
    whole.columns = pd.MultiIndex.from_tuples(whole.columns, names=["family", "measure"])
    reasons = left_out(plan, tallies)
    return Measurements(reasons, tallies, behaviors, (), whole, whole[:0], 1, pd.Series())
