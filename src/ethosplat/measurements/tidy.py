"""The measures as one table, beside what the sheet says of each recording."""

import re
from os import PathLike

import numpy as np
import pandas as pd

from ethosplat.measurements.table import Measurements, measure_cohort
from ethosplat.project import groups
from ethosplat.project.plan import Plan
from ethosplat.wording import distinct

_OURS = ("recording", "bin", "start_s", "stop_s", "valid_s", "family", "measure", "value")


def measures(
    project: str | PathLike[str], bins: bool | float = False, wide: bool = False
) -> pd.DataFrame:
    """Return every measure of a project's finished recordings, as `ethosplat export measures` does.

    Parameters
    ----------
    project
        The project's folder.
    bins
        True for time bins in place of whole recordings, or their length in seconds.
    wide
        Whether each measure gets a column, and not a row.

    Examples
    --------
    >>> table = ethosplat.measures("lab", bins=300)
    >>> table.query("measure == 'speed (mm/s)'").groupby(["genotype", "bin"])["value"].mean()
    """
    plan = Plan.of_last_run(project)
    measured = measure_cohort(plan, None if isinstance(bins, bool) else bins)
    return tidy_table(plan, measured, bins is not False, wide)


def tidy_table(plan: Plan, measured: Measurements, binned: bool, wide: bool) -> pd.DataFrame:
    """Return a row for each recording or time bin and, unless ``wide``, for each measure."""
    values = measured.bins.dropna(axis=1, how="all") if binned else measured.whole
    places = values.index.to_frame(index=False)
    facts = {"recording": places["recording"]}
    columns = [*groups.NAMING, *groups.columns(plan)]
    for column, title in zip(columns, distinct(columns, _OURS, "sheet_"), strict=True):
        facts[title] = places["recording"].map(_cells(plan, column)).convert_dtypes()
    if binned:
        stop_s, valid_s = places["bin"] * measured.bin_s, measured.valid_s.to_numpy()
        facts |= {"bin": places["bin"], "start_s": stop_s - measured.bin_s, "stop_s": stop_s}
    else:
        valid_s = np.array([measured.tallies[name].seconds.sum() for name in values.index])
    table = pd.DataFrame(facts).assign(valid_s=valid_s.round(3))
    if wide:
        titles = [f"{family}: {name}" for family, name in values.columns]
        return pd.concat([table, pd.DataFrame(values.to_numpy(), columns=titles)], axis=1)
    keys = values.columns.to_frame(index=False)
    return table.merge(keys, how="cross").assign(value=values.to_numpy().ravel())


def _cells(plan: Plan, column: str) -> dict[str, str] | dict[str, float]:
    """Return a column with one spelling for each group, and as numbers if all cells are."""
    cells = groups.values_of(plan, column)
    if column == "animal":
        return {name: cell for name, cell in cells.items() if not plan.annotations[name].anonymous}
    numbers = None if column == "rig" else groups.as_numbers(cells)
    # A name such as the cage 007 keeps its zeros.
    return numbers if numbers and not any(re.match(r"0\d", c) for c in cells.values()) else cells
