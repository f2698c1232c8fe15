"""Measures that add up over recordings: time budgets, bouts, transitions and motion."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from ethosplat.behavior.bouts import durations, find_bouts
from ethosplat.behavior.merging import merge
from ethosplat.store.arrays import Store
from ethosplat.store.schema import EXCLUDED

BUDGET = "time budget (%)"
LENGTH = "bout length (s)"
RATE = "bouts per minute"
TRANSITION = "transitions (%)"
MOTIFS = "motif budget (%)"
MOTION = "motion"
_MOTION = ("speed (mm/s)", "height (mm)", "turning (degrees/s)")
_BRIDGED_S = 0.5  # A gap of invalid steps up to this long does not end a bout.
_TURN_S = 0.199  # just under 0.2, so that rounding moves no step across it


class Tally(NamedTuple):
    """Sums over a recording, which add up over an animal's recordings.

    ``excluded_steps`` are all invalid ones, and ``lost_steps`` those that the user did not exclude.
    ``bout_s`` is each behavior's time with brief gaps filled in. ``motion`` holds time integrals
    of the measures of motion, and ``motion_s`` their spans.
    """

    steps: int
    excluded_steps: int
    lost_steps: int
    seconds: np.ndarray
    motif_seconds: np.ndarray
    bout_s: np.ndarray
    transitions: np.ndarray
    motion: np.ndarray
    motion_s: np.ndarray

    @classmethod
    def pooled(cls, tallies: Sequence[Tally]) -> Tally:
        """Add up several."""
        return cls._make(map(sum, zip(*tallies, strict=True)))


def tally(track: Store, body: Store, behavior: Store, fps: float) -> Tally:
    """Sum up one recording. Invalid steps count toward nothing."""
    return tally_spans(track, body, behavior, fps, [slice(None)])[0]


def tally_spans(
    track: Store, body: Store, behavior: Store, fps: float, spans: Sequence[slice]
) -> list[Tally]:
    """Sum up some spans of its rows. A transition belongs to the span in which it ends."""
    time_s, found, motif = track.read("time_s"), behavior.read("behavior"), behavior.read("motif")
    valid = track.read("valid") & (found >= 0)
    lost = ~valid & (track.read("reason") != EXCLUDED)
    lasting, count = durations(time_s, fps), len(behavior.attributes["behaviors"])
    filled = _fill_gaps(found, time_s)
    bouts = find_bouts(filled, time_s, fps)
    begins = np.isin(np.arange(len(filled)), bouts.first[bouts.follows])
    pairs = count * np.roll(filled, 1).astype(int) + filled
    turning = _turning(track.read("heading_deg"), time_s)
    motion = np.stack([track.read("speed_mm_s"), body.read("height_mm"), turning])
    known = np.isfinite(motion) & valid

    def summed(rows: slice) -> Tally:
        def seconds(labels: np.ndarray, counted: np.ndarray, kinds: int) -> np.ndarray:
            return np.bincount(labels[rows][counted[rows]], lasting[rows][counted[rows]], kinds)

        transitions = np.bincount(pairs[rows][begins[rows]], minlength=count**2)
        return Tally(
            len(valid[rows]),
            int((~valid[rows]).sum()),
            int(lost[rows].sum()),
            seconds(found, valid, count),
            seconds(motif, valid, behavior.attributes["motifs"]),
            seconds(filled, filled >= 0, count),
            transitions.reshape(count, count).astype(float),
            np.where(known[:, rows], motion[:, rows], 0) @ lasting[rows],
            known[:, rows] @ lasting[rows],
        )

    return [summed(rows) for rows in spans]


def _turning(heading: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """Return degrees a second over a fixed time, so noise weighs the same at any frame rate."""
    later = np.searchsorted(time_s, time_s + _TURN_S).clip(max=len(time_s) - 1)
    # The body's axis has no head or tail, so a corrected heading is not a turn.
    turned = np.nancumsum((np.diff(heading, prepend=0) + 90) % 180 - 90) + 0 * heading
    elapsed = np.where(later > np.arange(len(later)), time_s[later] - time_s, np.nan)
    return np.abs(turned[later] - turned) / elapsed


def _fill_gaps(behavior: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """Carry a behavior through brief gaps, or worse tracking would mean shorter bouts."""
    rows = np.arange(len(behavior))
    before = np.maximum.accumulate(np.where(behavior >= 0, rows, 0))
    after = np.minimum.accumulate(np.where(behavior >= 0, rows, rows[-1])[::-1])[::-1]
    return np.where(time_s[after] - time_s[before] <= _BRIDGED_S, behavior[before], behavior)


def measures(
    own: Tally, behaviors: Sequence[str], motifs: Sequence[str]
) -> dict[tuple[str, str], Any]:
    """Return each measure by its family and name. It is NaN if the animal gave no case of it.

    ``motifs`` has each motif's name, or none if the behaviors are the motifs.
    """
    valid_s = own.seconds.sum()
    pairs = list(permutations(range(len(behaviors)), 2))
    starts, ends = own.transitions.sum(axis=0), own.transitions.sum(axis=1)
    # Gaps cut long bouts most. So all of a behavior's time counts, over half of its seen edges.
    bouts = np.where(starts + ends > 0, (starts + ends) / 2, np.nan)
    with np.errstate(invalid="ignore"):
        onward = 100 * own.transitions / ends[:, None]
        families = {
            BUDGET: (behaviors, 100 * own.seconds / valid_s),
            LENGTH: (behaviors, own.bout_s / bouts),
            RATE: (behaviors, 60 * starts / own.bout_s.sum()),
            TRANSITION: (
                [f"{behaviors[a]} → {behaviors[b]}" for a, b in pairs],
                [onward[pair] for pair in pairs],
            ),
            MOTION: (_MOTION, own.motion / own.motion_s),
        }
        if motifs:
            distinct, places = merge(motifs)
            families[MOTIFS] = distinct, 100 * np.bincount(places[:-1], own.motif_seconds) / valid_s
    return {
        (family, name): value
        for family, (names, values) in families.items()
        for name, value in zip(names, values, strict=True)
    }


def keys_of(behaviors: Sequence[str], motifs: Sequence[str]) -> list[tuple[str, str]]:
    """Return the keys of `measures`."""
    each, motion = np.ones(len(behaviors)), np.ones((2, len(_MOTION)))
    blank = Tally(0, 0, 0, each, np.zeros(len(motifs)), each, np.outer(each, each), *motion)
    return list(measures(blank, behaviors, motifs))
