"""The report's statistics: each is written as a figure and a table, and described for its page."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ethosplat.compare.comparison import Comparison, compare
from ethosplat.compare.measures import Tally
from ethosplat.project import groups
from ethosplat.project.plan import Plan
from ethosplat.report.charts import plot_comparison, plot_validation
from ethosplat.store.tables import write_csv


def write_comparisons(
    plan: Plan,
    tallies: Mapping[str, Tally],
    bodies: Mapping[str, Mapping[tuple[str, str], float]],
    model: Mapping[str, Any],
    folder: Path,
) -> list[dict[str, Any]]:
    """Compare by each column that is not the same throughout: the metadata, and the rig."""
    columns = [*groups.columns(plan), "rig"]
    columns = [name for name in columns if len(set(groups.values_of(plan, name).values())) > 1]
    described = []
    for number, column in enumerate(columns, 1):
        comparison = compare(plan, column, tallies, model["behaviors"], model["supervised"], bodies)
        stem = f"comparisons/{number}-{_slug(column)}"
        figures = _write_comparison(comparison, folder, stem) if len(comparison.tests) else []
        described.append(
            {
                "column": column,
                "stem": stem,
                "notes": comparison.notes,
                "groups": comparison.groups.to_dict("records"),
                "tests": int(comparison.tests["p"].count()) if figures else 0,
                "findings": comparison.findings.to_dict("records") if figures else [],
                "figures": figures,
            }
        )
    return described


def _write_comparison(comparison: Comparison, folder: Path, stem: str) -> list[dict[str, Any]]:
    write_csv(folder / f"{stem}-tests.csv", comparison.tests)
    write_csv(folder / f"{stem}-groups.csv", comparison.groups)
    figures = []
    for family in comparison.values.columns.unique("family"):
        file = f"{stem}-{_slug(family)}"
        dots = comparison.values[family].melt(ignore_index=False).reset_index()
        write_csv(folder / f"{file}.csv", dots)
        hidden = plot_comparison(comparison, family, folder / f"{file}.svg")
        figures.append({"family": family, "file": file, "hidden": hidden})
    return figures


def write_validation(results: list[dict[str, Any]], behaviors: list[str], folder: Path) -> None:
    """Write ``validation.svg``, and tables of F1 and confusion for every kind of features."""
    plot_validation(results[0], behaviors, folder / "validation.svg")
    scores, confusions = [], []
    for result in results:
        about = {"features": result["features"], "recordings": len(result["recordings"])}
        for name, f1, row in zip(behaviors, result["f1"], result["confusion"], strict=True):
            scores.append(about | {"behavior": name, "steps": sum(row), "f1": f1})
            for predicted, steps in zip(behaviors, row, strict=True):
                confusions.append(about | {"scored": name, "predicted": predicted, "steps": steps})
    write_csv(folder / "validation.csv", pd.DataFrame(scores))
    write_csv(folder / "confusion.csv", pd.DataFrame(confusions))


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text))[:40]
