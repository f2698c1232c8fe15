"""The real mouse's track from two cameras, against that from four."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ethosplat.store.arrays import Store

from . import projects
from .relative import HERE

_TRACK = HERE.store(projects.MOUSE, "track")
_SPLITS = {"tune": slice(2200), "test": slice(2200, None)}  # Settings were chosen on the first.


def _steps(track: Store, wanted: Store, rows: slice) -> pd.DataFrame:
    """Return the errors of each step that is valid in both."""
    center, heading = (
        track.read(name, rows) - wanted.read(name, rows) for name in ("center", "heading_deg")
    )
    floors = [own.attributes["world_to_floor"][2][3] for own in (track, wanted)]
    columns = {"floor": floors[1] - floors[0], "center": np.linalg.norm(center, axis=1)}
    columns["heading"] = np.abs((heading + 180) % 360 - 180)
    return pd.DataFrame(columns | {"confidence": track.read("heading_confidence", rows)}).dropna()


def _scores(steps: pd.DataFrame) -> dict[str, float]:
    right = steps.heading < 90
    return {
        "floor_mm": steps.floor.mean(),
        "center_mm": steps.center.median(),
        "center_95_mm": steps.center.quantile(0.95),
        "heading_deg": steps.heading.median(),
        "heading_right": right.mean(),
        "confidence": steps.confidence.mean(),
        "confidence_if_right": steps.confidence[right].mean(),
        "confidence_if_wrong": steps.confidence[~right].mean(),
        "confidence_auc": roc_auc_score(right, steps.confidence) if not right.all() else np.nan,
    }


def tracks(runs: Path, data: Path, split: str, pairs: list[str]) -> tuple[str, dict[str, float]]:
    """Compare the floor, the center, the heading and its confidence, for pairs such as ``LR``."""
    made = projects.cylinder_pairs(runs, data, pairs)
    projects.run_all([*made.values()], _TRACK / "zarr.json")
    wanted = Store(made["four"] / _TRACK)
    steps = {pair: _steps(Store(made[pair] / _TRACK), wanted, _SPLITS[split]) for pair in pairs}
    steps["all"] = pd.concat(steps.values(), ignore_index=True)
    table = pd.DataFrame({name: _scores(own) for name, own in steps.items()})
    text = f"Two cameras' track against four cameras'\n{table.round(3).to_string()}"
    return text, table["all"].dropna().add_prefix("pair_").to_dict()
