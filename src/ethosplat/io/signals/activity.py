"""The activity of a recording's units: their spikes, or their sampled traces."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError

MAX_UNITS = 5000
MAX_VALUES = 100_000_000  # spikes or samples of all units, which are held in memory
_HELD = 1.5  # usual intervals, for which a sample stands on either side. Beyond lies a gap.
_LEAST_OBSERVED = 0.5  # of a bin, for it to have a value

Retiming = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Spikes:
    """Units that fire.

    Attributes
    ----------
    names, labels
        Each unit's name, and its curation label such as ``good``, which may be empty.
    times
        Each unit's ascending spike times, in seconds.
    observed
        Each unit's (K, 2) ascending, disjoint stretches in which its spikes would have been seen.
    """

    names: list[str]
    labels: list[str]
    times: list[np.ndarray]
    observed: list[np.ndarray]
    kind = "spikes"

    @classmethod
    def of(cls, path: Path, names: list[str], labels: list[str], times: list[np.ndarray]) -> Spikes:
        """Sort the spikes of units that were all observed from the first spike to the last."""
        require_size(path, len(names), sum(map(len, times)))
        fired = [np.sort(np.asarray(own, float)) for own in times]
        ends = np.concatenate([own[[0, -1]] for own in fired if len(own)])
        if not np.isfinite(ends).all():
            raise InputError(f"{path} has spike times that are no numbers. Export it again.")
        return cls(names, labels, fired, [np.array([[ends.min(), ends.max()]])] * len(names))

    @property
    def span(self) -> tuple[float, float]:
        """The first and last spike."""
        ends = np.concatenate(
            [own[[0, -1]] for own in self.times if len(own)] or [np.array([np.nan])]
        )
        return float(ends.min()), float(ends.max())

    @property
    def interval(self) -> float:
        """The mean time between two spikes of any unit."""
        return float(np.ptp(self.span)) / max(sum(map(len, self.times)) - 1, 1)

    def binned(self, unit: int, edges: np.ndarray) -> np.ndarray:
        """Return a unit's rate in Hz between (..., B + 1) edges, or NaN where it was not seen."""
        counts = np.diff(np.searchsorted(self.times[unit], edges))
        starts, stops = self.observed[unit].T
        return _per_second(counts, _integral(starts, stops, 1, edges), edges)

    def retimed(self, move: Retiming, first: float, last: float) -> Spikes:
        """Keep what lies between two times, and move it to another clock."""
        times = [move(own[slice(*np.searchsorted(own, [first, last]))]) for own in self.times]
        clipped = (own.clip(first, last) for own in self.observed)
        return replace(self, times=times, observed=[move(k[k[:, 0] < k[:, 1]]) for k in clipped])

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all of it, for `from_arrays`."""
        return _named(self) | _joined("spikes", self.times) | _joined("observed", self.observed)


@dataclass(frozen=True)
class Traces:
    """Units that are sampled, such as the cells of a calcium movie or a fiber's channels.

    Attributes
    ----------
    names, labels
        As of `Spikes`.
    times
        (S,) ascending seconds.
    values
        (S, U) float32, with NaN where a unit has no sample.
    """

    names: list[str]
    labels: list[str]
    times: np.ndarray
    values: np.ndarray
    kind = "traces"

    @classmethod
    def of(cls, path: Path, names: list[str], times: np.ndarray, values: np.ndarray) -> Traces:
        """Require that the samples follow each other."""
        require_size(path, len(names), values.size)
        if len(times) != len(values):
            raise InputError(
                f"{path} has {len(times):,} times for {len(values):,} samples. Save it again with "
                "one time for each sample, and time as the first axis."
            )
        if len(times) < 2:
            raise InputError(f"{path} has only one sample. Check that it is the file.")
        if not (rising := np.diff(times) > 0).all():
            late = int(rising.argmin())
            raise InputError(
                f"{path}: sample {late + 2} is at {times[late + 1]:.9g} s, which is not after the "
                f"one before ({times[late]:.9g} s). Export the times unrounded and in order."
            )
        values = values.astype(np.float32)
        values[np.isinf(values)] = np.nan
        return cls(names, [""] * len(names), times, values)

    @property
    def span(self) -> tuple[float, float]:
        """The first and last sample."""
        return float(self.times[0]), float(self.times[-1])

    @property
    def interval(self) -> float:
        """The usual time between two samples."""
        return float(np.median(np.diff(self.times)))

    def binned(self, unit: int, edges: np.ndarray) -> np.ndarray:
        """Return a unit's mean between (..., B + 1) edges, or NaN where it has a gap."""
        known = np.isfinite(own := self.values[:, unit])
        if known.sum() < 2:
            return np.full(np.diff(edges).shape, np.nan)
        times, gaps = self.times[known], np.diff(self.times[known])
        reach = np.minimum(gaps / 2, _HELD * np.median(gaps))
        starts, stops = times - np.append(reach[0], reach), times + np.append(reach, reach[-1])
        sums = _integral(starts, stops, own[known], edges)
        return _per_second(sums, _integral(starts, stops, 1, edges), edges)

    def retimed(self, move: Retiming, first: float, last: float) -> Traces:
        """Keep what lies between two times, and move it to another clock."""
        rows = slice(*np.searchsorted(self.times, [first, last]))
        return replace(self, times=move(self.times[rows]), values=self.values[rows])

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all of it, for `from_arrays`."""
        return _named(self) | {"times": self.times, "values": self.values}


Activity = Spikes | Traces


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Activity:
    """Undo ``arrays()``."""
    names, labels = arrays["names"].tolist(), arrays["labels"].tolist()
    if "values" in arrays:
        return Traces(names, labels, arrays["times"], np.asfortranarray(arrays["values"]))
    times, observed = (np.split(arrays[k], arrays[f"{k}_ends"]) for k in ("spikes", "observed"))
    return Spikes(names, labels, times, observed)


def by_unit(units: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the distinct ones among (N,) units, and each one's share of (N,) times."""
    numbers, counts = np.unique(units, return_counts=True)
    return numbers, np.split(times[np.argsort(units, kind="stable")], np.cumsum(counts)[:-1])


def require_size(path: Path, units: int, values: int) -> None:
    """Refuse a file that holds nothing, or too much."""
    if not (units and values):
        raise InputError(f"{path} holds no spikes or samples. Check that it is the file.")
    if units > MAX_UNITS or values > MAX_VALUES:
        raise InputError(
            f"{path} holds {values:,} values of {units:,} units, and the limits are "
            f"{MAX_VALUES:,} and {MAX_UNITS:,}. Save fewer units, or sample them less often."
        )


def _integral(
    starts: np.ndarray, stops: np.ndarray, heights: np.ndarray | int, edges: np.ndarray
) -> np.ndarray:
    """Integrate a function that has a height on each of some stretches, between the edges."""
    if not len(starts):
        return np.zeros(np.diff(edges).shape)
    total = np.append(0, np.cumsum(heights * (stops - starts)))
    knots = np.maximum.accumulate(np.column_stack([starts, stops]).ravel())
    return np.diff(np.interp(edges, knots, total.repeat(2)[1:-1]))


def _per_second(sums: np.ndarray, seconds: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return sums / np.where(seconds > _LEAST_OBSERVED * np.diff(edges), seconds, np.nan)


def _named(activity: Activity) -> dict[str, np.ndarray]:
    return {"names": np.array(activity.names, str), "labels": np.array(activity.labels, str)}


def _joined(name: str, parts: list[np.ndarray]) -> dict[str, np.ndarray]:
    ends = np.cumsum([len(part) for part in parts])[:-1]
    return {name: np.concatenate(parts), f"{name}_ends": ends}
