"""Strides, from where the paws are.

A paw is in swing while it moves forward faster than the body above it, and otherwise in stance.
That needs no paw's height, which cameras place poorly, and holds at any speed.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

PAWS = ("forepaw_left", "forepaw_right", "hindpaw_left", "hindpaw_right")
COLUMNS = (
    *("paw", "start_s", "lift_off_s", "stop_s", "duration_s", "length_mm", "speed_mm_s"),
    *("turning_deg_s", "duty_factor", "base_of_support_mm"),
)
WALKING = 1.0  # body sizes a second, from which an animal walks

_LEAST_SWING = 0.08  # body sizes that a paw gains on the body, beyond a keypoint's jitter
_PAUSE = 0.25  # of walking speed, under which a stride is broken off
_FASTEST = 1 / 3  # body sizes a step. Strides exceed a body size, so each spans over three steps.
_FEWEST_STEPS = 3  # in a stride. A shorter one is a keypoint's jump.
_DUTY_FPS = 19.5  # under which a swing is too brief to time
_SLIP = 0.5  # of the body's advance in a stride, by which the paw's may differ
_BRIDGED_S = 0.07  # between two sightings of a paw, which is under a swing's length
DROPPED = 1.5  # times the usual interval, from which frames are missing
_CREEP = 0.5  # of a stride, which a paw may seem to cover in stance. More shows a missed swing.
_JITTER_S = 0.03  # the standard deviation of the window through which swings are looked for
_SETTLED = 4  # steps of a stance that place its footprint


class Path(NamedTuple):
    """The body's smooth way over the floor. It is NaN on invalid steps.

    Attributes
    ----------
    time_s, heading_deg
        (steps,) each.
    position
        (steps, 2) in the floor frame, in mm.
    size_mm
        The cube root of the body's volume.
    """

    time_s: np.ndarray
    position: np.ndarray
    heading_deg: np.ndarray
    size_mm: float


class _Stance(NamedTuple):
    """When a paw lands and lifts, and its footprint as x + iy. The last lift-off is unknown."""

    touchdown_s: float
    lift_off_s: float
    footprint: complex


def find_strides(paws: np.ndarray, path: Path) -> pd.DataFrame:
    """Return a row of `COLUMNS` for each stride of forward walking, in order of time.

    A stride runs from one touchdown of a paw to its next. Those that are too fast for the frame
    rate are left out by the body's speed, since dropping the brief ones would favor long strides.

    Parameters
    ----------
    paws
        (steps, 4, 2) the `PAWS` in the floor frame, in mm, and NaN where unknown.
    """
    time_s, rows = path.time_s, list[tuple]()
    if len(time_s) <= _FEWEST_STEPS:
        return _table(rows)
    step_s, heading = float(np.median(np.diff(time_s))), np.exp(1j * np.radians(path.heading_deg))
    ahead = np.exp(1j * np.angle(heading[1:] + heading[:-1]))
    advance = (np.diff(path.position @ [1, 1j]) * ahead.conj()).real
    turn = np.angle(heading[1:] * heading[:-1].conj(), deg=True)
    walked, turned = (np.nancumsum(np.append(0, each)) for each in (advance, turn))
    halts = np.cumsum(np.append(0, ~(advance > _PAUSE * WALKING * path.size_mm * np.diff(time_s))))

    # In a turn, the body advances less at the inner paws than at the outer.
    places = paws @ [1, 1j]
    beside = ((places - (path.position @ [1, 1j])[:, None]) * heading.conj()[:, None]).imag
    sides = pd.DataFrame(beside).median().to_numpy()
    runs = [
        _stances(own, path, ahead, advance - side * np.radians(turn), step_s)
        for own, side in zip(places.T, sides, strict=True)
    ]
    for paw, own in enumerate(runs):
        pairs = [(*first, *second) for run in own for first, second in pairwise(run)]
        if not pairs:
            continue
        start, lift_off, first, stop, _, second = map(np.array, zip(*pairs, strict=True))
        distance, angle, halted = (
            np.interp(stop, time_s, total) - np.interp(start, time_s, total)
            for total in (walked, turned, halts)
        )
        duration, length = stop - start, np.abs(second - first)
        speed = distance / duration
        kept = (halted == 0) & (duration >= _FEWEST_STEPS * step_s)
        kept &= (speed >= WALKING * path.size_mm) & (speed * step_s <= _FASTEST * path.size_mm)
        kept &= np.abs(length - distance + sides[paw] * np.radians(angle)) <= _SLIP * distance
        kept &= ~(np.abs(np.interp(lift_off, time_s, places[:, paw]) - first) > _CREEP * length)
        duty = (lift_off - start) / duration * (1 if step_s * _DUTY_FPS <= 1 else np.nan)
        twin = _footprints_between([stance for run in runs[paw ^ 1] for stance in run], start, stop)
        leftward = ((twin - first) * np.exp(-1j * np.angle(second - first))).imag
        base = leftward if PAWS[paw].endswith("right") else -leftward
        columns = start, lift_off, stop, duration, length, speed, angle / duration, duty, base
        rows += [(PAWS[paw], *row) for row in np.column_stack(columns)[kept].tolist()]
    return _table(rows)


def stance_by_step(strides: pd.DataFrame, time_s: np.ndarray) -> np.ndarray:
    """Return (steps, 4): 1 where one of the `PAWS` is in stance, 0 in swing, NaN in no stride."""
    stance = np.full((len(time_s), len(PAWS)), np.nan, np.float32)
    edges = np.searchsorted(time_s, strides[["start_s", "lift_off_s", "stop_s"]].to_numpy())
    for paw, (start, lift_off, stop) in zip(strides["paw"], edges, strict=True):
        stance[start:stop, PAWS.index(paw)] = np.arange(start, stop) < lift_off
    return stance


def _table(rows: list[tuple]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[1:], float))
    return table.sort_values("start_s", ignore_index=True)


def _stances(
    paw: np.ndarray, path: Path, ahead: np.ndarray, advance: np.ndarray, step_s: float
) -> list[list[_Stance]]:
    """Return the stances of a (steps,) complex paw, in each stretch over which it is followed."""
    time_s, seen = path.time_s, np.flatnonzero(np.isfinite(paw))
    if len(seen) <= _FEWEST_STEPS:
        return []
    paw = np.interp(time_s, time_s[seen], paw[seen])
    gain = (np.diff(paw) * ahead.conj()).real - advance
    unseen_s = np.concatenate([[np.inf], np.diff(time_s[seen]), [np.inf]])
    unseen_s = unseen_s[np.searchsorted(seen, np.arange(len(gain)), side="right")]
    followed = np.isfinite(gain) & (unseen_s <= max(_BRIDGED_S, DROPPED * step_s))
    edges = np.flatnonzero(np.diff(followed, prepend=False, append=False)).reshape(-1, 2)
    least_mm = _LEAST_SWING * path.size_mm
    return [
        _within(paw[first : last + 1], time_s[first : last + 1], gain[first:last], least_mm)
        for first, last in edges
        if last - first > _FEWEST_STEPS
    ]


def _within(
    paw: np.ndarray, time_s: np.ndarray, gain: np.ndarray, least_mm: float
) -> list[_Stance]:
    """Find one stretch's stances, from the (steps - 1,) mm that the paw gains on the body."""
    lead, rate = np.cumsum(np.append(0, gain)), gain / np.diff(time_s)
    middles = (time_s[1:] + time_s[:-1]) / 2

    def instant(row: int) -> float:
        """When the paw is just as fast as the body, beside an extreme of its lead."""
        before, after = rate[row - 1 : row + 1]
        share = min(max(before / (before - after), 0), 1) if before != after else 0.5
        return middles[row - 1] + share * (middles[row] - middles[row - 1])

    stances, landings = [], _landings(lead, float(np.median(np.diff(time_s))), least_mm)
    for landing, following in pairwise([*landings, len(lead)]):
        lifting = landing + int(lead[landing:following].argmin())
        lift_off_s = instant(lifting) if following < len(lead) else np.nan
        # A paw still settles on its first step, and may be moved again once the walk has ended.
        standing = paw[landing + (lifting > landing + 1) : max(lifting, landing + 1)][:_SETTLED]
        stances.append(_Stance(instant(landing), lift_off_s, complex(standing.mean())))
    return stances


def _landings(lead: np.ndarray, step_s: float, least_mm: float) -> list[int]:
    """Return the rows at which a paw's lead peaks. Smoothing finds them, but does not time them."""
    spread = _JITTER_S / step_s
    peaks = find_peaks(gaussian_filter1d(lead, spread, mode="nearest"), prominence=least_mm)[0]
    reach = max(round(1.5 * spread), 1)
    around = (peaks[:, None] + np.arange(-reach, reach + 1)).clip(1, len(lead) - 2)
    return np.unique(around[np.arange(len(peaks)), lead[around].argmax(axis=1)]).tolist()


def _footprints_between(stances: list[_Stance], start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Return the footprint that is made in each span of time, or NaN unless there is just one."""
    times = np.array([stance.touchdown_s for stance in stances])
    footprints = np.array([*(stance.footprint for stance in stances), np.nan], complex)
    first, after = np.searchsorted(times, [start, stop])
    return np.where(after == first + 1, footprints[first], complex(np.nan, np.nan))
