"""One behavior model for a cohort: its motifs, and a classifier if its labels suffice."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ethosplat.behavior.features import Features, posture_digest, posture_kind
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.model import Model, Models
from ethosplat.behavior.motifs import draw_runs, fit_motifs
from ethosplat.behavior.sample import UNLABELED, Sample, draw_sample, label_steps
from ethosplat.errors import InputError
from ethosplat.project import groups
from ethosplat.project.labels import Bout
from ethosplat.project.plan import Plan
from ethosplat.project.timing import timed_bouts
from ethosplat.store import paths
from ethosplat.store.schema import motif_names

log = logging.getLogger(__name__)

_FEWEST_STEPS = 5


def cohort_labels(plan: Plan) -> dict[str, list[Bout]]:
    """Read each labeled recording's bouts. A behavior keeps the first file's letter case."""
    labels, spellings = {}, dict[str, str]()
    for name in sorted(plan.recordings):
        if plan.annotations[name].labels:
            labels[name] = [
                bout._replace(
                    behavior=spellings.setdefault(bout.behavior.casefold(), bout.behavior)
                )
                for bout in timed_bouts(plan.recordings[name], plan.annotations[name])
            ]
    return labels


def fit_cohort(plan: Plan, features: Callable[[str], Features]) -> tuple[Models, dict[str, Any]]:
    """Fit the models. ``features`` goes by the recording's name.

    Returns
    -------
    models, provenance
        The latter names the ``behaviors``, says whether they are ``supervised``, and has
        ``notes`` for the user on labels that went unused.
    """
    labels, learned = cohort_labels(plan), [r.name for r in plan.training_recordings()]
    settings = plan.config.behavior_settings()
    basis = posture_digest(learned[0], posture_kind(settings))
    info: dict[str, Any] = {"settings": settings, "basis_digest": basis}
    motifs, origin = _earlier_motifs(plan, info) or _new_motifs(plan, learned, features)
    sample, behaviors, notes = _labeled(plan, labels, features) if labels else (None, [], [])
    for note in notes:
        log.warning(note)
    info |= {"supervised": sample is not None, "notes": notes, "motifs_trained_on": origin}
    info["spans"] = plan.spans(labels)
    if sample is None:
        behaviors = motif_names(len(motifs.typical))
        return Models(motifs, None), info | {"behaviors": behaviors, "trained_on": origin}
    classifier, _ = fit_labels(sample)
    taught = plan.spans([list(labels)[number] for number in _labeled_recordings(sample)])
    info |= {"behaviors": behaviors, "trained_on": taught}
    return Models(motifs, classifier), info


def _earlier_motifs(plan: Plan, wanted: dict[str, Any]) -> tuple[Model, Any] | None:
    """Find the motifs of earlier labels, so that a motif's number keeps its meaning."""
    for file in sorted(Path().glob(str(paths.classifier(plan.config.model.name, "*")))):
        models, info = Models.load(file)
        if all(info[key] == value for key, value in wanted.items()):
            return models.motifs, info["motifs_trained_on"]
    return None


def _new_motifs(
    plan: Plan, names: list[str], features: Callable[[str], Features]
) -> tuple[Model, Any]:
    sample, lengths = draw_runs(map(features, names), len(names))
    if not len(sample):
        raise InputError(
            f"No step of {', '.join(names)} is valid, so there is no behavior to find. "
            f"See the column `reason` in {paths.recording_file(names[0], 'track.csv')}, "
            "or name other recordings under `model.recordings` in config/config.yaml."
        )
    motifs = fit_motifs(sample, lengths, plan.config.behavior.motifs, plan.config.model.seed)
    return motifs, plan.spans(names)


def _labeled(
    plan: Plan, labels: Mapping[str, Sequence[Bout]], features: Callable[[str], Features]
) -> tuple[Sample | None, list[str], list[str]]:
    """Return a sample (None if labels are too few), the behaviors among them, and notes."""
    every = [bout for bouts in labels.values() for bout in bouts]
    scored = sorted({bout.behavior for bout in every if bout.stop > bout.start})
    animals = groups.values_of(plan, "animal")
    sample = draw_sample(
        (
            (values, label_steps(bouts, values.time_s, scored))
            for values, bouts in zip(map(features, labels), labels.values(), strict=True)
        ),
        [animals[name] for name in labels],
    )
    notes = [
        f"No bout in {plan.annotations[name].labels} covers a valid step of {name}. "
        "Check that its times are seconds since the video's first frame."
        for number, name in enumerate(labels)
        if number not in _labeled_recordings(sample)
    ]
    if points := sorted({bout.behavior for bout in every} - set(scored)):
        notes.append(f"Shown but not learned, since they have no length: {', '.join(points)}.")
    enough = np.bincount(sample.target + 1, minlength=len(scored) + 1)[1:] >= _FEWEST_STEPS
    behaviors = [name for name, kept in zip(scored, enough, strict=True) if kept]
    if rare := [name for name in scored if name not in behaviors]:
        notes.append(
            f"Left out for having fewer than {_FEWEST_STEPS} labeled valid steps: "
            f"{', '.join(rare)}. Score more bouts to include them."
        )
    if len(behaviors) < 2:
        notes.append(
            "A classifier needs labels for at least two behaviors, so there are only motifs. "
            "Unscored time teaches nothing: to detect one behavior, score the rest as `other`."
        )
        return None, [], notes
    sample.target[~np.isin(sample.target, np.flatnonzero(enough))] = UNLABELED
    return sample, behaviors, notes


def _labeled_recordings(sample: Sample) -> np.ndarray:
    return np.unique(sample.recording[sample.target != UNLABELED])
