"""What is compared of an animal's body: its build code, and plain measures."""

import numpy as np

from ethosplat.store.arrays import Store

BUILD = "build code"
BODY = "body"
VOLUME = "volume (mm³)"

# The body is as long as it is when stretched out, which is so for a small share of the time.
_PERCENTILES = {
    "length (mm)": ("body_length_mm", 90),
    "width (mm)": ("body_width_mm", 50),
}


def body_measures(morphology: Store, body: Store) -> dict[tuple[str, str], float]:
    """Return one recording's measures by family and name, or NaN if it never shows a body.

    The build code's dimensions that have collapsed are left out. They hold only traces of pose.
    """
    codes = morphology.read("build_code")
    known = np.isfinite(codes[:, 0])

    def percentile(values: np.ndarray, rank: int) -> float:
        values = values[known & np.isfinite(values)]
        return float(np.percentile(values, rank)) if len(values) else np.nan

    live = morphology.attributes["live_build"]
    found = {(BUILD, f"build {k + 1}"): percentile(codes[:, k], 50) for k in live}
    found[BODY, VOLUME] = percentile(body.read("volume_mm3"), 50)
    return found | {
        (BODY, name): percentile(morphology.read(variable), rank)
        for name, (variable, rank) in _PERCENTILES.items()
    }
