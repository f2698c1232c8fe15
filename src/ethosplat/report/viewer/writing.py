"""Which files the viewer may change, and one change at a time."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from ethosplat.errors import InputError
from ethosplat.project.labeling import is_label_file
from ethosplat.project.paths import Project

_WRITING = Lock()


class RefusedError(ValueError):
    """A change that can never be made. After an `InputError`, one can wait for the remedy."""


def read_only(project: Project, wanted: Path) -> str | None:
    """Say why a file or folder may not be made or replaced, if that is so."""
    folder = next(path for path in (wanted, *wanted.absolute().parents) if path.is_dir())
    for path in filter(Path.exists, (folder, wanted)):
        # The bits count too, since root may write where its own `chmod` forbids it.
        if not (os.access(path, os.W_OK) and "w" in stat.filemode(path.stat().st_mode)):
            return f"{path} is read-only. Make it writable, or score in a copy of the project."
    if is_label_file(project, wanted):
        return (
            f"The sheet names {wanted} as a label file, so it is never written to. Move it, and "
            "change the sheet's `labels`. If you scored it here, just empty that cell."
        )
    return None


def require_writable(project: Project, file: Path) -> None:
    """Make a change wait for as long as its file is `read_only`."""
    if reason := read_only(project, file):
        raise InputError(reason)


@contextmanager
def writing(project: Project) -> Iterator[None]:
    """Keep other threads and, where the disk has locks, other servers from changing the files."""
    with _WRITING:
        folder = os.open(project.root, os.O_RDONLY)
        try:
            with suppress(OSError):
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)
