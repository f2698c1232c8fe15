"""Handing the check's findings to the workflow.

Each stage's settings get a file of their own that is rewritten only when they change, so a
change reruns the jobs that read it and no others.
"""

import hashlib
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ethosplat.project.check import Findings
from ethosplat.project.labels import read_labels
from ethosplat.project.plan import Plan
from ethosplat.project.rigs import calibrated
from ethosplat.project.watching import stamps
from ethosplat.store import paths
from ethosplat.store.files import read_json, write_json


def hand_over(plan: Plan, findings: Findings, overrides: Mapping[str, Any]) -> None:
    """Write the plan, and last the summary that the job graph is built from."""
    config = plan.config
    # Chunks that an interrupted run left behind fit only the length that they were cut to.
    if (
        paths.CHUNKS.exists()
        and read_json(paths.PLAN)["config"]["chunk_steps"] != config.chunk_steps
    ):
        shutil.rmtree(paths.CHUNKS)
    write_json(paths.PLAN, plan.model_dump(mode="json"))
    for name, recording in plan.recordings.items():
        write_json(paths.manifest(name), recording.model_dump(mode="json"))
    for name in [*plan.recordings, *plan.excluded]:
        problems = plan.excluded.get(name, [])
        write_json(paths.status(name), {"usable": not problems, "problems": problems})
    for name in {recording.rig for recording in plan.recordings.values()}:
        rig = config.rigs[name]
        cameras = [camera.to_dict() for camera in calibrated(rig, Path()).values()]
        described = {"cameras": cameras, "holdout": sorted(rig.holdout), "up": rig.up}
        write_json(paths.rig_file(name, "calibration.json"), described)

    digest = behavior_digest(plan)
    write_json(paths.settings("masks"), {"model": config.model.name, **config.masks.model_dump()})
    write_json(paths.settings("behavior"), {"digest": digest})
    graph = {
        "model": config.model.name,
        "method": config.masks.method,
        "digest": digest,
        "recordings": {
            name: {"rig": recording.rig, "chunks": recording.chunk_count(config.chunk_steps)}
            for name, recording in plan.recordings.items()
        },
        "training": [recording.name for recording in plan.training_recordings()],
        "labeled": [name for name, notes in plan.annotations.items() if notes.labels],
        "excluded": list(plan.excluded),
        "overrides": overrides,
        "watched": findings.watched,
        "stamps": stamps(findings.watched),
    }
    write_json(paths.CHECKED, graph)


def behavior_digest(plan: Plan) -> str:
    """Name the behavior model after its labels and settings, so that only they refit it."""
    labeled = {
        name: [
            notes.animal,
            read_labels(notes.labels),
            recording.start,
            recording.stop,
            recording.fps,
        ]
        for name, notes in plan.annotations.items()
        if notes.labels and (recording := plan.recordings[name])
    }
    described = json.dumps(
        [labeled, plan.config.behavior.model_dump(), plan.config.model.seed], sort_keys=True
    )
    return hashlib.sha256(described.encode()).hexdigest()[:12]
