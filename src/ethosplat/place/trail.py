"""Where the animal was at each step, and how far it went."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ethosplat.behavior.bouts import Bouts, durations, find_bouts

BRIDGED_S = 0.5  # Across a gap up to this long, the animal is taken to have gone straight.


class Trail(NamedTuple):
    """A point's way over the floor.

    Attributes
    ----------
    time_s, lasting_s
        (T,) When each step begins, and how long it lasts.
    seen
        (T,) Whether the point was measured.
    position
        (T, 2) in millimeters. Brief gaps are filled in, and longer ones are NaN.
    """

    time_s: np.ndarray
    lasting_s: np.ndarray
    seen: np.ndarray
    position: np.ndarray
    fps: float

    @classmethod
    def of(cls, position: np.ndarray, time_s: np.ndarray, fps: float) -> Trail:
        """Follow (T, 2) positions, which are NaN where they are not known."""
        seen, lasting = np.isfinite(position).all(1), durations(time_s, fps)
        filled, rows = np.full(position.shape, np.nan), np.flatnonzero(seen)
        if len(rows):
            ended = np.maximum.accumulate(np.where(seen, time_s + lasting, -np.inf))
            resumed = np.minimum.accumulate(np.where(seen, time_s, np.inf)[::-1])[::-1]
            brief = resumed - ended <= BRIDGED_S + 1e-9
            for axis in range(2):
                filled[brief, axis] = np.interp(time_s[brief], time_s[rows], position[rows, axis])
        return cls(time_s, lasting, seen, filled, fps)

    @property
    def followed(self) -> np.ndarray:
        """(T,) Whether the point was measured, or lies in a brief gap."""
        return np.isfinite(self.position[:, 0])

    def stretches(self) -> Bouts:
        """Return the runs of followed steps, which a long gap or a pause in filming ends."""
        return find_bouts(self.followed - 1, self.time_s, self.fps)


class Legs(NamedTuple):
    """The straight pieces of a trail: the (N,) rows at which each begins and ends, and its mm."""

    first: np.ndarray
    last: np.ndarray
    length_mm: np.ndarray


def legs_of(trail: Trail, least_mm: float) -> Legs:
    """Cut a trail into legs, each of which ends once the point is ``least_mm`` from its start.

    Jitter within that distance adds nothing, however many steps there are in a second.
    """
    points, ends = (trail.position @ [1, 1j]).tolist(), []
    stretches = trail.stretches()
    for start, stop in zip(stretches.first.tolist(), stretches.stop.tolist(), strict=True):
        for row in range(start + 1, stop):
            if abs(points[row] - points[start]) >= least_mm:
                ends.append((start, row))
                start = row
    first, last = np.array(ends, int).reshape(-1, 2).T
    return Legs(first, last, np.linalg.norm(trail.position[last] - trail.position[first], axis=1))
