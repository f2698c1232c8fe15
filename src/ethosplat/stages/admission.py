"""The last step before heavy work: the plan, less the recordings whose keyframes failed."""

from collections.abc import Mapping
from pathlib import Path

from ethosplat.checks.codes import choose_morphology
from ethosplat.checks.project import training_problems
from ethosplat.errors import InputError
from ethosplat.io.labels import load_labels
from ethosplat.project import groups
from ethosplat.project.paths import Project
from ethosplat.project.plan import Annotations, Plan
from ethosplat.project.skins import choose_skins, retire_other_skins
from ethosplat.store import outdated, paths, scratch
from ethosplat.store.files import digest, read_json, write_json
from ethosplat.store.weights import load_info

_OWN_CLASSIFIERS = paths.WORK / "fitted-here.json"
# The format version from which a classifier knows `other`. Earlier ones are fitted again.
_SOUND_CLASSIFIERS = 2


def admit(candidates: Plan) -> Plan:
    """Write the plan that all later jobs follow, and last its summary for the job graph."""
    found = {name: read_json(paths.screening(name))["problems"] for name in candidates.recordings}
    for name, problems in found.items():
        write_json(paths.status(name), {"usable": not problems, "problems": problems})
    recordings = {name: r for name, r in candidates.recordings.items() if not found[name]}
    excluded = candidates.excluded | {
        name: problems for name, problems in found.items() if problems
    }
    plan = candidates.model_copy(update={"recordings": recordings, "excluded": excluded})
    fatal = training_problems(plan.project, plan.config, [*recordings, *excluded], excluded)
    if fatal or not recordings:
        raise InputError("\n".join([*plan.problems(), *(fatal or ["No recording is usable."])]))

    classifier = _choose_classifier(plan)
    for name in [*recordings, *excluded]:
        if outdated.made_with(name, "behavior", "classifier") not in (None, classifier):
            if name in excluded:
                outdated.set_aside(name, "behavior.*")
            outdated.retire(name, "behavior")
    morphology, skins = choose_morphology(plan), choose_skins(Project(Path()), plan)
    retire_other_skins(plan, skins)
    scratch.keep_only(
        [paths.scratch(name, k) for name, r in recordings.items() for k in range(r.chunk_count)]
    )
    write_json(paths.PLAN, plan.model_dump(mode="json"))
    summary = {
        "model": plan.config.model.name,
        "digest": classifier,
        "validation": _validation_digest(plan, classifier, morphology),
        "recordings": {
            name: {"rig": r.rig, "chunks": r.chunk_count, "rank": rank, "work": _work(plan, name)}
            for rank, (name, r) in enumerate(recordings.items())
        },
        "training": [recording.name for recording in plan.training_recordings()],
        "labeled": [name for name in recordings if plan.annotations[name].labels],
        "with_keypoints": [name for name in recordings if plan.has_keypoints(name)],
        "imported": [name for name in recordings if plan.annotations[name].keypoints],
        "detector": plan.config.detector_digest,
        "skins": skins,
        "morphology": morphology,
        "posture": "embedding" if plan.config.behavior.features == "embedding" else "morphology",
        "failed": [*excluded, *plan.skinless],
    }
    write_json(paths.ADMITTED, summary)
    return plan


def label_digests(annotations: Mapping[str, Annotations]) -> dict[str, str]:
    """Sum up each recording's labels. Only they, or more of its steps, refit the classifier."""
    return {
        name: digest(*load_labels(n.labels, n.label_filter), n.scored_camera, n.label_fps)
        for name, n in annotations.items()
        if n.labels
    }


def _choose_classifier(plan: Plan) -> str:
    """Return the digest of the behavior model to use, which may not have been fitted yet."""
    config, known = plan.config, label_digests(plan.annotations)
    usable = {name: labels for name, labels in known.items() if name in plan.recordings}
    settings, spans = config.behavior_settings(), plan.spans(usable)
    files = sorted(Path().glob(str(paths.classifier(config.model.name, "*"))))
    fitted = {file.stem.removeprefix("behavior-"): load_info(file) for file in files}
    own = read_json(_OWN_CLASSIFIERS) if _OWN_CLASSIFIERS.exists() else []
    # A model that learned from a recording outlasts that recording's exclusion or trimming.
    fitting = [
        name
        for name, info in fitted.items()
        if info["settings"] == settings
        and info["format_version"] >= _SOUND_CLASSIFIERS
        and usable.items() <= info["labels"].items() <= known.items()
        and all(_covers(info["spans"][n], spans[n]) for n in usable)
    ]
    # A model that was copied here keeps its behaviors, until this project has labels of its own.
    asked = {f"behavior.{key}" for key in (*plan.behavior_keys, "features")}
    asked |= {key for key in settings if key.startswith("morphology.")}
    copied = [
        name
        for name, info in fitted.items()
        if name not in own and all(info["settings"].get(key) == settings.get(key) for key in asked)
    ]
    in_use = paths.model_file(config.model.name, "behavior.json")
    brought = read_json(in_use)["digest"] if not known and in_use.exists() else None
    if brought in copied:
        return brought
    new = digest(usable, settings, spans, _SOUND_CLASSIFIERS)
    chosen = max(fitting, key=lambda n: len(fitted[n]["labels"]), default=new)
    write_json(_OWN_CLASSIFIERS, sorted({*own, chosen}))
    if brought in own or brought not in fitted:  # Trying other settings must not forget it.
        write_json(in_use, {"digest": chosen})
    return chosen


def _covers(span: list[int], other: list[int]) -> bool:
    return span[0] <= other[0] and other[1] <= span[1]


def _validation_digest(plan: Plan, classifier: str, morphology: str | None) -> str:
    """Sum up what the classifier's validation depends on. Renaming an animal changes nothing."""
    labeled = [name for name in sorted(plan.recordings) if plan.annotations[name].labels]
    animals, owners = dict[str, list[str]](), groups.values_of(plan, "animal")
    for name in labeled:
        animals.setdefault(owners[name], []).append(name)
    with_keypoints = [name for name in labeled if plan.has_keypoints(name)]
    return digest(classifier, list(animals.values()), with_keypoints, morphology)


def _work(plan: Plan, name: str) -> dict[str, float]:
    """Return the sizes that a job's memory and time grow with, relative to the usual ones."""
    recording, masks = plan.recordings[name], plan.config.masks
    views, steps = len(recording.input_cameras), len(recording.chunk(0))
    tracked = sum(fix.stop - fix.start for fix in recording.fixes if fix.prompt)
    tracked += views * steps * (masks.method == "sam2")
    pixels = sum(w * h for w, h in (recording.videos[n].size for n in recording.input_cameras))
    return {
        "views": max(views / 6 * (masks.crop_size / 192) ** 2, pixels / (6 * 2048 * 1536)),
        "chunk": steps / 3400,
        "length": len(recording.steps) / 54_000,
        "tracked": tracked,
    }
