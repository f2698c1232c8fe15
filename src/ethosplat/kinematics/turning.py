"""Which way an animal prefers to turn."""

from collections.abc import Sequence

import numpy as np

from ethosplat.kinematics.strides import Path

_TURN_S = 0.499  # over which a turn is taken, so that a sway or a tremor cancels
_LEAST_DEG_S = 30  # of a turn. A resting animal's heading wavers by less.
_LEAST_DEG = 90  # of turning in all, under which there is no bias to speak of


def turning_bias(path: Path, spans: Sequence[slice]) -> list[float]:
    """Return each span's turning to the left less that to the right, as a percentage of both.

    It is 100 for an animal that turns only left, as seen from above, however much it moves.
    """
    time_s = path.time_s
    # The body's axis has no head or tail, so a corrected heading is not a turn.
    change = (np.diff(path.heading_deg, prepend=path.heading_deg[:1]) + 90) % 180 - 90
    turned, gaps = np.nancumsum(change), np.cumsum(np.isnan(change))
    later = np.searchsorted(time_s, time_s + _TURN_S).clip(max=len(time_s) - 1)
    elapsed = time_s[later] - time_s
    whole = (gaps[later] == gaps) & (elapsed >= _TURN_S) & (elapsed <= 2 * _TURN_S)
    rate = np.where(whole, turned[later] - turned, 0) / np.maximum(elapsed, _TURN_S)
    turns = np.where(np.abs(rate) >= _LEAST_DEG_S, rate * np.diff(time_s, append=time_s[-1]), 0)
    totals = [(turns[span].sum(), np.abs(turns[span]).sum()) for span in spans]
    return [float(100 * net / both) if both >= _LEAST_DEG else np.nan for net, both in totals]
