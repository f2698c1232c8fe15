"""Latencies, of which only a bound is known for an animal that never came."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.measurements.source import Key

_SHORTEST = 0.1  # of the recordings, which may have been cut short
_CUT_SHORT = 0.5  # of the time of the next longer one, under which they were


class Watch(NamedTuple):
    """A whole recording's measures, how long it was observed, and whether the event came."""

    values: dict[Key, float]
    observed_s: float
    came: bool


def cap_latencies(key: Key, watches: Sequence[Watch]) -> None:
    """Cap one measure's latencies at the least bound that is known of an animal that never came.

    Otherwise a group that was filmed for longer would seem slower. But the odd recording that was
    cut short would erase all others' latencies, so it gets none itself.
    """
    usual_s = np.quantile([own.observed_s for own in watches], _SHORTEST, method="higher")
    absent = [own for own in watches if not own.came]
    for own in absent:
        if own.observed_s < _CUT_SHORT * usual_s:
            own.values[key] = np.nan
    cap_s = np.nanmin([np.inf, *(own.values[key] for own in absent)])
    for own in watches:
        own.values[key] = float(np.minimum(own.values[key], cap_s))
