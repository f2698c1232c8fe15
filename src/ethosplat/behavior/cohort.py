"""One behavior model for a cohort: its motifs, and a classifier if its labels suffice."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ethosplat.behavior.features import Features, posture_digest, posture_kind
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.model import Model, Models
from ethosplat.behavior.motifs import draw_runs, fit_motifs
from ethosplat.behavior.sample import FEWEST_STEPS, UNLABELED, UNSCORED, Sample, draw_sample
from ethosplat.behavior.watched import is_running, spelled_alike, training_targets, with_other
from ethosplat.io.labels import Bout
from ethosplat.project import groups
from ethosplat.project.labeling import timed_bouts
from ethosplat.project.plan import Plan
from ethosplat.store.files import named_like
from ethosplat.store.schema import motif_names
from ethosplat.track.validity import nothing_to_learn
from ethosplat.wording import listed

log = logging.getLogger(__name__)

_PARTLY_MARKED = 0.6  # Below this share of a behavior's time, the user is told.


def cohort_labels(plan: Plan) -> dict[str, list[Bout]]:
    """Read each labeled recording's bouts. Those from the viewer or clips are `ScoredBout`s."""
    labeled = [name for name in sorted(plan.recordings) if plan.annotations[name].labeled]
    return spelled_alike({n: timed_bouts(plan.recordings[n], plan.annotations[n]) for n in labeled})


def fit_cohort(plan: Plan, features: Callable[[str], Features]) -> tuple[Models, dict[str, Any]]:
    """Fit the models. ``features`` goes by the recording's name.

    Returns
    -------
    models, provenance
        The latter names the ``behaviors``, says whether they are ``supervised``, and has
        ``notes`` for the user on the labels.
    """
    labels, learned = cohort_labels(plan), [r.name for r in plan.training_recordings()]
    settings = plan.config.behavior_settings()
    basis = posture_digest(plan.project, learned[0], posture_kind(settings))
    info: dict[str, Any] = {"settings": settings, "basis_digest": basis}
    motifs, origin = _earlier_motifs(plan, info) or _new_motifs(plan, learned, features)
    classifier, about = _fit_classifier(plan, labels, features) if labels else (None, {"notes": []})
    for note in about["notes"]:
        log.warning(note)
    info |= {"behaviors": motif_names(len(motifs.transitions)), "trained_on": origin}
    info |= {"supervised": classifier is not None, "motifs_trained_on": origin}
    return Models(motifs, classifier), info | about | {"spans": plan.spans(labels)}


def _earlier_motifs(plan: Plan, wanted: dict[str, Any]) -> tuple[Model, Any] | None:
    """Find the motifs of earlier labels, so that a motif's number keeps its meaning."""
    for file in named_like(plan.project.classifier(plan.config.model.name, "*")):
        models, info = Models.load(file)
        if all(info[key] == value for key, value in wanted.items()):
            return models.motifs, info["motifs_trained_on"]
    return None


def _new_motifs(
    plan: Plan, names: list[str], features: Callable[[str], Features]
) -> tuple[Model, Any]:
    sample, lengths = draw_runs(map(features, names), len(names))
    if not len(sample):
        raise nothing_to_learn(plan.project, names)
    motifs = fit_motifs(sample, lengths, plan.config.behavior.motifs, plan.config.model.seed)
    return motifs, plan.spans(names)


def _fit_classifier(
    plan: Plan, labels: Mapping[str, Sequence[Bout]], features: Callable[[str], Features]
) -> tuple[Model | None, dict[str, Any]]:
    """Return the classifier (None if labels are too few), and its part of the provenance."""
    every = [bout for bouts in labels.values() for bout in bouts]
    scored = sorted({bout.behavior for bout in every if bout.stop > bout.start})
    animals = groups.values_of(plan, "animal")
    sample = draw_sample(
        (
            (values, training_targets(bouts, values.time_s, scored))
            for values, bouts in zip(map(features, labels), labels.values(), strict=True)
        ),
        [animals[name] for name in labels],
    )
    notes = [
        f"No bout in {listed(map(str, plan.label_files(name)))} covers a valid step of {name}. "
        + (
            "Check that its times are seconds since the video's first frame."
            if features(name).valid.any()
            else f"It has none, for the reasons in {plan.project.folder(name) / 'track.csv'}."
        )
        for number, name in enumerate(labels)
        if number not in _labeled_recordings(sample)
    ]
    if points := sorted({bout.behavior for bout in every} - set(scored)):
        notes.append(f"Shown but not learned, since they have no length: {listed(points)}.")
    steps = np.bincount(sample.target[sample.target >= 0], minlength=len(scored))
    if len(rare := np.flatnonzero(steps < FEWEST_STEPS)):
        notes.append(
            f"Left out for having fewer than {FEWEST_STEPS} labeled valid steps: "
            f"{listed(scored[k] for k in rare)}. Score more bouts to include them."
        )
    labeled = np.isin(sample.recording, _labeled_recordings(sample))
    sample.target[np.isin(sample.target, rare) | ~labeled] = UNLABELED
    names, other = with_other(scored)
    running = all(map(is_running, labels.values()))
    fit = fit_labels(sample, other, running) if (sample.target >= 0).any() else None
    if fit is None or len(fit.classes) < 2:
        notes.append(
            "A classifier needs at least two behaviors, or one and unscored time that differs "
            "from it, so there are only motifs."
        )
        return None, {"notes": notes}
    partly = [f"{names[k]} ({s:.0%})" for k, s in fit.marked.items() if s < _PARTLY_MARKED]
    # The gaps of a running ethogram were not watched if every behavior goes on in them.
    in_clips = [n for n in labels if is_running(labels[n]) and len(partly) == len(fit.marked)]
    if partly and len(in_clips) < len(labels):
        notes.append(
            f"The labels seem to mark only a part of {listed(partly)}. The rest was inferred, and "
            "validation counts it as false alarms. For surer results, mark every bout of these "
            "in one stretch of time."
        )
    return fit.model, {
        "behaviors": [names[number] for number in fit.classes],
        "trained_on": plan.spans(list(labels)[number] for number in _labeled_recordings(sample)),
        "infers_other": bool((sample.target == UNSCORED).any()),
        "scored_in_clips": in_clips,
        "notes": notes,
    }


def _labeled_recordings(sample: Sample) -> np.ndarray:
    return np.unique(sample.recording[sample.target >= 0])
