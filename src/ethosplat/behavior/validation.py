"""How the classifier fares on animals that it has not seen, beside plainer features.

All of the fitting, its choice of settings too, is repeated without the animals that are scored.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ethosplat.behavior import baselines
from ethosplat.behavior.cohort import cohort_labels
from ethosplat.behavior.features import Features, open_features
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.sample import UNLABELED, draw_sample, label_steps
from ethosplat.behavior.windows import window_mean
from ethosplat.project import groups
from ethosplat.project.labels import Bout
from ethosplat.project.plan import Plan

_FOLDS, _BINS = 5, 10


def validate_cohort(plan: Plan, behaviors: list[str], window_s: float) -> list[dict[str, Any]]:
    """Return a `cross_validate` result for each kind of ``features``, first that which is used."""
    labels, animals = cohort_labels(plan), groups.values_of(plan, "animal")
    everyone, used = list(labels), plan.config.behavior.features
    postures = dict.fromkeys([used, "embedding", *["pose_code"] * plan.config.morphology.enabled])
    trials: list[tuple[str, Callable[..., Features], list[str]]] = [
        *((kind, partial(open_features, kind=kind), everyone) for kind in postures),
        ("motion", baselines.motion_features, everyone),
        ("hull", baselines.hull_features, everyone),
    ]
    tracked = [name for name in labels if plan.has_keypoints(name)]
    if points := baselines.shared_keypoints(tracked):
        trials += [(used, partial(open_features, kind=used), tracked)] * (tracked != everyone)
        trials += [("keypoints", partial(baselines.keypoint_features, names=points), tracked)]
    results = []
    for kind, opener, names in trials:
        features = partial(opener, window_s=window_s)
        if result := cross_validate(features, {n: labels[n] for n in names}, animals, behaviors):
            results.append(result | {"features": kind, "recordings": names})
    return results


def cross_validate(
    features: Callable[[str], Features],
    labels: Mapping[str, Sequence[Bout]],
    animals: Mapping[str, str],
    behaviors: Sequence[str],
) -> dict[str, Any] | None:
    """Score the smoothed behavior on every labeled valid step, or return None if none can be.

    Returns
    -------
    result
        What was ``left_out``; the ``confusion`` of steps, with a row for each scored behavior;
        each behavior's ``f1`` and their ``macro_f1``; and the ``reliability``, which is the
        steps, summed confidence and right steps in each tenth of confidence.
    """
    opened = [features(name) for name in labels]
    targets = [
        np.where(own.valid, label_steps(bouts, own.time_s, behaviors), UNLABELED).astype(np.int16)
        for own, bouts in zip(opened, labels.values(), strict=True)
    ]
    whose = [animals[name] for name in labels]
    left_out, folds = _folds(targets, whose)
    if not any(fold.max() >= 0 for fold in folds):
        return None
    sample = draw_sample(zip(opened, targets, strict=True), whose)
    confusion, reliability = np.zeros((len(behaviors),) * 2, int), np.zeros((_BINS, 3))
    for number in range(_FOLDS):
        apart = np.ones(len(sample), bool)
        tested = [k for k, fold in enumerate(folds) if (fold == number).any()]
        for k in tested:
            # Steps whose windows overlap share their features.
            own, time_s = sample.recording == k, opened[k].time_s
            near = window_mean(folds[k][:, None] == number, time_s, 2 * opened[k].window_s)
            apart[own] = near[sample.row[own], 0] == 0
        if left_out == "animals":
            apart &= ~np.isin(sample.animal, sample.animal[~apart])
        if not tested or len(set(sample.target[apart]) - {UNLABELED}) < 2:
            continue
        model, taught = fit_labels(sample[apart])
        for k in tested:
            found, confidence = (values[folds[k] == number] for values in model.predict(opened[k]))
            found, truth = taught[found], targets[k][folds[k] == number]
            np.add.at(confusion, (truth, found), 1)
            terms = np.column_stack([np.ones(len(found)), confidence, found == truth])
            np.add.at(reliability, np.minimum(confidence * _BINS, _BINS - 1).astype(int), terms)
    if not confusion.any():
        return None
    scored = confusion.sum(axis=1)
    f1 = 2 * np.diag(confusion) / np.maximum(scored + confusion.sum(axis=0), 1)
    return {
        "left_out": left_out,
        "confusion": confusion.tolist(),
        "f1": np.where(scored, f1, np.array(None)).tolist(),
        "macro_f1": f1[scored > 0].mean(),
        "reliability": reliability.tolist(),
        "calibration_error": np.abs(reliability[:, 1] - reliability[:, 2]).sum() / scored.sum(),
    }


def _folds(targets: list[np.ndarray], animals: list[str]) -> tuple[str, list[np.ndarray]]:
    """Give each labeled step the number of the fold that tests it, and the others -1."""
    labeled = [target != UNLABELED for target in targets]
    present = list(dict.fromkeys(a for a, own in zip(animals, labeled, strict=True) if own.any()))
    if len(present) > 1:
        numbers = [present.index(animal) % _FOLDS if animal in present else 0 for animal in animals]
        return "animals", [np.where(own, n, -1) for own, n in zip(labeled, numbers, strict=True)]
    starts = np.cumsum([0, *(own.sum() for own in labeled)])
    return "blocks of time", [
        np.where(own, (start + np.cumsum(own) - 1) * _FOLDS // max(starts[-1], 1), -1)
        for own, start in zip(labeled, starts, strict=False)
    ]
