"""Which consecutive steps the screen watches for a lag."""

from collections.abc import Callable, Sequence

import numpy as np

from ethosplat.rig.desync import Desync, find_desync
from ethosplat.rig.diagnosis import find_lags, find_moved, hints_at_lag
from ethosplat.rig.epipolar import Tangents

_BURSTS = 12  # parts of a recording, each of which is watched once
_BURST_STEPS = 36  # which show a lag of up to a quarter as many
_LONG_BURSTS = 2  # the most doubtful bursts, which are watched for longer
_LONG_STEPS = 240
_GLANCE = 3  # steps from one outline to the next, in a first look at a burst
_OFTEN = 0.75  # of those outlines, which a view must have for that look to tell anything
_FAST = 2.0  # tolerances moved just after a step, at which any lag shows


def choose_bursts(whole: range, steps: Sequence[int], moves: np.ndarray) -> list[range]:
    """Choose a burst where the animal is fast in each part of a recording, the fastest first.

    ``moves`` says how many tolerances it goes just after each of ``steps``.
    """
    if len(whole) <= _BURSTS * _BURST_STEPS:
        return [whole]
    # Where it is fast enough twice, the step nearer an end wins, since a lag lasts to an end.
    merit = np.minimum(moves, _FAST) + 1e-3 * np.abs(np.linspace(-1, 1, len(steps)))
    rows = [own[merit[own].argmax()] for own in np.array_split(np.arange(len(steps)), _BURSTS)]
    # Going back from a keyframe would mean decoding the whole group of pictures before it.
    return [_from(whole, steps[k], _BURST_STEPS) for k in sorted(rows, key=lambda k: -moves[k])]


def search(
    whole: range,
    bursts: Sequence[range],
    watch: Callable[[Sequence[int]], np.ndarray],
    measure: Callable[[np.ndarray], Tangents],
    tolerance_mm: float,
    suspect: bool,
) -> Desync | None:
    """Look for a lag in the bursts, and for longer around those that suggest one.

    ``watch`` outlines ascending steps, ``measure`` takes the tangents of outlines, and
    ``suspect`` says that the cameras disagree elsewhere.
    """
    outlines: dict[int, np.ndarray] = {}

    def outlined(ranges: Sequence[Sequence[int]]) -> list[np.ndarray]:
        if new := sorted(set().union(*ranges) - set(outlines)):
            outlines.update(zip(new, watch(new), strict=True))
        return [np.stack([outlines[step] for step in steps]) for steps in ranges]

    def watched(ranges: Sequence[range]) -> list[Tangents]:
        return [*map(measure, outlined(ranges))]

    def doubt(burst: Tangents) -> int:
        return 2 * bool(find_lags([burst], tolerance_mm)) + bool(find_moved(burst, tolerance_mm))

    if len(bursts) > 1 and not suspect:
        seen = watched(_unsure(bursts, outlined, measure, tolerance_mm))
        if not (seen and (any(map(doubt, seen)) or find_lags(seen, tolerance_mm))):
            return None
    long = seen = watched(bursts)
    # Short bursts only raise suspicion. In them a reflection can pass for a lag, and a long lag
    # for a bump.
    if len(bursts) > 1:
        doubts = np.array([*map(doubt, seen)])
        if not (suspect or doubts.any() or find_lags(seen, tolerance_mm)):
            return None
        firsts = [bursts[k].start for k in np.argsort(-doubts, kind="stable")[:_LONG_BURSTS]]
        long = watched([_from(whole, first - _LONG_STEPS // 3, _LONG_STEPS) for first in firsts])
    steps = np.array(sorted(outlines))
    runs = [range(s[0], s[-1] + 1) for s in np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1)]
    by_start = {run.start: own for run, own in zip(runs, watched(runs), strict=True)}
    return find_desync(by_start, long, tolerance_mm)


def _unsure(
    bursts: Sequence[range],
    outlined: Callable[[Sequence[Sequence[int]]], list[np.ndarray]],
    measure: Callable[[np.ndarray], Tangents],
    tolerance_mm: float,
) -> Sequence[range]:
    """Return the bursts that a look at every few steps does not clear."""
    glances, filled, unsure = [sorted({*b[::_GLANCE], b[-1]}) for b in bursts], [], []
    for burst, steps, outlines in zip(bursts, glances, outlined(glances), strict=True):
        rows = np.interp(burst, steps, range(len(steps)))
        before, after = (outlines[side(rows).astype(int)] for side in (np.floor, np.ceil))
        own = measure(before + (after - before) * (rows % 1)[:, None, None, None])
        shown = np.isfinite(outlines).all((2, 3)).mean(0)
        patchy = ((shown > 0) & (shown < _OFTEN)).any()
        if patchy or hints_at_lag([own], tolerance_mm) or find_moved(own, tolerance_mm):
            unsure.append(burst)
        filled.append(own)
    return bursts if hints_at_lag(filled, tolerance_mm) else unsure


def _from(whole: range, first: int, length: int) -> range:
    first = max(min(first, whole.stop - length), whole.start)
    return range(first, min(first + length, whole.stop))
