"""Time bins: equal stretches from a recording's first step."""

from collections.abc import Iterable

import numpy as np
from pydantic import Field

from ethosplat.errors import InputError
from ethosplat.project.section import Section

MAX_BINS = 200  # in a recording
_ROUND_S = (5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400)
_USUAL_BINS = 12  # at most, in the median recording
_WHOLE = 0.95  # of a bin, which the last one must last. A shorter one's counts would seem low.


class MeasuresConfig(Section):
    """The [measures](measures.md) of each recording."""

    bin_s: float | None = Field(default=None, ge=1, le=1_000_000)
    """The length of a time bin, in seconds. If left out, it is the shortest round length that
    gives the median recording at most twelve bins."""


def bin_length(given_s: float | None, lengths_s: Iterable[float]) -> float:
    """Return the length of the bins for recordings of these lengths."""
    lengths = list(lengths_s) or [0]
    usual, longest = float(np.median(lengths)), max(lengths)
    if given_s is None:
        allowed = (s for s in _ROUND_S if _count(longest, s) <= MAX_BINS)
        return next((s for s in allowed if _count(usual, s) <= _USUAL_BINS), _ROUND_S[-1])
    if not (np.isfinite(given_s) and given_s > 0) or _count(longest, given_s) > MAX_BINS:
        raise InputError(
            f"Time bins of {given_s:g} s do not suit a recording of {longest:,.0f} s, which may "
            f"have {MAX_BINS} of them. Make them {np.ceil(longest / MAX_BINS):g} s or longer."
        )
    return given_s


def seconds_covered(time_s: np.ndarray, fps: float) -> float:
    """Return the time from the start of the first step to the end of the last."""
    return float(time_s[-1] - time_s[0]) + 1 / fps


def bin_rows(time_s: np.ndarray, fps: float, bin_s: float) -> list[slice]:
    """Return the rows of each whole bin. One that lies in a pause of the filming has none."""
    edges = bin_s * np.arange(_count(seconds_covered(time_s, fps), bin_s) + 1)
    # A step that begins on an edge belongs to the later bin, however its time was rounded.
    rows = np.searchsorted(time_s - time_s[0], edges - 0.01 / fps).tolist()
    return list(map(slice, rows, rows[1:]))


def _count(length_s: float, bin_s: float) -> int:
    return int(length_s / bin_s + 1 - _WHOLE)
