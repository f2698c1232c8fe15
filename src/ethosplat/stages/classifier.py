"""Which behavior model a project uses. Each set of labels and settings has a file of its own."""

from __future__ import annotations

from typing import Any

from ethosplat.errors import InputError
from ethosplat.project.plan import Plan, Recording
from ethosplat.stages.records import Records
from ethosplat.stages.released import classifier_stands
from ethosplat.store.files import digest, named_like, read_json, write_json
from ethosplat.store.weights import load_info

_FITTED_HERE = "fitted-here.json"
_IN_USE = "behavior.json"


def taught_by(plan: Plan) -> dict[str, dict[str, str]]:
    """Sum up the labels of each usable recording, and the footage that they are laid over.

    Where a recording is trimmed is no part of either. In a group, the clicks are a part of the
    footage, since they say which animal the labels are laid over.
    """
    labeled = {n: plan.recordings[n] for n in sorted(plan.label_digests) if n in plan.recordings}
    return {
        "labels": {name: plan.label_digests[name] for name in labeled},
        "footage": {n: _footage(plan, recording) for n, recording in labeled.items()},
    }


def _footage(plan: Plan, recording: Recording) -> str:
    clock = recording.model_copy(update={"stop": 0}).clock_key()
    members = [plan.recordings[name] for name in recording.members if name in plan.recordings]
    clicks = {own.name: [click.model_dump(mode="json") for click in own.clicks] for own in members}
    return digest(clock, clicks) if clicks else clock


def choose_classifier(plan: Plan, records: Records) -> str:
    """Return the digest of the behavior model to use, which may not have been fitted yet."""
    settings, taught = plan.config.behavior_settings(), taught_by(plan)
    spans = plan.spans(taught["labels"])
    files = named_like(plan.project.classifier(plan.config.model.name, "*"))
    fitted = {file.stem.removeprefix("behavior-"): load_info(file) for file in files}

    # A model that was copied here keeps its behaviors, until this project has labels of its own.
    asked = {f"behavior.{key}" for key in (*plan.behavior_keys, "features")}
    asked |= {key for key in settings if key.startswith("morphology.")}
    copied = None if plan.label_digests else _copied(plan)
    theirs = fitted[copied]["settings"] if copied in fitted else None
    if theirs and all(theirs.get(key) == settings.get(key) for key in asked):
        return str(copied)

    def fits(info: dict[str, Any]) -> bool:
        """A model that learned from a recording outlasts that recording's exclusion or trimming."""
        return (
            info["settings"] == settings
            and taught["labels"].items() <= info["labels"].items() <= plan.label_digests.items()
            and all(_covers(info["spans"][name], span) for name, span in spans.items())
            and (
                taught["footage"].items() <= info["footage"].items()
                if "footage" in info
                else classifier_stands(plan, records, [*spans])
            )
        )

    fitting = [name for name, info in fitted.items() if fits(info)]
    new = digest(taught, settings, spans)
    return max(fitting, key=lambda name: len(fitted[name]["labels"]), default=new)


def note_classifier(plan: Plan) -> None:
    """Name the model in use for projects that copy it. A copied one keeps that place."""
    project, model, copied = plan.project, plan.config.model.name, _copied(plan)
    if copied != plan.classifier or plan.label_digests:
        write_json(project.work / _FITTED_HERE, sorted({*_fitted_here(plan), plan.classifier}))
    if not (copied and project.classifier(model, copied).exists()):
        write_json(project.model_file(model, _IN_USE), {"digest": plan.classifier})


def _fitted_here(plan: Plan) -> list[str]:
    file = plan.project.work / _FITTED_HERE
    return read_json(file) if file.exists() else []


def _copied(plan: Plan) -> str | None:
    """Return the digest of the behavior model that came with a copied model."""
    file = plan.project.model_file(plan.config.model.name, _IN_USE)
    try:
        named = read_json(file)["digest"] if file.exists() else None
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{file} is damaged. Restore it if the model was copied here, and otherwise delete it."
        ) from None
    return None if named in _fitted_here(plan) else named


def _covers(span: list[int], other: list[int]) -> bool:
    return span[0] <= other[0] and other[1] <= span[1]
