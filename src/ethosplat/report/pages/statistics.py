"""The report's statistics: each is written as a figure and a table, and described for its page."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ethosplat.compare.columns import compare_columns
from ethosplat.compare.means import LEVEL
from ethosplat.compare.primary import WHOLE_POSTURE, qualified
from ethosplat.compare.results import Comparison
from ethosplat.measurements.social import WHOLE_GROUP
from ethosplat.measurements.source import Key
from ethosplat.measurements.table import Measurements
from ethosplat.project.plan import Plan
from ethosplat.report.figures.comparisons import PANELS, most_telling, plot_comparison
from ethosplat.report.pages.difference import open_shapes, write_differences
from ethosplat.store.tables import write_csv

_MOST_ROWS = 30  # in a table of significant tests
_MOST_DRAWN = 12  # of their measures, which are drawn beside it


def write_comparisons(plan: Plan, measurements: Measurements, folder: Path) -> dict[str, Any]:
    """Return the ``comparisons``, and by reason the recordings that are ``uncompared``."""
    uncompared = dict[str, list[str]]()
    for name, reason in measurements.left_out.items():
        uncompared.setdefault(reason, []).append(name)
    found, shapes, described = compare_columns(plan, measurements), open_shapes(plan), []
    for number, comparison in enumerate(found, 1):
        stem = f"comparisons/{number}-{_slug(comparison.title)}"
        own: dict[str, Any] = {
            "column": " or ".join([comparison.title, *comparison.equivalent]),
            "factor": comparison.column,
            "across": comparison.across,
            "model": comparison.model,
            "split": list(comparison.split),
            "stem": stem,
            "notes": comparison.notes,
            "groups": comparison.groups.to_dict("records"),
            "tests": 0,
        }
        if len(comparison.tests):
            own |= _write(comparison, folder, stem)
            own["differences"] = postures = write_differences(shapes, comparison, folder, stem)
            own["findings"] += sum(posture["finding"] for posture in postures)
        described.append(own)
    primary, known = max((c.primary for c in found), default=()), measurements.recordings.count()
    return {
        "comparisons": described,
        "uncompared": uncompared if described else {},
        "primary_measures": [qualified(key) for key in primary],
        "unmeasured": [qualified(k) for k in primary if k != WHOLE_POSTURE and not known.get(k)],
        "measure_count": len(measurements.recordings.columns),
    }


def _write(comparison: Comparison, folder: Path, stem: str) -> dict[str, Any]:
    """Write one comparison's tables and figures, and return what its section says."""
    tests, values = comparison.tests, comparison.values
    write_csv(folder / f"{stem}-tests.csv", tests)
    write_csv(folder / f"{stem}-groups.csv", comparison.groups)

    def draw(name: str, measures: Sequence[Key]) -> str | None:
        if measures:
            plot_comparison(comparison, measures, folder / f"{stem}-{name}.svg")
        return f"{stem}-{name}" if measures else None

    figures = []
    for family in values.columns.unique("family"):
        shown = most_telling(comparison, family)
        file = draw(_slug(family), shown)
        write_csv(folder / f"{file}.csv", _dots(comparison, family))
        hidden = len(values[family].columns) - len(shown)
        figures.append({"family": family, "file": file, "hidden": hidden})
    primary, listed = tests[tests["primary"]], comparison.significant("p_corrected")
    listed = listed[~listed["primary"]]
    return {
        "tests": int(tests["p"].count()),
        "findings": len(comparison.findings),
        "found": _rows(comparison.findings.head(_MOST_ROWS)),
        "primary": _rows(primary),
        "primary_figure": draw("primary", _measures(primary)[:PANELS]),
        "listed": _rows(listed.head(_MOST_ROWS)),
        "unlisted": max(len(listed) - _MOST_ROWS, 0),
        "listed_figure": draw("strongest", _measures(listed)[:_MOST_DRAWN]),
        "other_tests": int(tests["p"].count() - primary["p"].count()),
        "other_significant": int((listed["p_all_columns"] <= LEVEL).sum()),
        "clusters": list(comparison.clusters),
        "figures": figures,
    }


def _dots(comparison: Comparison, family: str) -> pd.DataFrame:
    """Return a row for each dot of each measure, with its cage and the like."""
    dots = comparison.values[family].melt(ignore_index=False)
    clusters = {
        column if column not in (*dots.index.names, *dots.columns) else f"{column} (random)": [
            own[key[:2]] for key in dots.index
        ]
        for column, own in comparison.clusters.items()
    }
    return pd.concat([dots.reset_index(), pd.DataFrame(clusters)], axis=1)


def _measures(tests: pd.DataFrame) -> list[Key]:
    return list(dict.fromkeys(zip(tests["family"], tests["measure"], strict=True)))


def _rows(tests: pd.DataFrame) -> list[dict[str, Any]]:
    """Return tests with their measure's ``unit``, and the ``decimals`` that its interval earns."""
    rows = tests.to_dict("records")
    for row in rows:
        family = row["family"].removeprefix(WHOLE_GROUP)  # Its brackets hold no unit.
        units = re.findall(r"\(([^()]*)\)$", f"{row['measure']}\n{family}", re.MULTILINE)
        unit = units[0] if units else "per minute" * row["family"].endswith("per minute")
        width = row["difference_high"] - row["difference_low"] or abs(row["difference"]) or 1
        decimals = int(np.clip(1 - np.floor(np.log10(width)), 0, 8)) if np.isfinite(width) else 0
        row |= {"unit": "percentage points" if unit == "%" else unit, "decimals": decimals}
    return rows


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text))[:40]
