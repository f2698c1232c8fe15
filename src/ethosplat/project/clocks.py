"""Lining cameras up in time: which frame of each shows which step."""

from collections.abc import Mapping
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from ethosplat.errors import InputError
from ethosplat.project.footage import step_count
from ethosplat.wording import listed

SAME_RATE = 0.05  # the share by which two frame rates may differ, and count as one
PAUSE_STEPS = 10  # An interval of more usual ones than this is a pause.
_USUAL = 31  # intervals that the local frame rate is judged on
_CATCH_UP = 8  # frames within which a late timestamp may be made up for
UNSTEADY = 0.25  # of a frame, by which a steady clock is never off
_SHARED_CLOCK_S = 60.0  # First times that lie further apart are those of separate clocks.
_ORDINARY = 0.45  # of the median interval, within which one counts toward the mean
_MEAN_RANGE = (0.8, 1.2)  # times the median interval, which that mean is held to
_DROPPED = 1.5  # periods, from which an interval hides a frame
_HURRIED = 0.9  # periods, under which a frame is catching up
_MATCHED = 0.75  # periods, within which software matches frames to those of one camera
_RATE_WINDOW_S = 0.2  # that a rate takes to measure, since timestamps are rounded
_RATE_WINDOW = 4  # frames, at least
_RATE_FRAMES = 20  # under which no change of rate is looked for
_MAX_RATES = 20  # stretches, after which the search ends


def count_periods(times: np.ndarray) -> np.ndarray:
    """Number a camera's frames by the period that they fall in, skipping those it dropped.

    Only intervals count, so a drifting clock or a change of rate skips nothing.
    """
    intervals = np.diff(times)
    skipped = np.zeros(len(times), np.int64)
    if len(intervals) > 1:
        rough = median_filter(intervals, min(_USUAL, len(intervals) | 1), mode="mirror")
        # The median of rounded timestamps is rounded too, so the ordinary intervals are averaged.
        ordinary = (np.abs(intervals / rough - 1) < _ORDINARY).astype(float)
        total, count = (uniform_filter1d(x, _USUAL) for x in (intervals * ordinary, ordinary))
        period = np.clip(total / np.maximum(count, 1e-9), *np.outer(_MEAN_RANGE, rough))
        long = np.flatnonzero(intervals > _DROPPED * period).tolist()
        for frame, following in zip(long, [*long[1:], len(intervals)], strict=False):
            # After a stall, a camera may deliver all that it held back in one quick burst.
            usual = max(period[frame], period[max(frame - _USUAL // 2, 0)])
            hurried = int(
                np.append(intervals[frame + 1 : following] < _HURRIED * usual, False).argmin()
            )
            later = np.arange(frame + 1, min(following, frame + max(hurried + 1, _CATCH_UP)) + 1)
            behind = (times[later] - times[frame]) / usual - (later - frame)
            skipped[frame + 1] = max(round(behind.min()), 0)
    return np.arange(len(times)) + np.cumsum(skipped)


def mean_rate(times: np.ndarray, numbers: np.ndarray | None = None) -> float:
    """Return frames per second, counting those that the times or the frames' ``numbers`` skip."""
    periods = count_periods(times) if numbers is None else numbers
    return round(float(np.ptp(periods) / (times[-1] - times[0])), 6)


def is_steady(times: np.ndarray) -> bool:
    """Tell whether a clock is so steady that its long intervals can only be dropped frames."""
    if len(times) < 3:
        return False
    frames = np.diff(times) / np.median(np.diff(times))
    return bool((np.abs(frames - frames.round().clip(1)) < UNSTEADY).all())


class FrameTiming(NamedTuple):
    """What is known of when each camera took its frames."""

    times: Mapping[str, np.ndarray]
    """In seconds."""
    logged: bool = False
    """Whether they come from files of timestamps."""
    numbers: Mapping[str, np.ndarray] = {}
    """Counts that skip the frames that were dropped, of the cameras that have one."""
    matched: bool = False
    """Whether equal numbers are one instant in all cameras."""
    keep_pauses: bool = False
    """Whether an instant that no camera saw stays a step, so that steps tell the time."""


def line_up(
    timing: FrameTiming, offsets: Mapping[str, int], videos: Path
) -> tuple[dict[str, np.ndarray], int]:
    """Return the step of each camera's every frame, and the number of steps."""
    times, logged, numbers, matched, keep_pauses = timing
    counts = {name: len(own) for name, own in times.items()}
    equal = len(set(counts.values())) == 1
    steps = {
        n: numbers[n] - numbers[n][0] if n in numbers else count_periods(times[n]) for n in times
    }
    if equal and not numbers and _together(list(times.values()), logged):
        steps = {name: np.arange(count) for name, count in counts.items()}
    firsts = {name: offsets.get(name, 0) for name in times}
    even = len({int(own[-1]) for name, own in steps.items() if name not in offsets}) <= 1
    one_clock = logged and np.ptp([own[0] for own in times.values()]) <= _SHARED_CLOCK_S
    # Counts that end alike are one count.
    if len(numbers) == len(times) and not logged:
        matched = len({int(own[-1]) for own in numbers.values()}) == 1
    if not (equal or even or one_clock or matched):
        raise InputError(_unequal(counts, steps, videos))
    if matched and not offsets:
        lowest = min(int(own[0]) for own in numbers.values())
        firsts = {name: int(own[0]) - lowest for name, own in numbers.items()}
    elif one_clock and not offsets:
        firsts = _late_starts(times, steps, even, videos)
    steps = {name: own + firsts[name] for name, own in steps.items()}
    seen = np.unique(np.concatenate([own[own >= 0] for own in steps.values()]))
    if keep_pauses and len(seen):
        seen = np.arange(seen[0], seen[-1] + 1)
    steps = {name: np.where(own < 0, -1, np.searchsorted(seen, own)) for name, own in steps.items()}
    return steps, step_count([int(own[-1]) for own in steps.values()])


def _unequal(counts: Mapping[str, int], steps: Mapping[str, np.ndarray], videos: Path) -> str:
    usual = median_high(int(own[-1]) for own in steps.values())
    odd = {name: usual - int(own[-1]) for name, own in steps.items() if own[-1] != usual}
    return (
        f"The videos {videos} have unequal frame counts: "
        f"{listed(f'{name} {count}' for name, count in counts.items())}, and their timestamps do "
        "not show which frames are lost. Restore a piece that is lost, or give the sheet's "
        "`timestamps`. Only if no frame was lost on the way, set its `offsets`: to "
        f"`{' '.join(f'{name}=0' for name in odd)}` if all began together, or to "
        f"`{' '.join(f'{name}={late}' for name, late in odd.items())}` if all ended together."
    )


def _late_starts(
    times: Mapping[str, np.ndarray], steps: Mapping[str, np.ndarray], even: bool, videos: Path
) -> dict[str, int]:
    """Read late starts off logged times, which may or may not be those of one clock."""
    earliest, longest = min(own[0] for own in times.values()), max(times.values(), key=len)
    period = np.median(np.diff(longest[:_USUAL])) if len(longest) > 1 else np.inf
    late = {name: round((own[0] - earliest) / period) for name, own in times.items()}
    # A computer stamps simultaneous frames up to about a frame apart.
    if max(late.values()) <= even:
        return dict.fromkeys(times, 0)
    if len({late[name] + own[-1] for name, own in steps.items()}) == 1:
        return late  # Cameras that end together by their times do share a clock.
    cell = " ".join(f"{name}={frames}" for name, frames in late.items() if frames)
    raise InputError(
        f"The timestamps of {videos} begin at different times. If the cameras share a clock, set "
        f"the sheet's `offsets` to `{cell}`. If they began together and each has its own clock, "
        f"set it to `{next(iter(times))}=0`."
    )


def _together(times: list[np.ndarray], logged: bool) -> bool:
    """Tell whether equally long videos are frame for frame alike.

    They are if they have the same intervals to within half a frame, or if each frame's logged time
    is nearer than a frame to that of one camera, to which the software has matched the others.
    """
    if not (intervals := np.diff(times)).size:
        return True
    period = np.median(intervals)
    return bool(np.ptp(intervals, axis=0).max() < period / 2) or (
        logged and any(np.abs(np.subtract(times, own)).max() < _MATCHED * period for own in times)
    )


def as_runs(steps: np.ndarray) -> list[tuple[int, int, int]] | None:
    """Shorten each frame's step to runs of (first step, first frame, count). None if alike."""
    frames = np.flatnonzero(steps >= 0)
    if np.array_equal(steps, np.arange(len(steps))):
        return None
    runs = np.split(frames, np.flatnonzero(np.diff(steps[frames]) > 1) + 1)
    return [(int(steps[run[0]]), int(run[0]), len(run)) for run in runs if len(run)]


def rate_changes(times: np.ndarray) -> list[tuple[int, float]]:
    """Return the first frame and the rate of each stretch that has a rate of its own."""
    if len(times) < _RATE_FRAMES:
        return []
    reach = max(round(_RATE_WINDOW_S / np.median(np.diff(times))), _RATE_WINDOW)
    ticks = count_periods(times)
    rates = (ticks[reach:] - ticks[:-reach]) / (times[reach:] - times[:-reach])
    rates = median_filter(rates, min(4 * reach + 1, len(rates) | 1), mode="mirror")
    stretches, first = list[tuple[int, float]](), 0
    while first < len(rates) and len(stretches) < _MAX_RATES:
        settled = min(first + reach, len(rates) - 1) if first else 0
        changed = np.flatnonzero(np.abs(rates[settled:] / rates[settled] - 1) > SAME_RATE)
        stretches.append((first and first + reach * 3 // 4, float(rates[settled])))
        first = settled + int(changed[0]) if len(changed) else len(rates)
    return stretches
