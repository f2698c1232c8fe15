"""Which recordings are filmed alike enough to compare their tremor and duty factor.

Both depend on the frame rate. The noise that is taken off a spectrum is the median up to half of
it, and a swing of few frames seems longer. So groups that were filmed at two rates would differ.
"""

from collections.abc import Mapping

import numpy as np

from ethosplat.kinematics.tremor import bands_at
from ethosplat.project.plan import Plan

_ALIKE = 1.1  # times, within which two rates are one. Rounded timestamps err by up to half of it.


def frame_rates(plan: Plan) -> dict[str, float]:
    """Return each recording's usual frames a second, which dropped frames leave as they are."""
    rates = {}
    for name, recording in plan.recordings.items():
        intervals = np.diff(recording.open("track").read("time_s"))
        rates[name] = float(1 / np.median(intervals)) if len(intervals) else recording.fps
    return rates


def at_usual_rate(rates: Mapping[str, float]) -> set[str]:
    """Return the recordings at the commonest rate, of those that show a tremor if any does.

    Examples
    --------
    >>> sorted(at_usual_rate({"a": 29.97, "b": 30, "c": 60, "d": 15, "e": 15, "f": 15}))
    ['a', 'b']
    """

    def alike(rate: float) -> set[str]:
        return {name for name, own in rates.items() if 1 / _ALIKE <= own / rate <= _ALIKE}

    return alike(max(rates.values(), key=lambda r: (bool(bands_at(r / 2)), len(alike(r)), r)))
