"""Handing the check's findings to the workflow.

What a job depends on is summed up in a small file that is rewritten only when it changes, so a
change reruns the jobs that it bears on and no others.
"""

import shutil
from collections.abc import Mapping
from typing import Any

from ethosplat.checks.project import Findings
from ethosplat.project.config import Config
from ethosplat.project.keypoint_files import keypoint_source
from ethosplat.project.manifests import save_manifest
from ethosplat.project.plan import Annotations, Plan, Recording
from ethosplat.project.skins import SKIN_FILES
from ethosplat.project.watching import surroundings
from ethosplat.sampling import MAX_STRIDE, TRACKER_WINDOW
from ethosplat.stages.failures import SKIPPED
from ethosplat.stages.provisional import watch_training
from ethosplat.stages.replaced import outdate_by_replaced_files
from ethosplat.store import outdated, paths
from ethosplat.store.files import digest, read_json, write_json


def hand_over(
    plan: Plan, findings: Findings, overrides: Mapping[str, Any], device: str = "cpu"
) -> None:
    """Write the plan, and last the summary that the job graph is built from."""
    config = plan.config
    # The device is no reason to run anything again.
    write_json(paths.CANDIDATES, plan.model_dump(mode="json", exclude={"config": {"device"}}))
    for name, described in findings.calibrations.items():
        write_json(paths.rig_file(name, "calibration.json"), described)
    write_json(paths.settings("masks"), _mask_settings(config))
    outdate_by_replaced_files(config.model.name, plan.recordings)
    for recording in plan.recordings.values():
        _write_specs(recording, config)
    for name, problems in plan.excluded.items():
        write_json(paths.status(name), {"usable": name in plan.unfinished, "problems": problems})
        made, rig = (outdated.made_with(name, "masks", key) for key in ("setup", "rig"))
        if rig in findings.calibrations and made != setup(
            digest(findings.calibrations[rig]), config
        ):
            outdated.set_aside(name, "*.zarr", "*.csv", "metrics.json", "report", *SKIN_FILES)
    for name, notes in plan.annotations.items():
        if name in plan.recordings:
            _hand_over_keypoints(plan.recordings[name], notes, config)
    rigs = {name: recording.rig for name, recording in plan.recordings.items()}
    watch_training(plan)
    # These stand in for the outputs of skipped jobs.
    if "validate" in plan.skipped:
        write_json(paths.validation(SKIPPED), [])
    if "gallery" in plan.skipped:
        write_json(paths.gallery(SKIPPED), {"axes": [], "motifs": []})
    summary = {
        "model": config.model.name,
        "device": device,
        "recordings": rigs,
        "unfinished": plan.unfinished,
        "skipped": [*plan.skipped],
        "overrides": overrides,
        "surroundings": surroundings(),
    }
    write_json(paths.CHECKED, summary)


def setup(calibration: str, config: Config) -> str:
    """Return the digest of what all recordings of a rig must share to be comparable."""
    return digest(calibration, _mask_settings(config))


def origin(recording: Recording, config: Config) -> str:
    """Return the digest of what all chunks of a recording depend on."""
    fields = recording.model_dump(
        mode="json", exclude={"fixes", "notes", "chunk_steps", "archived"}
    )
    return digest(fields, _mask_settings(config))


def _mask_settings(config: Config) -> dict[str, Any]:
    return {"model": config.model.name, **config.masks.model_dump()}


def _hand_over_keypoints(recording: Recording, notes: Annotations, config: Config) -> None:
    """Take away keypoints that the sheet, their files or the config no longer give."""
    name, source = recording.name, notes.keypoints and keypoint_source(recording, notes)
    if not source and config.keypoints.detect:
        source = digest(config.model.name, config.detector_digest)
    if source:
        write_json(paths.spec(name, "keypoints"), source)
    else:
        paths.spec(name, "keypoints").unlink(missing_ok=True)
    store = paths.store(name, "keypoints")
    made_from = outdated.made_with(name, "keypoints", "keypoint_source")
    if store.exists() and not (source and source == made_from):
        outdated.retire(name, "detections")
        shutil.rmtree(store, ignore_errors=True)


def _write_specs(recording: Recording, config: Config) -> None:
    name, common = recording.name, origin(recording, config)
    margin, specs = MAX_STRIDE + TRACKER_WINDOW * (config.masks.method == "sam2"), {}
    for chunk in range(recording.chunk_count):
        steps = recording.chunk(chunk)
        near = [
            fix.model_dump()
            for fix in recording.fixes
            if fix.start < steps.stop + margin and fix.stop > steps.start - margin
        ]
        specs[chunk] = digest(common, recording.chunk_steps, near)
    files = {paths.spec(name, chunk): spec for chunk, spec in specs.items()}
    if not all(file.exists() and read_json(file) == spec for file, spec in files.items()):
        outdated.retire(name, "masks")
    save_manifest(recording)
    for file, spec in files.items():
        write_json(file, spec)
    excluded = [fix.model_dump() for fix in recording.fixes if not fix.prompt]
    write_json(paths.spec(name, "screen"), digest(common, excluded))
