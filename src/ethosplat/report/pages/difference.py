"""The test of whole postures on the Comparisons page, with its picture and its map."""

from pathlib import Path
from typing import Any

import pandas as pd

from ethosplat.compare.results import Comparison
from ethosplat.report.difference import TOO_FEW, PostureDifference, Summaries, open_shapes
from ethosplat.store.tables import write_csv

__all__ = ["open_shapes", "write_differences"]

_COLUMNS = ["first", "second", "p", "p_all_columns", "finding", "description"]


def write_differences(
    summaries: Summaries, comparison: Comparison, folder: Path, stem: str
) -> list[dict[str, Any]]:
    """Write a picture and a map for each pair of groups, and return what the page says of them."""
    described = []
    for number, design in enumerate(comparison.designs, 1):
        own: dict[str, Any] = {"first": design.first, "second": design.second, "finding": False}
        own |= {"verdict": TOO_FEW, "file": None}
        if found := PostureDifference.of(comparison, design, summaries):
            file = f"{stem}-whole-posture-{number}"
            found.save(folder / f"{file}.svg")
            write_csv(folder / f"{file}.csv", found.map)
            own |= {key: getattr(found, key) for key in [*_COLUMNS, "verdict"]}
            own |= {"file": file, "motif": found.shape.motif + 1}
        described.append(own)
    if described:
        write_csv(folder / f"{stem}-whole-posture.csv", pd.DataFrame(described, columns=_COLUMNS))
    return described
