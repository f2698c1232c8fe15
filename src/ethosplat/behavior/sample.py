"""The bounded set of steps that a behavior model is fitted on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ethosplat.behavior.features import Features
from ethosplat.project.labels import Bout

SAMPLE_STEPS = 20_000
_OF_ONE_RECORDING = 5000  # Neighboring steps are so alike that more would add little.
UNLABELED = -1
OTHER = "other"
"""What a step is that shows none of the scored behaviors."""


@dataclass(frozen=True)
class Sample:
    """Steps of several recordings, each recording's in order of time.

    Attributes
    ----------
    features
        (steps, columns), NaN where unknown.
    target, recording, animal, row
        (steps,) numbers of each step's behavior, recording and animal, and its row in the stores.
    """

    features: np.ndarray
    target: np.ndarray
    recording: np.ndarray
    animal: np.ndarray
    row: np.ndarray

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: np.ndarray) -> Sample:
        return Sample(*(column[rows] for column in vars(self).values()))


def spread(rows: np.ndarray, count: int) -> np.ndarray:
    """Keep at most ``count`` of ``rows``, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]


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
    """Sample valid steps with their targets, of recordings that show the given animals.

    Every recording has an equal quota, and so has every behavior within it, which keeps rare
    behaviors whole. The unlabeled steps count as one behavior.
    """
    parts = []
    for number, (features, target) in enumerate(recordings):
        present = np.unique(target[features.valid])
        quota = max(min(SAMPLE_STEPS // len(animals), _OF_ONE_RECORDING) // max(len(present), 1), 1)
        chosen = np.zeros(len(target), bool)
        for behavior in present:
            chosen[spread(np.flatnonzero(features.valid & (target == behavior)), quota)] = True
        rows = np.flatnonzero(chosen)
        ones = np.ones(len(rows), int)
        animal = animals.index(animals[number])
        parts.append((features.at(rows), target[rows], number * ones, animal * ones, rows))
    return Sample(*(np.concatenate(column) for column in zip(*parts, strict=True)))
