"""The page of measures: their tables, and each group's course over time."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from ethosplat.compare.together import OF_ALL, kinds_of
from ethosplat.measurements.eligibility import unsound
from ethosplat.measurements.social import SOCIAL, WHOLE_GROUP
from ethosplat.measurements.table import Measurements
from ethosplat.measurements.tidy import tidy_table
from ethosplat.project import groups
from ethosplat.project.plan import Plan
from ethosplat.report.figures.colors import GROUP_COLORS
from ethosplat.report.figures.time_courses import panels
from ethosplat.report.pages.templating import TEMPLATES
from ethosplat.store.tables import write_csv

_MOST_PANELS = 60  # in a figure. Twenty behaviors have 380 transitions.


def describe_measures(plan: Plan, measured: Measurements, folder: Path) -> dict[str, Any]:
    """Write the tables and the figures, and return what the page says."""
    for file, binned in (("recordings", False), ("bins", True)):
        table = tidy_table(plan, measured, binned, wide=True)
        write_csv(folder / f"measures/{file}.csv", table)
    known = measured.bins.dropna(how="all")
    splits = _splits(plan, known) if len(known.index.unique("bin")) > 1 else ()
    return {
        "count": len(measured.whole.columns),
        "bin_s": measured.bin_s,
        "unsound": unsound(measured.tallies),
        "courses": [
            {"column": column, "figures": _draw(plan, bins, cells, measured.bin_s, folder, number)}
            for number, (column, cells, bins) in enumerate(splits, 1)
        ],
    }


def _splits(plan: Plan, bins: pd.DataFrame) -> list[tuple[str, dict[str, str], pd.DataFrame]]:
    """Return each column that makes a few groups, or else one of all, with its cells and measures.

    If partners differ in it, the measures of whole groups go by their kinds instead.
    """
    names, together = list(bins.index.unique("recording")), groups.together_of(plan)
    shared, found = bins.columns.get_level_values("family") == WHOLE_GROUP, []
    for column in groups.columns(plan):
        every = groups.values_of(plan, column)
        cells, kinds = (
            {name: cell for name, cell in own.items() if name in names}
            for own in (every, kinds_of(every, together))
        )
        if 2 <= len(set(cells.values())) <= len(GROUP_COLORS):
            found.append((column, cells, bins.loc[:, ~shared] if kinds else bins))
            if shared.any() and 0 < len(set(kinds.values())) <= len(GROUP_COLORS):
                found.append((column + OF_ALL, kinds, bins.loc[:, shared]))
    return found or [("", dict.fromkeys(names, "all"), bins)]


def _draw(
    plan: Plan, bins: pd.DataFrame, cells: dict[str, str], bin_s: float, folder: Path, number: int
) -> list[dict[str, Any]]:
    """Draw a figure for each family, in which every animal or filmed group weighs the same."""
    names, animals = bins.index.get_level_values("recording"), groups.units_of(plan, cells)
    keys = [names.map(cells).rename("group"), names.map(animals).rename("animal"), "bin"]
    dots, shown = (
        bins.groupby(keys).mean().dropna(axis=1, how="all"),
        [*dict.fromkeys(cells.values())],
    )
    figures = []
    for place, family in enumerate(dots.columns.unique("family"), 1):
        social = family in (SOCIAL, WHOLE_GROUP)
        counted = [name for name in cells if plan.recordings[name].members or not social]
        counts = Counter(group for group, _ in {(cells[n], animals[n]) for n in counted})
        legend = [f"{group} (n = {counts[group]})" for group in shown]
        own, file = dots[family], f"measures/{number}-{place}.svg"
        largest = own.columns.isin(own.abs().mean().nlargest(_MOST_PANELS).index)
        picture = TEMPLATES.get_template("time-courses.svg.j2").render(
            panels(own.loc[:, largest], shown, bin_s), groups=legend, colors=GROUP_COLORS
        )
        (folder / file).write_text(picture, "utf-8")
        figures.append({"family": family, "file": file, "hidden": int((~largest).sum())})
    return figures
