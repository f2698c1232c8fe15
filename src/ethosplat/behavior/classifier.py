"""A fitted classifier, and how it reads a recording of an animal that it has never seen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import softmax

from ethosplat.behavior.decoding import budget_factors, decode, reweighted, smoothed
from ethosplat.behavior.features import Features
from ethosplat.behavior.network import Network
from ethosplat.behavior.offsets import OFFSET_STEPS, Offsets
from ethosplat.behavior.timescales import Timescales, partner_columns, plain_columns
from ethosplat.sampling import evenly

_MOST_SDS = 5  # An input beyond this is a glitch, and must not outvote the others.


@dataclass(frozen=True)
class Classifier:
    """A network over a recording's `Timescales`.

    Attributes
    ----------
    center, scale
        (columns,) What standardizes the features.
    offsets
        Finds what a recording's build and coat add to the plain ones.
    spread
        (columns,) Their standard deviations without that.
    network
        Gives calibrated log odds.
    spans_s
        (behaviors,) The time over which each one's probability is averaged.
    shares
        (behaviors,) Its mean probabilities in the labeled recordings.
    favor
        (behaviors,) Factors on the probabilities, under which bouts fill the expected time.
    switch
        () What a change of behavior costs, in log probability that lasts for a tick.
    """

    center: np.ndarray
    scale: np.ndarray
    offsets: Offsets
    spread: np.ndarray
    network: Network
    spans_s: np.ndarray
    shares: np.ndarray
    favor: np.ndarray
    switch: np.ndarray

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all that is stored of it."""
        own = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        return own | vars(self.offsets) | self.network._asdict()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Classifier:
        """Invert `arrays`."""
        offsets = Offsets(*(arrays[field.name] for field in fields(Offsets)))
        network = Network(*(arrays[name] for name in Network._fields))
        known: dict[str, Any] = {**arrays, "offsets": offsets, "network": network}
        return cls(**{field.name: known[field.name] for field in fields(cls)})

    def probabilities(self, features: Features) -> np.ndarray:
        """Return each step's (steps, behaviors) probabilities. Some step must be valid."""
        rows = evenly(np.flatnonzero(features.valid), OFFSET_STEPS)
        plain = plain_columns(len(self.center) - partner_columns(features))
        standard = np.nan_to_num((features.at(rows) - self.center[:plain]) / self.scale[:plain])
        offset = np.pad(self.offsets.estimate(standard), (0, len(self.center) - plain))
        found = np.empty((len(features.valid), len(self.shares)))
        for block, values in Timescales(features).blocks():
            aligned = np.nan_to_num((values - self.center) / self.scale - offset)
            found[block] = softmax(self.network(network_inputs(aligned, self.spread)), axis=1)
        found = smoothed(found, features.time_s, features.valid, self.spans_s)
        return reweighted(found, budget_factors(found[rows], self.shares))

    def predict(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Return each step's behavior, smoothed into bouts, and that behavior's probability.

        Invalid steps get -1 and NaN.
        """
        valid = features.valid
        if not valid.any():
            return np.full(len(valid), -1), np.full(len(valid), np.nan)
        probabilities = self.probabilities(features)
        evidence = np.log(probabilities * self.favor) * valid[:, None]
        behavior = decode(evidence, self.switch * (np.eye(len(self.favor)) - 1), features)
        confidence = probabilities[np.arange(len(valid)), behavior]
        return np.where(valid, behavior, -1), np.where(valid, confidence, np.nan)


def network_inputs(aligned: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Scale standardized (steps, columns) features that have lost their offsets."""
    return (aligned / spread).clip(-_MOST_SDS, _MOST_SDS).astype(np.float32)
