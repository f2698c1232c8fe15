"""What is compared of an animal's body: its build code, and plain measures."""

from collections.abc import Sequence

import numpy as np

from ethosplat.measurements.source import Key, Spans, Values
from ethosplat.project.plan import Plan
from ethosplat.store.arrays import Store

BUILD = "build code"
BODY = "body"
VOLUME = "volume (mm³)"

# The body is as long as it is when stretched out, which is so for a small share of the time.
_PERCENTILES = {
    "length (mm)": ("body_length_mm", 90),
    "width (mm)": ("body_width_mm", 50),
}
_BUILD_DIMENSIONS = 4  # as in morphology/vae.py, which needs PyTorch
KEYS = [(BUILD, f"build {k + 1}") for k in range(_BUILD_DIMENSIONS)]
KEYS += [(BODY, name) for name in (VOLUME, *_PERCENTILES)]


def morphology_measures(plan: Plan, spans: Spans) -> Values:
    """Return the `body_measures` of each span, if the project has morphology."""
    if not plan.config.morphology.enabled:
        return {}
    recordings = (plan.recordings[name] for name in spans)
    return {
        r.name: _of_spans(r.open("morphology"), r.open("body"), spans[r.name]) for r in recordings
    }


def body_measures(morphology: Store, body: Store) -> dict[Key, float]:
    """Return one recording's measures by family and name, or NaN if it never shows a body.

    The build code's dimensions that have collapsed are left out. They hold only traces of pose.
    """
    return _of_spans(morphology, body, [slice(None)])[0]


def _of_spans(morphology: Store, body: Store, spans: Sequence[slice]) -> list[dict[Key, float]]:
    codes = morphology.read("build_code")
    known, live = np.isfinite(codes[:, 0]), morphology.attributes["live_build"]
    series = {(BUILD, f"build {k + 1}"): (codes[:, k], 50) for k in live}
    series[BODY, VOLUME] = body.read("volume_mm3"), 50
    for name, (variable, rank) in _PERCENTILES.items():
        series[BODY, name] = morphology.read(variable), rank

    def percentile(values: np.ndarray, rank: int, rows: slice) -> float:
        values = values[rows][known[rows] & np.isfinite(values[rows])]
        return float(np.percentile(values, rank)) if len(values) else np.nan

    return [{key: percentile(*own, rows) for key, own in series.items()} for rows in spans]
