"""Measures of gait, as if every animal walked straight and at the same speed.

A slower animal takes shorter and fewer strides, and stands longer on each paw. So each measure is
regressed on speed and turning within recordings, with one slope for the cohort, as in an analysis
of covariance. A recording's value is the trimmed mean of its adjusted strides.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation, trim_mean

from ethosplat.kinematics.gait_store import open_path
from ethosplat.kinematics.sources import SPLATS, common_sources, read_from
from ethosplat.kinematics.strides import Path
from ethosplat.kinematics.turning import turning_bias
from ethosplat.measurements.rates import at_usual_rate, frame_rates
from ethosplat.measurements.source import Key, Spans, Values
from ethosplat.project.plan import Plan, Recording

GAIT = "gait"
LENGTH = GAIT, "stride length (mm)"
RELATIVE_LENGTH = GAIT, "stride length (body lengths)"
CADENCE = GAIT, "cadence (strides/s)"
DUTY = GAIT, "duty factor"
FORE_BASE = GAIT, "fore base of support (mm)"
HIND_BASE = GAIT, "hind base of support (mm)"
TURNING = GAIT, "turning bias (% to the left)"
KEYS: list[Key] = [LENGTH, RELATIVE_LENGTH, CADENCE, DUTY, FORE_BASE, HIND_BASE, TURNING]
SIZE_FREE = {RELATIVE_LENGTH, TURNING}
FEWEST_STRIDES = 6  # that give a measure

_TRIMMED = 0.2  # of the strides at each end, since a missed touchdown doubles a stride
_OUTLYING = 3  # robust standard deviations, beyond which a stride has no say in the slopes
_BODY = "nose_to_tail_mm"  # the length that strides are relative to
_LOGARITHMIC = (LENGTH, RELATIVE_LENGTH, CADENCE)  # which follow a power of the speed


class Walker(NamedTuple):
    """A recording's table of `find_strides`, its path, and its body's length in mm as it walks."""

    strides: pd.DataFrame
    path: Path
    length_mm: float


def gait_measures(plan: Plan, spans: Spans) -> Values:
    """Return the turning bias, and the strides' measures where the paws have the usual source."""
    sources = {n: own.open("gait").attributes["paw_source"] for n, own in plan.recordings.items()}
    usual = commonest_source(sources.values())
    paths = {name: open_path(plan.recordings[name]) for name in spans}
    postures = common_sources(plan.recordings[name].open("kinematics") for name in spans)
    timed = at_usual_rate(frame_rates(plan))
    walkers = {
        name: _open(plan.recordings[name], paths[name], postures, name in timed)
        for name in spans
        if usual and sources[name] == usual
    }
    values = stride_measures(walkers, spans)
    return {
        name: [
            (values[name][k] if name in values else {}) | {TURNING: bias}
            for k, bias in enumerate(turning_bias(paths[name], own))
        ]
        for name, own in spans.items()
    }


def commonest_source(sources: Iterable[str]) -> str:
    """Return the one source of paws whose strides are measured, which is empty if there is none.

    Tools put a paw's point at different places, which would look like another gait.
    """
    counts = Counter(filter(None, sources))
    return max(sorted(counts), key=counts.__getitem__, default="")


def stride_measures(walkers: Mapping[str, Walker], spans: Spans) -> Values:
    """Return the measures of each span's strides, at the median of the recordings' speeds."""
    values: Values = {name: [{} for _ in spans[name]] for name in walkers}
    walkers = {name: own for name, own in walkers.items() if len(own.strides) >= FEWEST_STRIDES}
    cases = {name: _cases(own) for name, own in walkers.items()}
    for key in next(iter(cases.values()), ()):
        logarithmic = key in _LOGARITHMIC
        adjusted = _adjusted([own[key] for own in cases.values()])
        for (name, walker), own in zip(walkers.items(), adjusted, strict=True):
            rows = np.searchsorted(walker.path.time_s, walker.strides["start_s"])
            for span, found in zip(spans[name], values[name], strict=True):
                first, stop, _ = span.indices(len(walker.path.time_s))
                inside = own[(rows >= first) & (rows < stop) & np.isfinite(own)]
                if len(inside) >= FEWEST_STRIDES:
                    typical = trim_mean(inside, _TRIMMED)
                    found[key] = float(np.exp(typical) if logarithmic else typical)
    return values


def _open(recording: Recording, path: Path, postures: Mapping[str, str], timed: bool) -> Walker:
    """Read the length from the cohort's source of ``postures``, and duty factors if ``timed``."""
    strides = pd.read_csv(recording.project.folder(recording.name) / "strides.csv")
    if not timed:
        strides["duty_factor"] = np.nan
    lengths = read_from(recording.open("kinematics"), _BODY, postures.get(_BODY, SPLATS))
    walking = lengths[np.searchsorted(path.time_s, strides["start_s"])]
    return Walker(strides, path, float(pd.Series(walking).median()))


def _cases(walker: Walker) -> dict[Key, np.ndarray]:
    """Return (strides, 4) for each measure: its value, the log of speed, and two terms of turning.

    A turn shortens all strides, and those of the inner paws most. The hind paws give the rhythm,
    since the forepaws are often hidden, and also reach and groom.
    """
    strides = walker.strides
    hind, right = strides["paw"].str.startswith("hind"), strides["paw"].str.endswith("right")
    speed, length = np.log(strides["speed_mm_s"]), np.log(strides["length_mm"].where(hind))
    curve = np.radians(strides["turning_deg_s"]) / strides["speed_mm_s"] * walker.path.size_mm
    turning = np.log1p(curve**2), curve.where(right, -curve)
    body = np.log(walker.length_mm)
    columns = {
        LENGTH: (length, speed),
        # Animals of different sizes walk alike at the same Froude number.
        RELATIVE_LENGTH: (length - body, speed - body / 2),
        CADENCE: (-np.log(strides["duration_s"].where(hind)), speed),
        DUTY: (strides["duty_factor"].where(hind), speed),
        FORE_BASE: (strides["base_of_support_mm"].where(~hind), speed),
        HIND_BASE: (strides["base_of_support_mm"].where(hind), speed),
    }
    return {key: np.column_stack([*own, *turning]) for key, own in columns.items()}


def _adjusted(cases: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return each recording's values of `_cases`, moved to the usual speed and a straight path."""
    known = [own[np.isfinite(own).all(axis=1)] for own in cases]
    if not (known := [own for own in known if len(own)]):
        return [own[:, 0] for own in cases]
    centered = np.concatenate([own - own.mean(axis=0) for own in known])
    slopes = np.linalg.lstsq(centered[:, 1:], centered[:, 0])[0]
    misses = centered[:, 0] - centered[:, 1:] @ slopes
    spread = median_abs_deviation(misses, scale="normal")
    fitted = centered[np.abs(misses - np.median(misses)) <= _OUTLYING * spread]
    fitted -= fitted.mean(axis=0)
    slopes = np.linalg.lstsq(fitted[:, 1:], fitted[:, 0])[0]
    # If all animals only circle, the slopes say nothing of a straight path.
    straightest = min(own[:, 2].min() for own in known)
    usual = np.median([np.median(own[:, 1]) for own in known]), straightest, 0
    return [own[:, 0] - (own[:, 1:] - usual) @ slopes for own in cases]
