"""Whether cameras are out of step throughout a recording, or only in a part of it.

A late start shifts all of a video alike. Frames that were dropped or doubled without a trace, and
a clock that drifts, shift only some of it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ethosplat.rig.diagnosis import clearly_less, find_lags, misses_with
from ethosplat.rig.epipolar import Tangents

_WINDOW = 24  # steps that are judged together
_NUDGE = 3  # steps of shift, which a window that is in step must fit worse
_SEARCHED = (36, 120, 240)  # steps in the windows that propose lags
_PROOF = 1.0  # tolerances, which the gains of two windows or more must add up to

# Consecutive steps' tangents, by their first step.
Runs = Mapping[int, Tangents]


class Desync(NamedTuple):
    """How many steps each view is ahead of most, outside of steps that are surely in step.

    Attributes
    ----------
    start, stop
        They bound the lag generously, and are None if it may reach the recording's ends.
    steady
        Whether it is the same throughout.
    """

    lags: dict[int, int]
    start: int | None
    stop: int | None
    steady: bool


def find_desync(runs: Runs, long: Sequence[Tangents], tolerance_mm: float) -> Desync | None:
    """Find the best proven lag. The ``long`` runs may prove one together that no window does."""
    views = next(iter(runs.values())).angles.shape[1]
    overall = find_lags(long, tolerance_mm) if long else {}
    proposed = [overall] + [
        find_lags([window], tolerance_mm)
        for length in _SEARCHED
        for _, window in _windows(runs, length // 2, length - length // 2)
    ]
    unique = {tuple(lags.get(view, 0) for view in range(views)) for lags in proposed if lags}
    candidates, best, found = np.array(sorted(unique)), 0.0, None
    for lags in candidates:
        named = {int(view): int(lags[view]) for view in np.flatnonzero(lags)}
        for gains, start, stop in _stretches(runs, lags, tolerance_mm):
            proven = len(gains) >= 2 and sum(gains) > _PROOF * tolerance_mm
            # What the long runs show together needs less proof, and none if no window is in step.
            if named == overall and (gains or (start is None and stop is None)):
                gains, proven = [*gains, tolerance_mm], True
            if proven and sum(gains) > best:
                best, found = sum(gains), (lags, Desync(named, start, stop, False))
    if found is None:
        return None
    lags, desync = found
    whole = desync.start is None and desync.stop is None
    rivals = (c for c in candidates if np.abs(c - lags).max() > 1)
    steady = whole and not any(_beats(runs, rival, lags, tolerance_mm) for rival in rivals)
    return desync._replace(steady=steady)


def _windows(runs: Runs, length: int, overlap: int = 0) -> Iterator[tuple[range, Tangents]]:
    """Cut the runs into windows of at least ``length + overlap`` steps, in order."""
    for first, run in sorted(runs.items()):
        if (count := (len(run.angles) - overlap) // length) > 0:
            for rows in np.array_split(np.arange(len(run.angles) - overlap), count):
                start, stop = int(rows[0]), int(rows[-1]) + 1 + overlap
                yield range(first + start, first + stop), run.part(slice(start, stop))


def _stretches(
    runs: Runs, lags: np.ndarray, tolerance_mm: float
) -> Iterator[tuple[list[float], int | None, int | None]]:
    """Yield what a shift gains in each stretch between windows that are in step, and its bounds."""
    nudge = lags.clip(-_NUDGE, _NUDGE)
    sound = [
        steps
        for steps, window in _windows(runs, _WINDOW)
        if clearly_less(*misses_with(window, 0 * lags, nudge, tolerance_mm), tolerance_mm)
    ]
    gains = []
    for steps, window in _windows(runs, _WINDOW, max(int(np.ptp(lags)) - _WINDOW // 4, 0)):
        before, after = misses_with(window, 0 * lags, lags, tolerance_mm)
        if clearly_less(after, before, tolerance_mm):
            gains.append((sum(s.start < steps.start for s in sound), before - after))
    starts, stops = [None, *(s.start for s in sound)], [*(s.stop for s in sound), None]
    grouped = {k: [gain for _, gain in own] for k, own in groupby(gains, lambda pair: pair[0])}
    for k, bounds in enumerate(zip(starts, stops, strict=True)):
        yield grouped.get(k, []), *bounds


def _beats(runs: Runs, rival: np.ndarray, lags: np.ndarray, tolerance_mm: float) -> bool:
    """Tell whether other lags are proven to fit some windows better."""
    gains = []
    for _, window in _windows(runs, _WINDOW, int(max(np.ptp(rival), np.ptp(lags)))):
        theirs, ours = misses_with(window, rival, lags, tolerance_mm)
        if clearly_less(theirs, ours, tolerance_mm):
            gains.append(ours - theirs)
    return len(gains) >= 2 and sum(gains) > _PROOF / 2 * tolerance_mm
