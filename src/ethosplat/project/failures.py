"""Notes of jobs that failed for a reason in their recording. The next check excludes it."""

import shutil
from pathlib import Path

from ethosplat.store import paths
from ethosplat.store.files import read_json


def read_failures(project: Path = Path()) -> dict[str, list[str]]:
    """Return the first few problems of each recording whose jobs failed."""
    found: dict[str, list[str]] = {}
    for file in sorted((project / paths.FAILURES).glob("[!.]*.json")):
        note = read_json(file)
        for name in note["recordings"]:
            found.setdefault(name, []).append(note["problem"])
    return {name: list(dict.fromkeys(problems))[:3] for name, problems in found.items()}


def forget_failures(project: Path = Path()) -> None:
    """Let the next run try those recordings again."""
    shutil.rmtree(project / paths.FAILURES, ignore_errors=True)
