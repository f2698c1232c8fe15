"""Why views of one animal disagree: swapped videos, a lag, or a camera that has moved."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import Tangents, tangents

_FEWEST = 6  # steps that a conclusion rests on
_SEEN = 0.15  # of a run's steps, which a lag rests on. Among many lags, one fits any few.
_SUSPECTS = 4  # views that miss the most, among which a swap is sought
_SWAP_BEFORE = 2  # tolerances, by which swapped views miss at least
_SWAP_AFTER = 1.5  # tolerances, by which they miss at most once they are put right
_SWAP_RATIO = 0.4  # of the miss before, which may be left
_LAG_COST = 0.4  # by which the misses grow if every camera is called late, so that each earns it
_CLEAR_RATIO = 0.75  # of one miss, under which another is clearly less
_CLEAR_GAP = 0.12  # tolerances, by which it must be less too
_HINT_GAP = 0.05  # the same for a mere hint, since outlines between known ones show less
_PART = 1.5  # tolerances, by which a view must miss if it does in only a part of the recording
_UNSTEADY = 0.4  # of the usual miss, by which a moved camera's usually differs from it at most
_UNEQUAL = 0.6  # of another view's outline, under which one spans too little to be the same body


class MovedCamera(NamedTuple):
    """A view that misses the others by ``miss_mm``, from one row of the sample to another.

    Where only two cameras film, ``views`` has both, since either may be at fault. A ``steady`` miss
    is much the same at each step.
    """

    views: tuple[int, ...]
    miss_mm: float
    first: int
    last: int
    steady: bool


def find_swap(
    cameras: Sequence[Camera], outlines: np.ndarray, center: np.ndarray, tolerance_mm: float
) -> dict[int, int]:
    """Map each view whose outlines (T, C, K, 2) fit another camera far better to that camera."""

    def misses(order: Sequence[int]) -> np.ndarray:
        gaps = tangents([cameras[k] for k in order], outlines, center).gaps()
        return np.minimum(_median(np.abs(gaps).mean(-1)), 6 * tolerance_mm)

    views = list(range(len(cameras)))
    now = misses(views)
    suspects = np.argsort(-np.nan_to_num(_mean(now)))[:_SUSPECTS].tolist()
    best, found = _SWAP_RATIO, {}
    for others in permutations(suspects):
        swap = {a: b for a, b in zip(suspects, others, strict=True) if a != b}
        if not swap or any(cameras[a].size != cameras[b].size for a, b in swap.items()):
            continue
        before = _mean(now[list(swap)].ravel())
        if before > _SWAP_BEFORE * tolerance_mm:
            after = _mean(misses([swap.get(k, k) for k in views])[list(swap)].T)
            # Of two orders that fit alike, the one that moves fewer videos is the likelier.
            if after.max() < _SWAP_AFTER * tolerance_mm and (
                (score := after.mean() / before * (1 + 0.1 * len(swap))) < best
            ):
                best, found = score, swap
    return found


def find_lags(bursts: Sequence[Tangents], tolerance_mm: float) -> dict[int, int]:
    """Return how many steps later than most each other view began, from runs of steps.

    It looks for lags of up to a quarter of a run's length.
    """
    lags, before, after = _best_lags(bursts, tolerance_mm)
    if clearly_less(after, before, tolerance_mm):
        return {int(view): int(lags[view]) for view in np.flatnonzero(lags)}
    return {}


def hints_at_lag(bursts: Sequence[Tangents], tolerance_mm: float) -> bool:
    """Tell whether `find_lags` might find one, from runs in which most steps are interpolated."""
    _, before, after = _best_lags(bursts, tolerance_mm)
    return before - after > _HINT_GAP * tolerance_mm


def _best_lags(bursts: Sequence[Tangents], tolerance_mm: float) -> tuple[np.ndarray, float, float]:
    """Return the (C,) lags that fit best, and the miss across them without and with them."""
    reach = len(bursts[0].angles) // 4
    cap, views = 2 * tolerance_mm, np.arange(bursts[0].angles.shape[1])
    costs = _costs(bursts, range(-reach, reach + 1), tolerance_mm)
    costs = np.where(np.isnan(costs), costs[reach], costs)

    def pairs(lags: np.ndarray) -> np.ndarray:
        return costs[np.clip(lags[:, None] - lags + reach, 0, 2 * reach), views[:, None], views]

    def total(lags: np.ndarray) -> float:
        odd = len(lags) - np.unique(lags, return_counts=True)[1].max()
        return np.nansum(pairs(lags)) * (1 + _LAG_COST * odd / len(lags))

    starts = [reach - np.nan_to_num(costs[:, a], nan=cap).argmin(0) for a in views]
    starts = [np.where(np.isnan(costs[reach, a]), 0, lags) for a, lags in enumerate(starts)]
    lags = min([0 * views, *starts], key=total)
    for view in (*views, *views):
        choices = sorted(range(-reach, reach + 1), key=abs)
        lags = min((np.where(views == view, lag, lags) for lag in choices), key=total)
    values, counts = np.unique(lags, return_counts=True)
    lags = lags - values[counts.argmax()]

    between = lags[:, None] != lags
    before, after = (_mean(pairs(choice)[between]) for choice in (0 * lags, lags))
    return lags, float(before), float(after)


def misses_with(
    burst: Tangents, first: np.ndarray, second: np.ndarray, tolerance_mm: float
) -> tuple[float, float]:
    """Return the miss under each of two sets of lags (C,), of the views on which they differ."""
    a, b = np.nonzero((first - second)[:, None] != first - second)
    shifts, which = np.unique([lags[a] - lags[b] for lags in (first, second)], return_inverse=True)
    one, other = _mean(_costs([burst], shifts, tolerance_mm)[which.reshape(2, -1), a, b].T)
    return float(one), float(other)


def clearly_less(miss_mm: float, other_mm: float, tolerance_mm: float) -> bool:
    """Tell whether one miss is smaller than another by more than outlines err."""
    return miss_mm < _CLEAR_RATIO * other_mm and other_mm - miss_mm > _CLEAR_GAP * tolerance_mm


def _costs(bursts: Sequence[Tangents], lags: Iterable[int], tolerance_mm: float) -> np.ndarray:
    """Return (lags, C, C) the mean miss of view a at each step and view b so many steps later."""
    weights = [_motion_weights(burst, tolerance_mm) for burst in bursts]

    def cost_of(lag: int) -> np.ndarray:
        gaps = np.concatenate([burst.gaps(lag) for burst in bursts])
        own = np.concatenate([w[max(-lag, 0) : len(w) - max(lag, 0)] for w in weights])
        # What stays the same whichever way the animal goes is an error of the calibration.
        misses = np.minimum(np.abs(gaps - _median(gaps)), 2 * tolerance_mm).mean(-1)
        return _mean(own * misses, max(_FEWEST, round(_SEEN * len(gaps)))) / _mean(own + 0 * misses)

    return np.stack([cost_of(lag) for lag in lags])


def _motion_weights(burst: Tangents, tolerance_mm: float) -> np.ndarray:
    """Weigh steps (T, 1, 1) by how far the outlines go, since a lag shows only in motion."""
    turns = np.abs(np.angle(np.exp(1j * np.diff(burst.angles.mean(-1), axis=0, append=np.nan))))
    moves = _mean((turns * burst.lever_mm[..., 0]).reshape(len(turns), -1).T)
    smooth = uniform_filter1d(np.nan_to_num(moves).clip(0, tolerance_mm), 5)
    return smooth[:, None, None] ** 2 + 1e-9


def find_moved(
    sample: Tangents, tolerance_mm: float, filming: np.ndarray | None = None
) -> list[MovedCamera]:
    """Find views that miss two others or more: throughout, up to some row, or from some row on.

    Failing that, find two that miss each other where no more are ``filming``, a count for each row.
    """
    shifts = _shift(sample.gaps())
    paired = np.reshape(shifts.shape[1] if filming is None else filming, (-1, 1, 1)) == 2
    found = _missing(shifts, tolerance_mm, 2)
    return found or _missing(np.where(paired, shifts, np.nan), tolerance_mm, 1)


def find_unequal(sample: Tangents) -> tuple[int, int] | None:
    """Find a view whose outline usually spans far less than another's. A bump changes no size."""
    spans = np.diff(sample.angles)[..., 0]
    shares = np.nan_to_num(_median(spans / spans.swapaxes(1, 2)), nan=1)
    return divmod(int(shares.argmin()), len(shares)) if shares.min() < _UNEQUAL else None


def _missing(shifts: np.ndarray, tolerance_mm: float, witnesses: int) -> list[MovedCamera]:
    """Find views whose shifts (T, C, C) from so many ``witnesses`` are too large."""
    misses = np.abs(shifts)
    count, found = len(misses), list[MovedCamera]()
    stretches = [(slice(None), 1.0)]
    for length in range(_FEWEST, count - 2):
        stretches += [(slice(length), _PART), (slice(count - length, None), _PART)]
    while True:
        best, worst = 0.0, None
        for rows, strictness in stretches:
            typical = np.nan_to_num(_median(misses[rows]))
            far = typical > strictness * tolerance_mm
            scores = (far * np.log1p(typical / tolerance_mm)).sum(1) * (far.sum(1) >= witnesses)
            if scores.max() > best:
                best, view = scores.max(), int(scores.argmax())
                worst = view, far[view], typical[view]
        if worst is None:
            return found
        view, others, typical = worst
        share = _mean(np.minimum(misses[:, view, others] / typical[others], 1).T)
        running = np.append(0, np.cumsum(np.nan_to_num(share - 0.4)))
        stop = count - int((running - np.minimum.accumulate(running))[::-1].argmax())
        first = int(running[:stop].argmin())
        farthest = int(typical.argmax())
        own = shifts[first:stop, view, farthest]
        usual = np.nanmedian(own)
        steady = bool(np.nanmedian(np.abs(own - usual)) < _UNSTEADY * abs(usual))
        views = (view,) if witnesses > 1 else (view, farthest)
        found.append(MovedCamera(views, float(typical.max()), first, stop - 1, steady))
        misses[:, view], misses[:, :, view] = np.nan, np.nan


def typical_misses(sample: Tangents) -> np.ndarray:
    """Return each view's (C,) usual miss of the others in mm, NaN if it is too seldom seen."""
    return _mean(_median(np.abs(_shift(sample.gaps()))))


def _shift(gaps: np.ndarray) -> np.ndarray:
    """Return how far both tangents miss to one side. A reflection or lost head moves only one."""
    low, high = gaps[..., 0], gaps[..., 1]
    return np.minimum(np.abs(low), np.abs(high)) * (np.sign(low) + np.sign(high)) / 2


def _mean(values: np.ndarray, fewest: int = 1) -> np.ndarray:
    count = np.isfinite(values).sum(0)
    return np.nansum(values, 0) / np.where(count >= fewest, count, np.nan)


def _median(values: np.ndarray) -> np.ndarray:
    count = np.isfinite(values).sum(0)
    lower = np.take_along_axis(np.sort(values, 0), np.maximum(count - 1, 0)[None] // 2, 0)[0]
    return np.where(count >= _FEWEST, lower, np.nan)
