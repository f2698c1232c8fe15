"""Pairing the sync pulses of two clocks, of which either may miss some or have extra ones."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from ethosplat.project.clocks import count_periods
from ethosplat.sampling import evenly

MAX_DRIFT = 2e-3  # Twice the error of calling 29.97 fps 30. Quartz clocks differ far less.
_ANCHORS = 12  # pulses, for each of which partners are tried
_NEIGHBORS = 12  # on either side of an anchor, whose pattern is looked for
_PARTNERS = 3  # of an anchor that are followed up
_NARROW = 1 / 8  # of the usual interval: the widest tolerance under which few pair by chance
_ON_BEAT = 0.2  # periods, within which a frame's pulse follows the one before
_BEAT_WINDOW = 31  # intervals, over which the period is judged
_BEAT_NEIGHBORS = 3  # on either side, of which a frame's pulse keeps the beat with most
_STRAY_WINDOW = 7  # pulses, by whose beat the middle one is judged
_STRAY = 0.02  # periods off that beat, under which no pulse is a stray one
_STRAY_SPREADS = 5  # times the usual jitter, likewise


class Pairs(NamedTuple):
    """The (M,) ascending places of the same pulses among the video's, and among the signals'."""

    video: np.ndarray
    signals: np.ndarray


def fit_line(video_s: np.ndarray, signal_s: np.ndarray) -> np.polynomial.Polynomial:
    """Return the least-squares line from one clock to the other. It is exact for Unix times."""
    return np.polynomial.Polynomial.fit(video_s, signal_s, 1)


def pair_sparse(video_s: np.ndarray, signal_s: np.ndarray, tolerance_s: float) -> list[Pairs]:
    """Return the distinct ways to pair two lists of ascending seconds, the fullest first."""
    tolerance_s = min(tolerance_s, _NARROW * np.median(np.diff(video_s)))
    found: list[Pairs] = []
    for anchor in evenly(range(len(video_s)), _ANCHORS):
        around = video_s[max(anchor - _NEIGHBORS, 0) : anchor + _NEIGHBORS + 1] - video_s[anchor]
        votes = np.zeros(len(signal_s), int)
        for lag in around:
            votes += _nearest(signal_s, signal_s + lag)[1] < tolerance_s + MAX_DRIFT * abs(lag)
        for partner in np.argsort(-votes, kind="stable")[:_PARTNERS]:
            if not any(((own.video == anchor) & (own.signals == partner)).any() for own in found):
                found.append(_grow(video_s, signal_s, anchor, partner, tolerance_s))
    distinct: list[Pairs] = []
    for own in sorted(found, key=lambda own: -len(own.video)):
        if not any(_shared(own, other) > len(own.video) / 2 for other in distinct):
            distinct.append(own)
    return distinct


def number_frame_pulses(pulse_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pulses that keep the frames' beat, and the period that each falls in, from 0."""
    gaps = np.diff(pulse_s)
    period = median_filter(gaps, min(_BEAT_WINDOW, len(gaps) | 1), mode="mirror")
    period, votes = np.append(period, period[-1]), np.zeros(len(pulse_s), int)
    for step in range(1, _BEAT_NEIGHBORS + 1):
        beats = (pulse_s[step:] - pulse_s[:-step]) / period[step:]
        agree = np.abs(beats - beats.round().clip(1)) < _ON_BEAT
        votes[step:] += agree
        votes[:-step] += agree
    kept, period = pulse_s[votes >= 2], period[votes >= 2]
    # A contact that bounces gives a second pulse just after the true one.
    kept = kept[np.diff(kept, prepend=-np.inf) > period / 2]
    beats = count_periods(kept)
    if (
        len(kept) > _STRAY_WINDOW
    ):  # A stray pulse may stand in for a missed one, or precede its own.
        usual = np.ptp(kept) / beats[-1]
        late = kept - kept[0] - usual * beats
        off = np.abs(late - median_filter(late, _STRAY_WINDOW, mode="nearest"))
        sound = off <= max(_STRAY * usual, _STRAY_SPREADS * np.quantile(off, 0.75))
        kept, beats = kept[sound], beats[sound]
    return kept, beats


def _nearest(times: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    after = np.searchsorted(times, targets).clip(1, len(times) - 1)
    nearest = after - (targets - times[after - 1] < times[after] - targets)
    return nearest, np.abs(times[nearest] - targets)


def _grow(
    video_s: np.ndarray, signal_s: np.ndarray, anchor: int, partner: int, tolerance_s: float
) -> Pairs:
    """Spread outward from one pair, so that the drift is known before it adds up."""
    video_s, signal_s = video_s - video_s[anchor], signal_s - signal_s[partner]
    pairs, reach = Pairs(np.array([anchor]), np.array([partner])), 2
    while reach < 8 * len(video_s):
        known, partners = video_s[pairs.video], signal_s[pairs.signals]
        centered, span = known - known.mean(), max(np.ptp(known), tolerance_s)
        drift = centered @ (partners - known) / max(centered @ centered, tolerance_s**2)
        near = np.arange(max(anchor - reach, 0), min(anchor + reach + 1, len(video_s)))
        rate = 1 + np.clip(drift, -MAX_DRIFT, MAX_DRIFT)
        nearest, miss = _nearest(signal_s, partners.mean() + rate * (video_s[near] - known.mean()))
        beyond = np.abs(video_s[near] - video_s[near].clip(known[0], known[-1]))
        fits = np.flatnonzero(miss < tolerance_s + min(MAX_DRIFT, tolerance_s / span) * beyond)
        fits = fits[np.argsort(miss[fits], kind="stable")]
        taken, first = np.unique(nearest[fits], return_index=True)
        if not len(taken):
            break
        pairs, reach = Pairs(near[fits[first]], taken), 2 * reach
    return pairs


def _shared(one: Pairs, other: Pairs) -> int:
    _, here, there = np.intersect1d(one.video, other.video, return_indices=True)
    return int((one.signals[here] == other.signals[there]).sum())
