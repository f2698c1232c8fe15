"""A fitted behavior model, and how it reads a recording of an animal that it has never seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from ethosplat.behavior.classifier import Classifier
from ethosplat.behavior.coverage import Coverage
from ethosplat.behavior.decoding import decode
from ethosplat.behavior.features import POSTURE, Features
from ethosplat.behavior.offsets import OFFSET_STEPS, Offsets, offsets_from_states
from ethosplat.behavior.regression import logits
from ethosplat.sampling import evenly
from ethosplat.store.files import digest
from ethosplat.store.weights import load_weights, naming_damage, save_weights

NETWORK = "network"
"""The ``method`` in the provenance of a `Classifier`."""
_LEAST_SHARE = 0.002  # of the time, so that no behavior is ruled out
_STAYING = 0.75  # the chance that a behavior is simply kept for another tick
_PARTS = ("offsets", "coverage")  # a model's fields that hold several arrays


@dataclass(frozen=True)
class Model:
    """Motifs, or a classifier of the earlier kind: a linear readout of standardized features.

    Attributes
    ----------
    center, scale
        (columns,) What standardizes the features.
    offsets
        Finds what a recording's build and coat add to them.
    readout
        (columns + 1, behaviors) Weights for features without that, with the intercepts last.
    temperature
        () What the log odds are divided by, so that confidence holds on unseen animals.
    transitions
        (behaviors, behaviors) The log probability of going from each to each in one tick.
    balanced
        () Whether the readout takes all behaviors for equally common, as a classifier's does.
    coverage
        What the steps that motifs were fitted to were like. Older motifs do not say.
    """

    center: np.ndarray
    scale: np.ndarray
    offsets: Offsets
    readout: np.ndarray
    temperature: np.ndarray
    transitions: np.ndarray
    balanced: np.ndarray
    coverage: Coverage | None = None

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all that is stored of it."""
        parts = (self, self.offsets, self.coverage) if self.coverage else (self, self.offsets)
        return {k: v for part in parts for k, v in vars(part).items() if k not in _PARTS}

    @property
    def motif_set(self) -> str:
        """What tells these motifs from any others, for the names that they are given."""
        return f"set-{digest(self.readout.tobytes(), self.transitions.tobytes())}"

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], format_version: int) -> Model:
        """Invert `arrays`. Format 1 has the means of some states in place of the offsets' parts."""
        offsets = (
            offsets_from_states(arrays["typical"])
            if format_version == 1
            else Offsets(*(arrays[field.name] for field in fields(Offsets)))
        )
        covered = [arrays[field.name] for field in fields(Coverage) if field.name in arrays]
        rest = {field.name: arrays[field.name] for field in fields(cls) if field.name not in _PARTS}
        return cls(offsets=offsets, coverage=Coverage(*covered) if covered else None, **rest)

    def standardize(self, features: np.ndarray) -> np.ndarray:
        """Scale (steps, columns) features. An unknown one becomes average."""
        return np.nan_to_num((features - self.center) / self.scale)

    def recording_offset(self, features: Features) -> np.ndarray:
        """Estimate a recording's offset from a sample of its valid steps."""
        rows = evenly(np.flatnonzero(features.valid), OFFSET_STEPS)
        if not len(rows):
            return np.zeros_like(self.center)
        return self.offsets.estimate(self.standardize(features.at(rows)))

    def unfamiliar(self, features: Features, offset: np.ndarray) -> float | None:
        """Return the share of a recording's valid steps that are like no motif, if it is known."""
        rows = evenly(np.flatnonzero(features.valid), OFFSET_STEPS)
        if not (self.coverage and len(rows)):
            return None
        return self.coverage.unfamiliar(self.standardize(features.at(rows)) - offset)

    def posture_shift(self, offset: np.ndarray) -> np.ndarray:
        """Return how far an offset moves the posture, in the posture's units."""
        return (offset * self.scale)[POSTURE:]

    def predict(
        self, features: Features, offset: np.ndarray | None = None, names: Sequence[str] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each step's behavior, smoothed into bouts, and that behavior's probability.

        Invalid steps get -1 and NaN. ``offset`` is the `recording_offset`, if that is at hand.
        Motifs that share one of the ``names`` have the sum of their probabilities.
        """
        valid = features.valid
        if not valid.any():
            return np.full(len(valid), -1), np.full(len(valid), np.nan)
        rows = evenly(np.flatnonzero(valid), OFFSET_STEPS)
        offset = self.recording_offset(features) if offset is None else offset
        log_likelihood = np.empty((len(valid), len(self.transitions)), np.float32)
        for block, values in features.blocks():
            scores = logits(self.standardize(values) - offset, self.readout)
            log_likelihood[block] = log_softmax(scores / self.temperature, axis=1)
        shares, transitions = np.ones(len(self.transitions)), self.transitions
        if self.balanced:
            shares = _time_budget(np.exp(log_likelihood[rows]))
            transitions = _sticky_transitions(shares)
        log_likelihood[~valid] = 0
        behavior = decode(log_likelihood, transitions, features)
        alike = np.array(names)[:, None] == names if names else np.eye(len(shares))
        confidence = (softmax(log_likelihood + np.log(shares), axis=1) * alike[behavior]).sum(1)
        return np.where(valid, behavior, -1), np.where(valid, confidence, np.nan)


class Models(NamedTuple):
    """A cohort's motifs, and its classifier if it has labels. They share a file."""

    motifs: Model
    classifier: Classifier | Model | None

    def save(self, path: Path, info: dict[str, Any]) -> None:
        """Write both with their provenance."""
        parts = {part: model.arrays() for part, model in self._asdict().items() if model}
        save_weights(
            path, {f"{p}.{k}": v for p, own in parts.items() for k, v in own.items()}, info
        )

    @classmethod
    def load(cls, path: Path) -> tuple[Models, dict[str, Any]]:
        """Invert `save`."""
        arrays, info = load_weights(path)

        def part(name: str) -> dict[str, np.ndarray]:
            return {k.split(".")[1]: v for k, v in arrays.items() if k.startswith(f"{name}.")}

        with naming_damage(path):
            motifs = Model.from_arrays(part("motifs"), version := info["format_version"])
            if is_linear(info):
                return cls(motifs, Model.from_arrays(part("classifier"), version)), info
            network = Classifier.from_arrays(part("classifier")) if info["supervised"] else None
            return cls(motifs, network), info


def is_linear(info: Mapping[str, Any]) -> bool:
    """Tell from its provenance whether a classifier is of the earlier, linear kind."""
    return info["supervised"] and info.get("method") != NETWORK


def _sticky_transitions(shares: np.ndarray) -> np.ndarray:
    """Return log transitions under which behaviors last, and fill these shares of the time."""
    return np.log(_STAYING * np.eye(len(shares)) + (1 - _STAYING) * shares / shares.sum())


def _time_budget(probabilities: np.ndarray) -> np.ndarray:
    """Estimate how common each behavior is in one recording, by expectation maximization.

    Taking all for equally common would inflate the rare ones, and the labels' own budget would
    be imposed on every group of animals.
    """
    shares = np.ones(probabilities.shape[1])
    for _ in range(10):
        weighted = probabilities * shares
        shares = (weighted / weighted.sum(axis=1, keepdims=True)).mean(axis=0) + _LEAST_SHARE
    return shares
