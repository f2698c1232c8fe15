"""One behavior model for a cohort: from its labels if they suffice, and otherwise motifs."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ethosplat.behavior.features import Features
from ethosplat.behavior.fitting import fit_labels, fit_motifs
from ethosplat.behavior.model import Model
from ethosplat.behavior.sample import Sample, draw_sample, label_steps
from ethosplat.errors import InputError
from ethosplat.project.labels import Bout
from ethosplat.project.plan import Plan
from ethosplat.store import paths

log = logging.getLogger(__name__)

_FEWEST_STEPS = 5


def fit_cohort(
    plan: Plan, labels: Mapping[str, Sequence[Bout]], features: Callable[[str], Features]
) -> tuple[Model, dict[str, Any]]:
    """Fit the model. ``labels`` and ``features`` go by the recording's name.

    Returns
    -------
    model, provenance
        The latter names the ``behaviors``, says whether they are ``supervised``, and has
        ``notes`` for the user on labels that went unused.
    """
    config = plan.config
    sample, behaviors, notes = _labeled(plan, labels, features) if labels else (None, [], [])
    validation = None
    if sample is not None:
        names = [list(labels)[number] for number in np.unique(sample.recording)]
        model, validation = fit_labels(sample)
    else:
        names = [recording.name for recording in plan.training_recordings()]
        model = fit_motifs(
            _unlabeled(plan, names, features), config.behavior.motifs, config.model.seed
        )
        behaviors = [f"motif_{number + 1}" for number in range(len(model.typical))]
    for note in notes:
        log.warning(note)
    return model, {
        "behaviors": behaviors,
        "supervised": sample is not None,
        "validation": validation,
        "notes": notes,
        "settings": config.behavior_settings(),
        "trained_on": {n: [plan.recordings[n].start, plan.recordings[n].stop] for n in names},
    }


def _labeled(
    plan: Plan, labels: Mapping[str, Sequence[Bout]], features: Callable[[str], Features]
) -> tuple[Sample | None, list[str], list[str]]:
    """Return the labeled steps (None if too few), the behaviors among them, and notes."""
    scored = sorted({bout.behavior for bouts in labels.values() for bout in bouts})
    sample = draw_sample(
        (
            (values, label_steps(bouts, values.time_s, scored))
            for values, bouts in zip(map(features, labels), labels.values(), strict=True)
        ),
        [plan.annotations[name].animal for name in labels],
    )
    notes = [
        f"No bout in {plan.annotations[name].labels} covers a valid step of {name}. "
        "Check that its times are seconds since the video's first frame."
        for number, name in enumerate(labels)
        if number not in sample.recording
    ]
    enough = np.bincount(sample.target, minlength=len(scored)) >= _FEWEST_STEPS
    behaviors = [name for name, kept in zip(scored, enough, strict=True) if kept]
    if rare := [name for name in scored if name not in behaviors]:
        notes.append(
            f"Left out for having fewer than {_FEWEST_STEPS} labeled valid steps: "
            f"{', '.join(rare)}. Score more bouts to include them."
        )
    if len(behaviors) < 2:
        notes.append(
            "A classifier needs labels for at least two behaviors, so motifs were found instead. "
            "Unscored time teaches nothing: to detect one behavior, score the rest as `other`."
        )
        return None, [], notes
    sample = sample[enough[sample.target]]
    return replace(sample, target=(np.cumsum(enough) - 1)[sample.target]), behaviors, notes


def _unlabeled(plan: Plan, names: list[str], features: Callable[[str], Features]) -> Sample:
    sample = draw_sample(
        ((values, np.zeros(len(values.steps), int)) for values in map(features, names)), names
    )
    if not len(sample):
        raise InputError(
            f"No step of {', '.join(names)} is valid, so there is no behavior to find. "
            f"See the column `reason` in {paths.recording_file(names[0], 'track.csv')}, "
            "or name other recordings under `model.recordings` in config/config.yaml."
        )
    return sample
