"""How the classifier fares on animals that it has not seen, beside plainer features.

All of the fitting, its choice of settings too, is repeated without the animals that are scored.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ethosplat.behavior import baselines
from ethosplat.behavior.cohort import cohort_labels
from ethosplat.behavior.echoes import echoes_of
from ethosplat.behavior.features import Features, open_features, with_partner
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.model import is_linear
from ethosplat.behavior.sample import UNLABELED, UNSCORED, draw_sample
from ethosplat.behavior.timescales import LONG, partner_columns
from ethosplat.behavior.watched import (
    independent,
    is_running,
    training_targets,
    watched_targets,
    with_other,
)
from ethosplat.behavior.windows import window_mean
from ethosplat.io.labels import Bout, ScoredBout
from ethosplat.project import groups
from ethosplat.project.plan import Plan

_FOLDS = 5  # of animals, or of blocks of time
_BINS = 10  # of confidence, for the reliability plot
_NO_PARTNER = "no_partner"  # the features in use, without the nearest partner's


def validate_cohort(plan: Plan, classifier: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return a `cross_validate` result for each kind of ``features``, first that which is used.

    ``classifier`` is its provenance. That first result is ``in_use``, unless the classifier is of
    the linear kind, which is no longer fitted.
    """
    behaviors, window_s = classifier["behaviors"], classifier["settings"]["behavior.window_s"]
    labels, together = cohort_labels(plan), groups.together_of(plan)
    animals = groups.units_of(plan, labels)
    for name, bouts in labels.items():
        time_s = plan.recordings[name].open("track").read("time_s")
        # A gap that a clip has filled is still one to the labels that are scored.
        if any(
            UNSCORED in training_targets(b, time_s, behaviors) for b in (bouts, independent(bouts))
        ):
            behaviors = with_other(behaviors)[0]
    echoes = echoes_of(plan, labels, classifier)
    everyone, used = list(labels), plan.config.behavior.features
    postures = dict.fromkeys([used, "embedding", *["pose_code"] * plan.config.morphology.enabled])
    trials: list[tuple[str, Callable[..., Features], list[str]]] = [
        *((kind, partial(open_features, kind=kind), everyone) for kind in postures),
        ("motion", baselines.motion_features, everyone),
        ("hull", baselines.hull_features, everyone),
    ]
    tracked = [name for name in labels if plan.has_keypoints(name)]
    if points := baselines.shared_keypoints(plan.project, tracked):
        trials += [(used, partial(open_features, kind=used), tracked)] * (tracked != everyone)
        trials += [("keypoints", partial(baselines.keypoint_features, names=points), tracked)]
    if social := classifier.get("social", False):
        trials.insert(1, (_NO_PARTNER, partial(open_features, kind=used), everyone))

    def opened(kind: str, opener: Callable[..., Features], name: str) -> Features:
        own = opener(plan.project, name, window_s=window_s)
        return with_partner(own, plan.recordings[name]) if social and kind != _NO_PARTNER else own

    results = []
    for kind, opener, names in trials:
        features = partial(opened, kind, opener)
        own, in_clips = {n: labels[n] for n in names}, classifier.get("scored_in_clips", [])
        if result := cross_validate(features, own, animals, behaviors, in_clips, echoes, together):
            in_use = (kind, names) == (used, everyone) and not is_linear(classifier)
            results.append(result | {"features": kind, "recordings": names, "in_use": in_use})
    return results


def cross_validate(
    features: Callable[[str], Features],
    labels: Mapping[str, Sequence[Bout]],
    animals: Mapping[str, str],
    behaviors: Sequence[str],
    in_clips: Sequence[str] = (),
    echoes: Mapping[str, str] = {},
    together: Mapping[str, str] = {},
) -> dict[str, Any] | None:
    """Score the smoothed behavior on every watched valid step, or return None if none can be.

    Watched steps without a bout count as other behavior, so detections in them are false alarms.
    So does a behavior that a fold was not trained on, or that a sparse label file never scores.
    Only `independent` labels are scored, and not the files of the ``echoes``. All teach, except
    files that echo predictions: those came from a classifier that knew the tested labels.
    Recordings that were filmed ``together`` show the same moments, which no fold both learns and
    tests.

    Returns
    -------
    result
        What was ``left_out``; the ``behaviors``; the ``confusion`` of steps, with a row for each
        as scored; their ``recall``, ``precision`` and ``f1``; the ``macro_f1`` of those that have
        bouts; each one's ``budget_error``, by which its share of a recording's steps is off on
        average; and the ``reliability``, which is the steps, summed confidence and right steps in
        each tenth of confidence.
    """
    opened, other = [features(name) for name in labels], with_other(behaviors)[1]
    targets, training, ignored, running = [], [], list[Any](), True
    for own, (name, bouts) in zip(opened, labels.items(), strict=True):
        unfiled = [bout for bout in bouts if isinstance(bout, ScoredBout)]
        fair = independent(unfiled if name in echoes else bouts)
        lessons = unfiled if echoes.get(name) == "predictions" else bouts
        watched = watched_targets(fair, own.time_s, behaviors, name in in_clips)
        ignored.append([] if is_running(fair) else np.setdiff1d(range(len(behaviors)), watched))
        watched[~own.valid] = UNLABELED
        targets.append(np.where(watched == UNSCORED, other, watched).astype(np.int16))
        training.append(training_targets(lessons, own.time_s, behaviors).astype(np.int16))
        running &= is_running(lessons) or not lessons
    whose = [animals[name] for name in labels]
    left_out, folds = _folds(targets, whose)
    if not any(fold.max() >= 0 for fold in folds):
        return None
    sample = draw_sample(zip(opened, training, strict=True), whose)
    filmings = np.array([f"of/{together[name]}" if name in together else name for name in labels])
    confusions = np.zeros((len(labels), len(behaviors), len(behaviors)), int)
    reliability = np.zeros((_BINS, 3))
    for number in range(_FOLDS):
        apart = np.ones(len(sample), bool)
        tested = [k for k, fold in enumerate(folds) if (fold == number).any()]
        for k in tested:
            own = filmings[sample.recording] == filmings[k]
            near = _near(opened[k], folds[k] == number, training[k], other)
            apart[own] &= ~near[np.searchsorted(opened[k].time_s, sample.time_s[own])]
        if left_out == "animals":
            apart &= ~np.isin(sample.animal, [whose.index(whose[k]) for k in tested])
        if not tested or not (sample.target[apart] >= 0).any():
            continue
        if not (fit := fit_labels(sample[apart], other, running, partner_columns(opened[0]))):
            continue
        model, classes, _ = fit
        for k in tested:
            found, confidence = (values[folds[k] == number] for values in model.predict(opened[k]))
            found, truth = classes[found], targets[k][folds[k] == number]
            found[np.isin(found, ignored[k]) & (truth == other)] = other
            truth[~np.isin(truth, classes) & (other in classes)] = other
            np.add.at(confusions[k], (truth, found), 1)
            terms = np.column_stack([np.ones(len(found)), confidence, found == truth])
            np.add.at(reliability, np.minimum(confidence * _BINS, _BINS - 1).astype(int), terms)
    confusion = confusions.sum(axis=0)
    hits, scored, detected = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    f1 = 2 * hits / np.maximum(scored + detected, 1)
    with_bouts = np.isin(np.arange(len(behaviors)), sample.target) & (scored > 0)
    if not with_bouts.any():
        return None
    budget = np.abs(confusions.sum(axis=1) - confusions.sum(axis=2)).sum(axis=0) / scored.sum()

    def known(values: np.ndarray, steps: np.ndarray) -> list[float | None]:
        return np.where(steps, values, np.array(None)).tolist()

    return {
        "left_out": "groups" if left_out == "animals" and together.keys() & labels else left_out,
        "behaviors": list(behaviors),
        "confusion": confusion.tolist(),
        "recall": known(hits / np.maximum(scored, 1), scored),
        "precision": known(hits / np.maximum(detected, 1), detected),
        "f1": known(f1, scored),
        "budget_error": known(budget, scored + detected),
        "macro_f1": f1[with_bouts].mean(),
        "reliability": reliability.tolist(),
        "calibration_error": np.abs(reliability[:, 1] - reliability[:, 2]).sum() / scored.sum(),
    }


def _near(features: Features, tested: np.ndarray, target: np.ndarray, other: int) -> np.ndarray:
    """Mark the steps that would give the tested ones away: by a shared window, or a shared bout."""
    near = window_mean(tested[:, None], features.time_s, 2 * LONG * features.window_s)[:, 0] > 0
    bout = np.cumsum(np.diff(target, prepend=target[0]) != 0)
    return near | (np.isin(bout, bout[tested]) & (target >= 0) & (target != other))


def _folds(targets: list[np.ndarray], animals: list[str]) -> tuple[str, list[np.ndarray]]:
    """Give each watched step the number of the fold that tests it, and the others -1."""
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
