"""What the pages say of posture: each measure's source, and on how many steps it is known."""

from typing import Any

import numpy as np

from ethosplat.kinematics.sources import SPLATS, common_sources
from ethosplat.measurements.posture import VARIABLES
from ethosplat.measurements.table import Measurements
from ethosplat.project.plan import Plan

# A variable goes by the first measure that is made of it.
_TITLES = {name: key[1] for key, name in reversed(VARIABLES.items())}


def describe_posture(plan: Plan, measured: Measurements) -> dict[str, Any]:
    """Return the cohort's measures by their source, and the rows of each recording's table."""
    stores = {name: own.open("kinematics") for name, own in plan.recordings.items()}
    common = common_sources(stores[name] for name in measured.whole.index)
    by_source: dict[str, list[str]] = {}
    for variable, source in common.items():
        by_source.setdefault(source, []).append(_TITLES[variable].partition(" (")[0])
    tables: dict[str, list[dict[str, Any]]] = {name: [] for name in stores}
    for name, store in stores.items():
        valid = plan.recordings[name].open("track").read("valid").sum()
        for variable, source in store.attributes["posture_sources"].items():
            values = store.read(variable)
            known = values[np.isfinite(values)]
            row = {"measure": _TITLES[variable], "source": source, "share": len(known) / valid}
            row |= {"replaced": common.get(variable, source) != source}
            tables[name].append(row | {"quantiles": np.quantile(known, [0.05, 0.5, 0.95]).tolist()})
    return {"midline": SPLATS in by_source, "sources": by_source, "tables": tables}
