"""A recording's manifest: all that the check found of it, which outlasts its videos."""

from contextlib import suppress
from typing import Any

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.project.timing import all_times, kept_times
from ethosplat.store.files import replacing, write_json


def save_manifest(recording: Recording) -> None:
    """Write ``recording.json``, and beside it the times of the recording's frames."""
    project = recording.project
    kept, file = kept_times(recording), project.frame_times(recording.name)
    if not kept or (kept["archived"] and not recording.archived):  # It may lack some.
        file.unlink(missing_ok=True)
        times: dict[str, Any] = all_times(recording)
        times |= {"key": recording.clock_key(), "archived": recording.archived}
        with replacing(file) as draft:
            np.savez_compressed(draft, **times)
    write_json(project.manifest(recording.name), recording.model_dump(mode="json"))


def last_manifest(project: Project, name: str) -> Recording | None:
    """Return a recording as it last passed the check, if its manifest is there and whole."""
    if project.manifest(name).exists():  # Otherwise `load` would search for a likely name.
        with suppress(InputError):
            return Recording.load(project, name)
    return None
