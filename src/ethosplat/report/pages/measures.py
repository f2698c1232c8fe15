"""The page of measures: their tables, and each group's course over time."""

from pathlib import Path
from typing import Any

import pandas as pd

from ethosplat.measurements.eligibility import unsound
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
    splits = (
        _splits(plan, list(known.index.unique("recording")))
        if len(known.index.unique("bin")) > 1
        else {}
    )
    return {
        "count": len(measured.whole.columns),
        "bin_s": measured.bin_s,
        "unsound": unsound(measured.tallies),
        "courses": [
            {"column": column, "figures": _draw(plan, known, cells, measured.bin_s, folder, number)}
            for number, (column, cells) in enumerate(splits.items(), 1)
        ],
    }


def _splits(plan: Plan, names: list[str]) -> dict[str, dict[str, str]]:
    """Return each recording's group by each column that makes a few, or else one group of all."""
    found = {}
    for column in groups.columns(plan):
        cells = {n: cell for n, cell in groups.values_of(plan, column).items() if n in names}
        if 2 <= len(set(cells.values())) <= len(GROUP_COLORS):
            found[column] = cells
    return found or {"": dict.fromkeys(names, "all")}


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
    counts = {group: len({animals[n] for n in cells if cells[n] == group}) for group in shown}
    legend, figures = [f"{group} (n = {count})" for group, count in counts.items()], []
    for place, family in enumerate(dots.columns.unique("family"), 1):
        own, file = dots[family], f"measures/{number}-{place}.svg"
        largest = own.columns.isin(own.abs().mean().nlargest(_MOST_PANELS).index)
        picture = TEMPLATES.get_template("time-courses.svg.j2").render(
            panels(own.loc[:, largest], shown, bin_s), groups=legend, colors=GROUP_COLORS
        )
        (folder / file).write_text(picture, "utf-8")
        figures.append({"family": family, "file": file, "hidden": int((~largest).sum())})
    return figures
