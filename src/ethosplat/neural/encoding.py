"""Each unit's encoding models: how well position and speed, and each kind of pose, predict it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ethosplat.io.signals.activity import Activity
from ethosplat.neural.bins import Bins, Sample
from ethosplat.neural.features import place_design, pose_design
from ethosplat.neural.null import LEVEL, corrected, even_shifts, gain_p, significance
from ethosplat.neural.ridge import NestedRidge
from ethosplat.progress import Progress
from ethosplat.project.neural import NeuralConfig

POSITION = "position"
EMBEDDING = "embedding"
ADDED = "added"
KEYPOINTS = "keypoints"
MODELS = (POSITION, EMBEDDING, ADDED, KEYPOINTS)
LEAST_S = 15.0  # of usable bins, for five blocks that each outlast their gap
_LEAST_BINS = 50
LEAST_SPIKES = 30
LEAST_OBSERVED = 0.8  # of the usable bins, for a unit to be modeled
LEAST_ADDED = 0.1  # of the position's score. Less may only make up for that model's roughness.
_BATCH = 32  # units, whose activity at all shifts is held at once
_POSES = 3  # that drive a unit most, and as many that drive it least
_OUTLIERS = 0.005  # of the bins, at either end, which may be failed reconstructions
_APART_S = 2.0  # between two such poses, so that they are separate occasions


class Movement(NamedTuple):
    """What is known of T steps, with NaN where nothing is.

    Attributes
    ----------
    position, speed
        (T, 2) mm on the floor, and (T,) mm/s.
    poses
        (T, K) descriptions of pose, by the name of their model. One is `EMBEDDING`.
    """

    time_s: np.ndarray
    fps: float
    position: np.ndarray
    speed: np.ndarray
    poses: Mapping[str, np.ndarray]


class Encoding(NamedTuple):
    """The results.

    Attributes
    ----------
    units
        A row for each unit, with each model's held-out R squared, p and q.
    poses
        The rows of steps that drive each modeled unit most and least.
    facts
        The bins' width, how many seconds were used, the number of shifts, and the drift's scale.
    """

    units: pd.DataFrame
    poses: pd.DataFrame
    facts: dict[str, float]


def encode(activity: Activity, movement: Movement, config: NeuralConfig) -> Encoding:
    """Fit and test all units. ``activity`` is on the clock of ``movement.time_s``."""
    valid = np.isfinite(movement.poses[EMBEDDING]).all(1) & np.isfinite(movement.position).all(1)
    bins = Bins.of(movement.time_s, valid, movement.fps, config.bin_s)
    count = len(activity.names)
    seen = sum(np.isfinite(activity.binned(unit, bins.edges)).astype(int) for unit in range(count))
    usable = bins.sound & (seen > np.max(seen, initial=0) / 2)
    columns = [
        f"{m}_{k}" for m in dict.fromkeys([*MODELS, *movement.poses]) for k in ("r2", "p", "q")
    ]
    table = pd.DataFrame({"unit": activity.names, "label": activity.labels, "mean": np.nan})
    table[["penalty", *columns]] = np.nan
    table["skipped"], poses = "too few valid steps with signals", list[tuple[str, str, int, int]]()
    facts = {"used_s": float(np.diff(bins.edges)[usable].sum()), "shifts": 0.0}
    if facts["used_s"] >= LEAST_S and usable.sum() >= _LEAST_BINS:
        sample = Sample.of(bins, usable, config.drift_s)
        shifts = even_shifts(len(sample.rows), bins.width_s)
        facts |= {"bin_s": bins.width_s, "drift_s": sample.drift_s, "shifts": len(shifts) - 1}
        poses = _fit_all(table, activity, movement, valid, bins, sample, shifts)
    tuned = (table["embedding_q"] <= LEVEL) & (table["embedding_r2"] > 0)
    adds = (table["added_q"] <= LEVEL) & (table["added_r2"] > LEAST_ADDED * table["position_r2"])
    for name, called in (("tuned", tuned), ("beyond_position", tuned & adds)):
        table[name] = called.astype("boolean").mask(table["embedding_q"].isna())
    table["skipped"] = table.pop("skipped")
    return Encoding(table, pd.DataFrame(poses, columns=["unit", "end", "rank", "row"]), facts)


def _fit_all(
    table: pd.DataFrame,
    activity: Activity,
    movement: Movement,
    valid: np.ndarray,
    bins: Bins,
    sample: Sample,
    shifts: np.ndarray,
) -> list[tuple[str, str, int, int]]:
    """Fill in the table, and return the poses."""
    place = place_design(movement.position, movement.speed, bins, sample, activity.kind)
    posed = {n: pose_design(own, bins, sample, activity.kind) for n, own in movement.poses.items()}
    designs = {POSITION: place} | {name: own.design for name, own in posed.items() if own}
    models = {name: NestedRidge(design, sample.bounds) for name, design in designs.items()}
    if embedding := posed[EMBEDDING]:
        joint = NestedRidge(np.hstack([place, embedding.design]), sample.bounds)
    statistics = {name: np.full((len(shifts), len(table)), np.nan) for name in models}
    poses, progress = [], Progress("Encoding models", len(table))
    for units, responses in _responses(table, activity, bins, sample):
        fits = {name: model.fit(responses, shifts) for name, model in models.items()}
        gains = {name: _gain(responses, fit.predictions) for name, fit in fits.items()}
        for name, fit in fits.items():
            statistics[name][:, units] = fit.correlation
        if embedding:
            # A model of position that does worse than none would flatter what is added to it.
            alone = gains[POSITION] * (gains[POSITION].sum(0) > 0)
            gains[ADDED] = _gain(responses, joint.fit(responses, shifts[:1]).predictions) - alone
            table.loc[units, "added_p"] = gain_p(gains[ADDED]) if len(shifts) > 1 else np.nan
            table.loc[units, "penalty"] = fits[EMBEDDING].penalty
            drives = embedding.drive(fits[EMBEDDING].weights)[sample.rows]
            for unit, drive in zip(units, drives.T, strict=True):
                poses += [(activity.names[unit], *p) for p in _extremes(drive, valid, bins, sample)]
        for name, gain in gains.items():
            table.loc[units, f"{name}_r2"] = gain.sum(0)
        progress.advance(len(units))
    for name, own in statistics.items():
        table[f"{name}_p"], table[f"{name}_q"] = significance(own)
    table["added_q"] = corrected(table["added_p"].to_numpy())
    return poses


def _gain(responses: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return each of (N, U) predictions' share in its unit's R squared."""
    return (responses**2 - (responses - predictions) ** 2) / (responses**2).sum(0)


def _responses(
    table: pd.DataFrame, activity: Activity, bins: Bins, sample: Sample
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of units, with (N, U) standardized activity. Note why others are skipped."""
    for first in range(0, len(table), _BATCH):
        units = np.arange(first, min(first + _BATCH, len(table)))
        values = np.column_stack([activity.binned(u, bins.edges) for u in units.tolist()])[
            sample.rows
        ]
        known, rest = np.isfinite(values).sum(0), sample.without_drift(values)
        mean, spread = np.nansum(values, 0) / np.where(known, known, np.nan), rest.std(0)
        faults = {
            "too many gaps": known < LEAST_OBSERVED * len(values),
            "too few spikes": (activity.kind == "spikes")
            & (mean * known * bins.width_s < LEAST_SPIKES),
            "constant": spread <= 1e-7 * np.abs(mean),
        }
        skipped = np.select(list(faults.values()), list(faults), "")
        table.loc[units, "mean"], table.loc[units, "skipped"] = mean, skipped
        if (kept := skipped == "").any():
            yield units[kept], rest[:, kept] / spread[kept]


def _extremes(
    drive: np.ndarray, valid: np.ndarray, bins: Bins, sample: Sample
) -> Iterator[tuple[str, int, int]]:
    """Yield the end, rank and row of the steps at which an (N,) drive is highest and lowest."""
    order = np.argsort(drive)
    for end, ranked in (("most", order[::-1]), ("least", order)):
        ranked = ranked[round(_OUTLIERS * len(order)) : len(order) // 2]
        for rank in range(1, _POSES + 1):
            if len(ranked):
                steps = sample.rows[ranked[0]] * bins.steps + np.arange(bins.steps)
                yield end, rank, int(steps[valid[steps]][valid[steps].sum() // 2])
                ranked = ranked[np.abs(sample.time_s[ranked] - sample.time_s[ranked[0]]) > _APART_S]
