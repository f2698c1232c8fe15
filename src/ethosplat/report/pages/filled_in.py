"""The report's tables that wait to be filled in. Someone may do that where they lie."""

import logging
from pathlib import Path

from ethosplat.project.paths import Project
from ethosplat.store.files import digest, move_aside, read_json, write_json

log = logging.getLogger(__name__)

_TABLES = ("to-score*", "motifs*")  # A spreadsheet may save them under a longer name, too.
_AS_WRITTEN = ".as-written.json"


def note_as_written(folder: Path) -> None:
    """Record what a new report's tables hold."""
    write_json(folder / _AS_WRITTEN, _digests(folder))


def rescue_filled_in(project: Project) -> None:
    """Keep those of the old report that have changed, even if they cannot be read as they are."""
    pages = project.pages
    if (pages / _AS_WRITTEN).exists():
        changed = _digests(pages).items() - read_json(pages / _AS_WRITTEN).items()
        for name, _ in sorted(changed):
            move_aside([pages / name], pages, project.outdated / "report")
            log.warning(f"The filled-in {name} has been moved into {project.outdated}.")


def _digests(folder: Path) -> dict[str, str]:
    files = (file for pattern in _TABLES for file in folder.glob(pattern) if file.is_file())
    return {file.name: digest(file.read_bytes()) for file in files}
