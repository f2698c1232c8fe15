"""A tiny project for the input check, and what its tests assert."""

import re

from ethosplat.project.check import check_project
from ethosplat.store.paths import SHEET

NAMES = ["cam1", "cam2", "cam10", "top"]


def sheet(root, **cells):
    day = {"recording": "day", "rig": "box", "videos": "day/{camera}/*.mp4"} | cells
    lines = [",".join(day), "good,box,good/{camera}/*.mp4", ",".join(day.values())]
    (root / SHEET).write_text("\n".join(lines))


def rig(**keys):
    return {"rigs": {"box": keys}}


def assert_excluded(root, *messages, overrides=None):
    findings = check_project(root, overrides)
    assert not findings.fatal and list(findings.plan.recordings) == ["good"]
    assert len(findings.plan.excluded["day"]) == len(messages), findings.lines()
    for line, message in zip(findings.lines(), messages, strict=True):
        assert re.search(f"^Recording day: .*{message}", line), line


def assert_fatal(root, message, overrides=None):
    findings = check_project(root, overrides)
    assert findings.plan is None
    assert re.search(message, "\n".join(findings.fatal)), findings.fatal
