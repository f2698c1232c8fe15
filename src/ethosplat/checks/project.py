"""The input check: every problem of a project at once, before any heavy job."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any

from pydantic import ValidationError

from ethosplat.checks.codes import code_problems
from ethosplat.checks.depths import settle_depths
from ethosplat.checks.extras import missing_extras
from ethosplat.checks.findings import Findings
from ethosplat.checks.frozen import bind_to_model, is_trained
from ethosplat.checks.geometry import view_problems
from ethosplat.checks.labels import (
    FoundLabels,
    find_labels,
    label_digest,
    note_stray_files,
    place_problems,
)
from ethosplat.checks.recordings import Context, check_recording
from ethosplat.checks.rigs import calibrated
from ethosplat.checks.signals import check_signals
from ethosplat.checks.swaps import swap_problems
from ethosplat.checks.together import join_group
from ethosplat.checks.unnamed import hold_back
from ethosplat.errors import InputError
from ethosplat.io.table import Row
from ethosplat.project.bins import bin_length, seconds_covered
from ethosplat.project.config import Config, RigConfig
from ethosplat.project.fixes import read_fixes
from ethosplat.project.groups import cells_of, design_problems, nuisance_problems
from ethosplat.project.labeling import placed
from ethosplat.project.loading import read_document, validate
from ethosplat.project.manifests import last_manifest
from ethosplat.project.motif_names import MotifNames, read_motif_names
from ethosplat.project.own_measures import read_own_measures
from ethosplat.project.paths import Project
from ethosplat.project.plan import Annotations, Plan, Recording
from ethosplat.project.sheet import Entry, read_sheet
from ethosplat.project.skins import skin_problems
from ethosplat.project.timing import step_times
from ethosplat.project.together import groups_in, left_out_with
from ethosplat.project.zone_file import check_zones
from ethosplat.rig.camera import Camera
from ethosplat.store.files import digest
from ethosplat.wording import listed, size_text, suggest

_READERS = 4  # Reading videos mostly waits for the disk.


def check_project(
    project: Project,
    overrides: Mapping[str, Any] | None = None,
    failed: Mapping[str, list[str]] | None = None,
    write: bool = True,
) -> Findings:
    """Check a project's config, sheet, calibrations, videos, annotations, fixes and frozen model.

    ``failed`` holds the problems that jobs have met in recordings, which exclude those too. With
    ``write``, the videos' indexes are saved for next time, if the project can be written to.
    """
    findings = Findings()
    config, rigs = _read_config(project, overrides, findings)
    entries, fixes = _read_tables(project, findings)
    motif_names = findings.attempt(lambda: read_motif_names(project.motif_names), MotifNames())
    own: dict[str, dict[str, float]] = {}
    if entries:
        own = findings.attempt(partial(read_own_measures, project.own_measures, entries), own)
    zones, problems = check_zones(project, rigs, {entry.name: entry.rig for entry in entries})
    findings.fatal += problems
    used = {name: rig for name, rig in rigs.items() if rig and name in {e.rig for e in entries}}
    cameras = _read_rigs(project, used, findings)
    manifests = {entry.name: last_manifest(project, entry.name) for entry in entries}
    labels = {entry.name: find_labels(project, entry, manifests) for entry in entries}
    findings.fatal += place_problems(project, entries)

    def check(entry: Entry) -> tuple[Recording | None, list[str]]:
        context = Context(
            project,
            used.get(entry.rig),
            cameras.get(entry.rig),
            calibration=digest(findings.calibrations.get(entry.rig)),
            import_masks=config is not None and config.masks.method == "import",
            chunk_steps=config.chunk_length if config else 1,
            writable=write,
            labels=labels[entry.name],
        )
        return check_recording(context, entry, fixes.get(entry.name, []), manifests[entry.name])

    # A group's rows are checked in turn, so that only the first has to read their videos.
    groups = groups_in(entries)
    with ThreadPoolExecutor(_READERS) as pool:
        checked = dict(chain(*pool.map(lambda rows: [(e.name, check(e)) for e in rows], groups)))
    results = [checked[e.name] for e in entries]
    firsts = {rows[0].name: [e.name for e in rows if e.together] for rows in groups}
    results = settle_depths(project, config.model.name if config else "", results)
    recordings: dict[str, Recording] = {}
    filmed: dict[str, dict[str, Camera]] = {}

    @cache
    def views(rig: str, *names: str) -> list[str]:
        return view_problems({n: filmed[rig][n] for n in names}, project / used[rig].calibration)

    for entry, (recording, problems) in zip(entries, results, strict=True):
        if rigs and entry.rig and entry.rig not in rigs:
            unknown = f"{project.config} has no rig `{entry.rig}`. {suggest(entry.rig, rigs)}"
            problems.insert(0, unknown)
        if recording:
            # A calibration that states no size is still for one size: the first that is filmed.
            sized = filmed.setdefault(entry.rig, {})
            for name, video in recording.videos.items():
                sized.setdefault(name, replace(cameras[entry.rig][name], size=video.size))
            if len(recording.videos) < len(cameras[entry.rig]):
                left = views(entry.rig, *recording.input_cameras)
                problems += [f"Without {listed(recording.ignored)}: {line}" for line in left]
            if not problems and entry.name in firsts:
                whole = recording.model_copy(update={"members": firsts[entry.name]})
                problems = _against_others(whole, manifests[entry.name], sized)
        if problems := problems or (failed or {}).get(entry.name, []):
            findings.excluded[entry.name] = problems
        elif recording:
            recordings[entry.name] = recording
    for rows in (rows for rows in groups if rows[0].together):
        members, left_out = join_group(rows, groups, recordings, findings.excluded, fixes)
        faulty = [name for name in left_out if name in findings.excluded]
        findings.bystanders |= {name: faulty for name, own in left_out.items() if not own}
        findings.excluded |= {n: own or [left_out_with(faulty)] for n, own in left_out.items()}
        recordings = {n: own for n, own in (recordings | members).items() if n not in left_out}
    note_stray_files(project, recordings.values(), manifests)
    for name, sized in filmed.items():
        if len(sized) == len(cameras[name]):
            # Held-out cameras do not carve, so two inputs must cross without them.
            inputs = [camera for camera in sized if camera not in used[name].holdout]
            problems = views(name, *sized) or (views(name, *inputs) if len(inputs) == 2 else [])
            findings.fatal += [f"Rig {name}: {problem}" for problem in problems]

    if config:
        names = [entry.name for entry in entries]
        findings.fatal += training_problems(project, config, names, findings.excluded)
        config, problems = bind_to_model(project, config, used)
        findings.fatal += (problems or code_problems(project, config)) + missing_extras(config)
    if not recordings and not findings.fatal:
        findings.fatal.append(f"No recording in {project.sheet} is usable.")
    if config and not findings.fatal:
        digests = {entry.name: label_digest(labels[entry.name], entry) for entry in entries}
        plan = Plan(
            config=config,
            recordings=recordings,
            annotations={
                e.name: _annotations(e, labels[e.name], recordings.get(e.name)) for e in entries
            },
            label_digests={name: own for name, own in digests.items() if own},
            motif_names=motif_names,
            own_measures=own,
            zones=zones,
            excluded=findings.excluded,
            behavior_keys=sorted(config.behavior.model_fields_set),
            project=project,
        )
        check_signals(plan, write)
        findings.fatal += [] if is_trained(project, config) else nuisance_problems(plan)
        problems = design_problems(config.comparisons, cells_of(plan), "comparisons.")
        findings.fatal += [f"{project.config}: {problem}" for problem in problems]
        findings.attempt(lambda: findings.fatal.extend(skin_problems(plan)), None)
        hold_back(plan)
        if config.measures.bin_s:  # Pauses in the filming have bins too.
            lengths_s = (
                seconds_covered(step_times(r)[r.start :], r.fps) for r in recordings.values()
            )
            findings.attempt(partial(bin_length, config.measures.bin_s, lengths_s), 0.0)
        findings.plan = None if findings.fatal else plan
    return findings


def training_problems(
    project: Project, config: Config, names: list[str], excluded: Collection[str]
) -> list[str]:
    """Find what is wrong with `model.recordings`, which matters only until training ends."""
    wanted, start = config.model.recordings, f"{project.config}: `model.recordings` names"
    if not wanted or not names or is_trained(project, config):
        return []
    if all(name in excluded for name in wanted):
        return [f"{start} {listed(wanted)}, which cannot be used. Repair one, or name others."]
    return [
        f"{start} {name}, which the sheet lacks. {suggest(name, names)}"
        for name in wanted
        if name not in names
    ]


def _read_config(
    project: Project, overrides: Mapping[str, Any] | None, findings: Findings
) -> tuple[Config | None, dict[str, RigConfig | None]]:
    """Return the config and its rigs. Of a faulty config, the sound rigs can still be checked."""
    document: dict[str, Any] = {}
    try:
        document = read_document(project, overrides)
        config = validate(document, project.config)
        return config, dict(config.rigs)
    except InputError as error:
        findings.fatal += str(error).splitlines()
    rigs: dict[str, RigConfig | None] = {}
    for name, values in document["rigs"].items() if isinstance(document.get("rigs"), dict) else ():
        rigs[str(name)] = None
        with suppress(ValidationError):
            rigs[str(name)] = RigConfig.model_validate(values)
    return None, rigs


def _read_tables(project: Project, findings: Findings) -> tuple[list[Entry], dict[str, list[Row]]]:
    entries: list[Entry] = []
    try:
        entries, problems = read_sheet(project.sheet)
        if not entries and not problems:
            problems = [f"{project.sheet} lists no recording. Add a row for each."]
        findings.fatal += problems
        return entries, read_fixes(project.fixes, [entry.name for entry in entries])
    except InputError as error:
        findings.fatal.append(str(error))
    return entries, {}


def _read_rigs(
    project: Project, rigs: Mapping[str, RigConfig], findings: Findings
) -> dict[str, dict[str, Camera]]:
    cameras = {}
    for name, rig in rigs.items():
        try:
            cameras[name] = calibrated(rig, project)
        except InputError as error:
            findings.fatal += [f"Rig {name}: {line}" for line in str(error).splitlines()]
            continue
        findings.calibrations[name] = {
            "cameras": [camera.to_dict() for camera in cameras[name].values()],
            "holdout": sorted(rig.holdout),
            "up": rig.up,
        }
    return cameras


def _against_others(
    recording: Recording, earlier: Recording | None, cameras: dict[str, Camera]
) -> list[str]:
    """Compare a recording's videos with those of earlier rows, and with each other."""
    if problems := [
        f"{name}: {recording.project / video.files[0]} is {size_text(video.size)}, but the "
        f"rig's other videos are {size_text(size)}. Give the recording a rig of its own, with a "
        "calibration for its size or with the `scale` or `crop` by which it was made."
        for name, video in recording.videos.items()
        if (size := cameras[name].size) and size != video.size
    ]:
        return problems
    names = recording.all_cameras
    if recording.archived or (
        earlier
        and earlier.calibration == recording.calibration
        and earlier.frames_key(names) == recording.frames_key(names)
    ):
        return []
    try:
        return swap_problems(recording, cameras)
    except InputError as error:
        return [str(error)]


def _annotations(entry: Entry, found: FoundLabels, recording: Recording | None) -> Annotations:
    scored = placed(recording, found.scored) if recording else []
    return Annotations(
        animal=entry.animal or entry.name,
        anonymous=entry.anonymous,
        rig=entry.rig,
        together=entry.together,
        labels=found.file,
        label_filter=entry.label_filter,
        keypoints=entry.keypoints or None,
        scored_camera=entry.scored_camera or None,
        label_fps=entry.fps,
        metadata=entry.metadata,
        scored=[(*bout, bout.origin) for bout in scored],
    )
