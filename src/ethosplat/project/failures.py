"""Notes of jobs that failed for a reason in their recording. The next check acts on them."""

import shutil
from pathlib import Path

from ethosplat.store import paths
from ethosplat.store.files import read_json

# What a failure costs its recordings: their place in the run, or only their skins.
EXCLUDED, SKINLESS = "excluded", "skinless"


def read_failures(project: Path = Path(), outcome: str = EXCLUDED) -> dict[str, list[str]]:
    """Return the first few problems of each recording whose jobs failed."""
    found: dict[str, list[str]] = {}
    for file in sorted((project / paths.FAILURES).glob("[!.]*.json")):
        note = read_json(file)
        for name in note["recordings"] if note.get("outcome", EXCLUDED) == outcome else ():
            found.setdefault(name, []).append(note["problem"])
    return {name: list(dict.fromkeys(problems))[:3] for name, problems in found.items()}


def forget_failures(project: Path = Path()) -> None:
    """Let the next run try those recordings again."""
    shutil.rmtree(project / paths.FAILURES, ignore_errors=True)
