"""The input check: every problem of a project at once, before any heavy job. It only reads."""

from __future__ import annotations

import glob
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from safetensors import SafetensorError

from ethosplat.errors import InputError
from ethosplat.project.config import Config, RigConfig
from ethosplat.project.loading import CONFIG, read_document, validate
from ethosplat.project.plan import Annotations, Plan, Recording
from ethosplat.project.recordings import check_recording
from ethosplat.project.rigs import calibrated
from ethosplat.project.sheet import SHEET, Entry, read_sheet
from ethosplat.project.wording import listed, suggest
from ethosplat.rig.camera import Camera
from ethosplat.rig.patterns import as_glob
from ethosplat.store import paths
from ethosplat.store.weights import load_info


@dataclass
class Findings:
    """What the check found."""

    plan: Plan | None = None
    """What to run, unless something is fatal."""
    fatal: list[str] = field(default_factory=list)
    """Problems of the config, the sheet, a rig or the model, which stop the run."""
    excluded: dict[str, list[str]] = field(default_factory=dict)
    """Each recording's own problems, which spare the others."""
    watched: list[str] = field(default_factory=list)
    """Globs for every input file, missing ones too, from the project folder unless absolute."""

    def lines(self) -> list[str]:
        """Return every problem. A sound project has none."""
        own = [f"Recording {name}: {p}" for name, found in self.excluded.items() for p in found]
        return self.fatal + own


def check_project(project: Path, overrides: Mapping[str, Any] | None = None) -> Findings:
    """Check a project's config, sheet, calibrations, videos, labels and frozen model."""
    findings = Findings()
    config, rigs = _read_config(project, overrides, findings)
    entries = _read_sheet(project, findings)
    used = {name: rig for name, rig in rigs.items() if rig and name in {e.rig for e in entries}}
    cameras: dict[str, dict[str, Camera]] = {}
    for name, rig in used.items():
        try:
            cameras[name] = calibrated(rig, project)
        except InputError as error:
            findings.fatal += [f"Rig {name}: {line}" for line in str(error).splitlines()]

    import_masks = config is not None and config.masks.method == "import"
    earlier = _earlier_recordings(project)
    recordings: dict[str, Recording] = {}
    for entry in entries:
        recording, problems = check_recording(
            project,
            entry,
            used.get(entry.rig),
            cameras.get(entry.rig),
            import_masks,
            earlier.get(entry.name),
        )
        if rigs and entry.rig and entry.rig not in rigs:
            unknown = f"{project / CONFIG} has no rig `{entry.rig}`. {suggest(entry.rig, rigs)}"
            problems.insert(0, unknown)
        if problems:
            findings.excluded[entry.name] = problems
        elif recording:
            recordings[entry.name] = recording
            # A calibration that states no size is still for one size: the first that is filmed.
            for name, footage in recording.videos.items():
                cameras[entry.rig][name] = replace(cameras[entry.rig][name], size=footage.size)

    findings.watched = _watched(entries, used.values(), import_masks)
    if config:
        findings.fatal += _training_problems(project, config, entries, findings.excluded)
        findings.fatal += _frozen_problems(project, config, used)
    if not recordings and not findings.fatal:
        findings.fatal.append(f"No recording in {project / SHEET} is usable.")
    if config and not findings.fatal:
        annotations = {
            e.name: Annotations(animal=e.animal, labels=e.labels, metadata=e.metadata)
            for e in entries
            if e.name in recordings
        }
        findings.plan = Plan(
            config=config,
            recordings=recordings,
            annotations=annotations,
            excluded=findings.excluded,
        )
    return findings


def _read_config(
    project: Path, overrides: Mapping[str, Any] | None, findings: Findings
) -> tuple[Config | None, dict[str, RigConfig | None]]:
    """Return the config and its rigs. Of a faulty config, the sound rigs can still be checked."""
    document: dict[str, Any] = {}
    try:
        document = read_document(project, overrides)
        config = validate(document, project / CONFIG)
        return config, dict(config.rigs)
    except InputError as error:
        findings.fatal += str(error).splitlines()
    rigs: dict[str, RigConfig | None] = {}
    for name, values in document["rigs"].items() if isinstance(document.get("rigs"), dict) else ():
        rigs[str(name)] = None
        with suppress(ValidationError):
            rigs[str(name)] = RigConfig.model_validate(values)
    return None, rigs


def _read_sheet(project: Path, findings: Findings) -> list[Entry]:
    try:
        entries, problems = read_sheet(project / SHEET)
    except InputError as error:
        entries, problems = [], [str(error)]
    if not entries and not problems:
        problems = [f"{project / SHEET} lists no recording. Add a row for each."]
    findings.fatal += problems
    return entries


def _earlier_recordings(project: Path) -> dict[str, Recording]:
    try:
        return Plan.load(project).recordings
    except (OSError, ValueError):
        return {}


def _watched(entries: list[Entry], rigs: Iterable[RigConfig], import_masks: bool) -> list[str]:
    patterns = [rig.calibration for rig in rigs] + [entry.videos for entry in entries]
    patterns += [entry.masks for entry in entries if import_masks]
    files = [CONFIG, SHEET, *(entry.labels for entry in entries if entry.labels)]
    globs = [glob.escape(str(file)) for file in files] + [as_glob(p) for p in patterns if p]
    return list(dict.fromkeys(globs))


def _training_problems(
    project: Path, config: Config, entries: list[Entry], excluded: Mapping[str, list[str]]
) -> list[str]:
    names = [entry.name for entry in entries]
    untrained = not (project / paths.model_file(config.model.name, "basis.safetensors")).exists()
    problems = []
    for name in config.model.recordings:
        start = f"{project / CONFIG}: `model.recordings` names {name}"
        if names and name not in names:
            problems.append(f"{start}, which the sheet lacks. {suggest(name, names)}")
        elif name in excluded and untrained:
            problems.append(f"{start}, which cannot be used. Repair it, or take it off the list.")
    return problems


def _frozen_problems(project: Path, config: Config, rigs: Mapping[str, RigConfig]) -> list[str]:
    model = config.model.name
    held_out = {paths.segmenter(model, name): set(rig.holdout) for name, rig in rigs.items()}
    parts = {paths.segmenter(model, rig): "masks" for rig in rigs}
    parts[paths.model_file(model, "splat.safetensors")] = "splat"
    parts[paths.model_file(model, "basis.safetensors")] = "embedding"
    problems = []
    for file, part in parts.items():
        path = project / file
        if not path.exists():
            continue
        try:
            info = load_info(path)
            stored = info["settings"]
        except InputError as error:
            problems.append(str(error))
            continue
        except (SafetensorError, OSError, KeyError, TypeError, ValueError):
            problems.append(f"{path} is damaged. Restore it, or set a new `model.name` to retrain.")
            continue
        if taught := sorted(held_out.get(file, set()).intersection(info.get("cameras", []))):
            problems.append(
                f"{path} is frozen, and learned from {listed(taught)}, which `holdout` now names. "
                "Set a new `model.name` to train without it."
            )
        wanted = config.frozen_settings(part)
        if changes := [
            f"`{key}` was {stored.get(key, 'unset')} and is now {wanted.get(key, 'unset')}"
            for key in {**stored, **wanted}
            if stored.get(key) != wanted.get(key)
        ]:
            problems.append(
                f"{path} is frozen, and was trained with other settings: {listed(changes)}. "
                "Set a new `model.name` to train with these, or change them back."
            )
    return problems
