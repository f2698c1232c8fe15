"""A tiny project for the input check, and what its tests assert."""

import re

from relative import HERE
from small_inputs import number_of

from ethosplat.checks.project import check_project
from ethosplat.project.frames import read_steps
from ethosplat.project.manifests import save_manifest
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.store.files import write_json

NAMES = ["cam1", "cam2", "cam10", "top"]


def sheet(root, **cells):
    day = {"recording": "day", "rig": "box", "videos": "day/{camera}/*.mp4"} | cells
    lines = [",".join(day), "good,box,good/{camera}/*.mp4", ",".join(day.values())]
    (root / HERE.sheet).write_text("\n".join(lines), encoding="utf-8")


def rig(**keys):
    return {"rigs": {"box": keys}}


def assert_excluded(root, *messages, overrides=None):
    findings = check_project(Project(root), overrides)
    assert not findings.fatal and list(findings.plan.recordings) == ["good"], findings.lines()
    assert len(findings.plan.excluded["day"]) == len(messages), findings.lines()
    for line, message in zip(findings.lines(), messages, strict=True):
        assert re.search(f"^Recording day: .*{message}", line), line


def day(project, overrides=None):
    findings = check_project(Project(project), overrides)
    assert findings.lines() == [], findings.lines()
    return findings.plan.recordings["day"]


def assert_aligned(project, steps=60, **missing):
    """Every frame shows the number of its step, but for those that a camera is missing."""
    recording = day(project)
    assert recording.steps == range(steps)
    frames = read_steps(recording, recording.steps, names=NAMES)
    for step, views in enumerate(frames):
        wanted = [None if step in missing.get(name, ()) else step for name in NAMES]
        assert [None if frame.missing else number_of(frame) for frame in views] == wanted
    return recording


def assert_fatal(root, message, overrides=None):
    findings = check_project(Project(root), overrides)
    assert findings.plan is None
    assert re.search(message, "\n".join(findings.fatal)), findings.fatal


def keys(recording):
    return recording.frames_key(recording.all_cameras), recording.clock_key()


def finish(root, overrides=None):
    """Check the project, and leave what a run leaves of `day`: its manifest and its masks."""
    recording = day(root, overrides)
    save_manifest(recording)
    (store := Project(root).store("day", "masks")).mkdir(exist_ok=True)
    (store / "zarr.json").touch()
    return recording


def released(root):
    """Like `finish`, with only the fields that manifests had before files had digests."""
    project, stored = Project(root), finish(root).model_dump(mode="json")
    for key in (
        "nominal_fps",
        "offsets_from_sheet",
        "ignored",
        "archived",
        "known_as",
        "keypoint_files",
    ):
        del stored[key]
    for video in stored["videos"].values():
        for key in ("contents", "later_timestamps", "logged_as", "bits"):
            del video[key]
    write_json(project.manifest("day"), stored)
    project.frame_times("day").unlink()
    return Recording.load(project, "day")
