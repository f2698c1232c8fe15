"""One behavior model for a cohort: its motifs, and a classifier if its labels suffice."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ethosplat.behavior.classifier import Classifier
from ethosplat.behavior.echoes import echo_notes, echoes_of, find_echoes
from ethosplat.behavior.features import Features, posture_digest, posture_kind, with_partner
from ethosplat.behavior.learning import learn
from ethosplat.behavior.model import NETWORK, Model, Models
from ethosplat.behavior.motifs import draw_runs, fit_motifs
from ethosplat.behavior.sample import FEWEST_STEPS, OTHER
from ethosplat.behavior.watched import is_running, spelled_alike
from ethosplat.io.labels import Bout, ScoredBout
from ethosplat.project import groups, naming
from ethosplat.project.labeling import timed_bouts
from ethosplat.project.plan import Plan
from ethosplat.store.files import named_like
from ethosplat.store.schema import motif_names
from ethosplat.track.validity import nothing_to_learn
from ethosplat.wording import listed

log = logging.getLogger(__name__)

_PARTLY_MARKED = 0.6  # Below this share of a behavior's time, the user is told.


def cohort_labels(plan: Plan) -> dict[str, list[Bout]]:
    """Read each labeled recording's bouts. Those from the viewer or clips are `ScoredBout`s.

    An animal of a group has none until a click says which it is.
    """
    plan = naming.as_known(plan)
    labeled = [name for name in sorted(plan.recordings) if plan.annotations[name].labeled]
    return spelled_alike({n: timed_bouts(plan.recordings[n], plan.annotations[n]) for n in labeled})


def fit_cohort(plan: Plan, features: Callable[[str], Features]) -> tuple[Models, dict[str, Any]]:
    """Fit the models. ``features`` goes by the recording's name.

    Returns
    -------
    models, provenance
        The latter names the ``behaviors``, says whether they are ``supervised``, and has
        ``notes`` for the user on the labels, and the verdicts of `find_echoes`.
    """
    labels, learned = cohort_labels(plan), [r.name for r in plan.training_recordings()]
    settings = plan.config.behavior_settings()
    basis = posture_digest(plan.project, learned[0], posture_kind(settings))
    info: dict[str, Any] = {"settings": settings, "basis_digest": basis}
    motifs, origin = _earlier_motifs(plan, info) or _new_motifs(plan, learned, features)
    classifier, about = _fit_classifier(plan, labels, features) if labels else (None, {"notes": []})
    about["notes"] += [
        f"The labels of {name} are not used. {naming.how_to_name(own)}"
        for name, own in plan.recordings.items()
        if plan.annotations[name].labeled and name not in labels
    ]
    about["echoes"] = find_echoes(plan, labels)
    about["notes"] += echo_notes(echoes_of(plan, labels, about))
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
) -> tuple[Classifier | None, dict[str, Any]]:
    """Return the classifier (None if labels are too few), and its part of the provenance."""
    social = any(plan.recordings[name].members for name in labels)

    def inputs(name: str) -> Features:
        return with_partner(features(name), plan.recordings[name]) if social else features(name)

    learned = learn(inputs, labels, groups.units_of(plan, labels))
    fit, every = learned.fit, [bout for bouts in labels.values() for bout in bouts]
    notes = [
        f"No bout in {listed(map(str, plan.label_files(name)))} covers a valid step of {name}. "
        + (
            "Check that its times are seconds since the video's first frame."
            if features(name).valid.any()
            else f"It has none, for the reasons in {plan.project.folder(name) / 'track.csv'}."
        )
        for name in labels
        if name not in learned.covered
    ]
    if points := sorted({bout.behavior for bout in every} - set(learned.names)):
        notes.append(f"Shown but not learned, since they have no length: {listed(points)}.")
    if learned.rare:
        notes.append(
            f"Left out for having fewer than {FEWEST_STEPS} labeled valid steps: "
            f"{listed(learned.rare)}. Score more bouts to include them."
        )
    if fit is None:
        notes.append(
            "A classifier needs at least two behaviors, or one and unscored time that differs "
            "from it, so there are only motifs."
        )
        return None, {"notes": notes}
    if all(isinstance(bout, ScoredBout) for bout in every) and OTHER not in learned.behaviors:
        notes.append(
            f"Nothing is scored as `{OTHER}`, so every step becomes one of "
            f"{listed(learned.behaviors)}. If the animal does anything else, score some of that "
            f"as `{OTHER}`."
        )
    partly = [f"{learned.names[k]} ({s:.0%})" for k, s in fit.marked.items() if s < _PARTLY_MARKED]
    # The gaps of a running ethogram were not watched if every behavior goes on in them.
    in_clips = [n for n in labels if is_running(labels[n]) and len(partly) == len(fit.marked)]
    if partly and len(in_clips) < len(labels):
        notes.append(
            f"The labels seem to mark only a part of {listed(partly)}. The rest was inferred, and "
            "validation counts it as false alarms. For surer results, mark every bout of these "
            "in one stretch of time."
        )
    return fit.model, {
        "method": NETWORK,
        "behaviors": learned.behaviors,
        "trained_on": plan.spans(learned.taught),
        "infers_other": learned.infers_other,
        "scored_in_clips": in_clips,
        "notes": notes,
        **({"social": True} if social else {}),
    }
