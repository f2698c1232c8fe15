"""From recordings' bouts to a classifier."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.behavior.features import Features
from ethosplat.behavior.fitting import Fit, fit_labels
from ethosplat.behavior.sample import FEWEST_STEPS, UNLABELED, UNSCORED, draw_sample
from ethosplat.behavior.timescales import partner_columns
from ethosplat.behavior.watched import is_running, training_targets, with_other
from ethosplat.io.labels import Bout


class Learned(NamedTuple):
    """What came of some labels.

    Attributes
    ----------
    fit
        None if they are too few.
    names
        The behavior that each of its targets stands for.
    rare
        The behaviors that have too few valid steps to be learned.
    covered, taught
        The recordings in which a bout covers a valid step, and one of a behavior that is not rare.
    infers_other
        Whether time without a bout was learned from.
    """

    fit: Fit | None
    names: list[str]
    rare: list[str]
    covered: list[str]
    taught: list[str]
    infers_other: bool

    @property
    def behaviors(self) -> list[str]:
        """The names of the numbers that the classifier predicts."""
        return [self.names[number] for number in self.fit.classes] if self.fit else []


def learn(
    features: Callable[[str], Features],
    labels: Mapping[str, Sequence[Bout]],
    animals: Mapping[str, str],
) -> Learned:
    """Fit a classifier to each recording's bouts. All three arguments go by its name."""
    scored = sorted({b.behavior for bouts in labels.values() for b in bouts if b.stop > b.start})
    sample = draw_sample(
        (
            (own, training_targets(bouts, own.time_s, scored))
            for own, bouts in zip(map(features, labels), labels.values(), strict=True)
        ),
        [animals[name] for name in labels],
    )
    covered = np.unique(sample.recording[sample.target >= 0])
    steps = np.bincount(sample.target[sample.target >= 0], minlength=len(scored))
    rare = np.flatnonzero(steps < FEWEST_STEPS)
    sample.target[np.isin(sample.target, rare) | ~np.isin(sample.recording, covered)] = UNLABELED
    taught = np.unique(sample.recording[sample.target >= 0])
    (names, other), recordings = with_other(scored), list(labels)
    running = all(map(is_running, labels.values()))
    partner = partner_columns(features(recordings[0]))
    return Learned(
        fit_labels(sample, other, running, partner) if len(taught) else None,
        names,
        [scored[number] for number in rare],
        [recordings[number] for number in covered],
        [recordings[number] for number in taught],
        bool((sample.target == UNSCORED).any()),
    )
