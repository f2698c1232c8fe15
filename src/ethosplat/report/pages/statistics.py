"""The report's statistics: each is written as a figure and a table, and described for its page."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ethosplat.compare.columns import compare_columns
from ethosplat.compare.comparison import Comparison, ExtraMeasures
from ethosplat.compare.posture import posture_measures
from ethosplat.measurements.eligibility import left_out
from ethosplat.measurements.tally import Tally
from ethosplat.project.plan import Plan
from ethosplat.report.figures.charts import plot_comparison
from ethosplat.store.tables import write_csv


def write_comparisons(
    plan: Plan,
    tallies: Mapping[str, Tally],
    bodies: ExtraMeasures,
    model: Mapping[str, Any],
    motifs: Sequence[str],
    folder: Path,
) -> dict[str, Any]:
    """Return the ``comparisons``, and by reason the recordings that are ``uncompared``."""
    reasons, uncompared = left_out(plan, tallies), dict[str, list[str]]()
    for name, reason in reasons.items():
        uncompared.setdefault(reason, []).append(name)
    postures = posture_measures(plan.project, [name for name in tallies if name not in reasons])
    bodies = {name: {**own, **bodies.get(name, {})} for name, own in postures.items()}
    besides = motifs if model["supervised"] else ()
    found = compare_columns(plan, tallies, model["behaviors"], besides, bodies)
    described = []
    for number, comparison in enumerate(found, 1):
        stem = f"comparisons/{number}-{_slug(comparison.column)}"
        figures = _write_comparison(comparison, folder, stem) if len(comparison.tests) else []
        described.append(
            {
                "column": " or ".join([comparison.column, *comparison.equivalent]),
                "stem": stem,
                "notes": comparison.notes,
                "groups": comparison.groups.to_dict("records"),
                "tests": int(comparison.tests["p"].count()) if figures else 0,
                "findings": len(comparison.findings) if figures else 0,
                "listed": comparison.significant("p_corrected").to_dict("records")
                if figures
                else [],
                "figures": figures,
            }
        )
    return {"comparisons": described, "uncompared": uncompared if described else {}}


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


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text))[:40]
