"""The bounded set of steps that a behavior model is fitted on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ethosplat.behavior.features import Features
from ethosplat.behavior.timescales import Timescales
from ethosplat.io.labels import Bout
from ethosplat.sampling import evenly

SAMPLE_STEPS = 20_000  # in all, which bounds the time and memory of fitting
_OF_ONE_RECORDING = 5000  # Neighboring steps are so alike that more would add little.
_UNSCORED_SHARES = 3  # The unscored steps get the quota of so many behaviors.
_APART_S = 60  # further than any step bears on another
FEWEST_STEPS = 5
"""A behavior with fewer is not learned."""
UNLABELED = -1
UNSCORED = -2
"""The target of a step without a bout that may show what else the animal does."""
OTHER = "other"
"""What a step is that shows none of the scored behaviors."""


@dataclass(frozen=True)
class Sample:
    """Steps of several recordings, each recording's in order of time.

    Attributes
    ----------
    features
        (steps, columns), NaN where unknown.
    target, recording, animal, time_s
        (steps,) numbers of each step's behavior, recording and animal, and its time.
    weight
        (steps,) How many of its recording's steps each one stands for.
    bout_s
        (steps,) How long the run of its target lasts.
    """

    features: np.ndarray
    target: np.ndarray
    recording: np.ndarray
    animal: np.ndarray
    time_s: np.ndarray
    weight: np.ndarray
    bout_s: np.ndarray

    @property
    def clock_s(self) -> np.ndarray:
        """The steps' times with the recordings laid end to end, far apart."""
        return self.time_s + self.recording * (np.ptp(self.time_s) + _APART_S)

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: np.ndarray) -> Sample:
        return Sample(*(column[rows] for column in vars(self).values()))


def label_steps(bouts: Iterable[Bout], time_s: np.ndarray, behaviors: Sequence[str]) -> np.ndarray:
    """Give each step the number of its behavior, or `UNLABELED` where nothing was scored.

    A bout holds the steps from its start up to, but without, its stop. Where bouts overlap the
    shorter wins, as the more specific: a rear scored within a long walk is a rear. Label files
    round their times, so a step within a millisecond of an edge counts as on it. A point event
    holds no step, and a behavior that is not among ``behaviors`` leaves its steps unlabeled.
    """
    target = np.full(len(time_s), UNLABELED)
    numbers = {name: number for number, name in enumerate(behaviors)}
    for bout in sorted(bouts, key=lambda bout: (bout.start - bout.stop, bout.behavior)):
        first, stop = np.searchsorted(time_s + 1e-3, [bout.start, bout.stop])
        target[first:stop] = numbers.get(bout.behavior, UNLABELED)
    return target


def draw_sample(
    recordings: Iterable[tuple[Features, np.ndarray]], animals: Sequence[str]
) -> Sample:
    """Sample valid steps' `Timescales` and targets, of recordings that show the given animals.

    Every recording has an equal quota, and so has every behavior within it, which keeps rare
    behaviors whole. The unlabeled steps count as one behavior. The unscored ones may hide bouts
    of all, and count as several.
    """
    parts = []
    for number, (features, target) in enumerate(recordings):
        present = np.unique(target[features.valid])
        shares = np.where(present == UNSCORED, _UNSCORED_SHARES, 1)
        quotas = (
            min(SAMPLE_STEPS // len(animals), _OF_ONE_RECORDING) * shares // max(sum(shares), 1)
        )
        weight = np.zeros(len(target))
        for behavior, quota in zip(present, quotas, strict=True):
            own = np.flatnonzero(features.valid & (target == behavior))
            chosen = evenly(own, max(quota, 1))
            weight[chosen] = len(own) / len(chosen)
        rows = np.flatnonzero(weight)
        numbers = (np.full(len(rows), n) for n in (number, animals.index(animals[number])))
        time_s, starts = features.time_s, np.diff(target, prepend=target[0] - 1) != 0
        bout_s = np.diff(time_s[starts], append=time_s[-1])[np.cumsum(starts) - 1]
        more = (column[rows] for column in (time_s, weight, bout_s))
        parts.append((Timescales(features).at(rows), target[rows], *numbers, *more))
    return Sample(*(np.concatenate(column) for column in zip(*parts, strict=True)))
