"""The measures as one table, beside what the sheet says of each recording."""

import re
import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ethosplat.errors import InputError
from ethosplat.measurements.table import Measurements, measure_cohort
from ethosplat.project import groups, naming
from ethosplat.project.plan import Plan
from ethosplat.store.arrays import is_finished
from ethosplat.wording import distinct, listed

_OURS = ("recording", "bin", "start_s", "stop_s", "valid_s", "family", "measure", "value")
_STORES = ("masks", "track", "body", "behavior", "kinematics", "gait")  # that the sources read
_CODE = r"0\d|\d{16}"  # As numbers, the cage 007 and a chip's long code would lose digits.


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
    plan, note = finished_cohort(project)
    if note:
        warnings.warn(note, stacklevel=2)
    measured = measure_cohort(plan, None if isinstance(bins, bool) else bins)
    return tidy_table(plan, measured, bins is not False, wide)


def finished_cohort(project: str | PathLike[str]) -> tuple[Plan, str | None]:
    """Return the last run's plan without its unfinished recordings, and what to say of it."""
    plan = Plan.of_last_run(project)
    stores = [*_STORES, *["morphology"] * plan.config.morphology.enabled]
    finished = {
        name: own
        for name, own in plan.recordings.items()
        if all(is_finished(own.store(store)) for store in stores)
        and all(is_finished(plan.project.store(member, "social")) for member in own.members)
    }
    if not finished:
        raise InputError(
            f"No recording in {plan.project.results} is finished. Run `ethosplat run`."
        )
    notes = []
    if waiting := [name for name in plan.recordings if name not in finished]:
        plan = plan.model_copy(update={"recordings": finished})
        notes.append(
            f"The cohort is measured without {listed(waiting)}, which `ethosplat run` has yet to "
            "finish. Posture, gait, tremor and latencies depend on the cohort, and may then change."
        )
    if unnamed := list(naming.needing_clicks(plan)):
        notes.append(
            f"The table leaves empty the animal of {listed(unnamed)}, and the cells in which a "
            f"group's rows differ. {naming.how_to_name(plan.recordings[unnamed[0]])}"
        )
    return plan, " ".join(notes) or None


def tidy_table(plan: Plan, measured: Measurements, binned: bool, wide: bool) -> pd.DataFrame:
    """Return a row for each recording or time bin and, unless ``wide``, for each measure."""
    plan = naming.as_known(plan)
    values = measured.bins.dropna(axis=1, how="all") if binned else measured.whole
    places = values.index.to_frame(index=False)
    facts = {"recording": places["recording"]}
    cells: dict[str, Mapping[str, Any]] = {name: _cells(plan, name) for name in groups.NAMING}
    if together := groups.together_of(plan):
        named = {name: naming.is_named(own) for name, own in plan.recordings.items()}
        cells |= {"together": together, "named": named}
    columns = groups.columns(plan)
    for column, title in zip(columns, distinct(columns, (*_OURS, *cells), "sheet_"), strict=True):
        cells[title] = _cells(plan, column)
    facts |= {title: places["recording"].map(own).convert_dtypes() for title, own in cells.items()}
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
    if not numbers or any(re.match(_CODE, cell) for cell in cells.values()):
        return cells
    # Cage 1.1 is not cage 1.10.
    return numbers if len(set(numbers.values())) == len(set(cells.values())) else cells
