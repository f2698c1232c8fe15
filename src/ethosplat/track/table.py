"""A recording's ``track.csv``."""

from pathlib import Path

import numpy as np
import pandas as pd

from ethosplat.store.arrays import Store
from ethosplat.store.schema import REASONS, STORES
from ethosplat.store.tables import write_csv


def write_table(path: Path, track: Store, body: Store | None = None) -> None:
    """Write the track with the body's measures, which are empty until there are any."""
    measures = dict(zip(("x_mm", "y_mm", "z_mm"), track.read("center").T, strict=True))
    measures |= {name: track.read(name) for name in ("heading_deg", "speed_mm_s")}
    unknown = np.full(len(track.steps), np.nan)
    measures |= {name: body.read(name) if body else unknown for name in STORES["body"]}
    if "identity_confidence" in track.names:
        measures["identity_confidence"] = track.read("identity_confidence")
    columns = {
        "step": track.steps,
        "time_s": track.read("time_s").round(6),
        "valid": track.read("valid"),
        "reason": pd.Categorical.from_codes(track.read("reason"), REASONS),
        **{name: values.astype(float).round(3) for name, values in measures.items()},
    }
    write_csv(path, pd.DataFrame(columns))
