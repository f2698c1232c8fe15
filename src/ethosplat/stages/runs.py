"""One start of the workflow: its lock, and the folder through which its jobs report.

Snakemake's outputs are markers in that folder. So it never dates, judges or deletes a result.
"""

from __future__ import annotations

import errno
import fcntl
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.store.files import digest, read_json


@dataclass(frozen=True)
class Run:
    """The files of one start. Their names may hold Snakemake's wildcards."""

    project: Project
    name: str

    @classmethod
    def of_this_process(cls, project: Project) -> Run:
        """Return the run that this process starts."""
        return cls(project, _new_name())

    @classmethod
    def latest(cls, project: Project) -> Run:
        """Return the run whose check came last."""
        file = cls(project, "").pointer
        return cls(project, read_json(file) if file.exists() else "none")

    @property
    def pointer(self) -> Path:
        """The file that names the latest run."""
        return self.project.work / "run.json"

    @property
    def folder(self) -> Path:
        """It is deleted by the next run."""
        return self.project.work / "runs" / self.name

    @property
    def messages(self) -> Path:
        """What its jobs have to tell the user."""
        return self.folder / "messages.txt"

    @property
    def explained(self) -> Path:
        """It exists once a message has said why the run fails."""
        return self.folder / "explained"

    def schedule(self, gate: str) -> Path:
        """The jobs that are to run, as ``check`` or ``admit`` found them."""
        return self.folder / f"{gate}.json"

    def started(self, job: str) -> Path:
        """The mark of a job that is under way."""
        return self.folder / "started" / job.replace("/", " ")

    def done(self, job: str) -> Path:
        """A job's output."""
        return self.folder / "done" / f"{job}.done"

    def tell(self, message: str, fatal: bool = False) -> None:
        """Add to the `messages`, unless the disk is full."""
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            with self.messages.open("a", encoding="utf-8") as file:
                file.write(message + "\n")
            if fatal:
                self.explained.touch()


@cache
def _new_name() -> str:
    return uuid.uuid4().hex[:8]


@cache
def lock_project(root: Path) -> IO[str]:
    """Keep other runs out of a project, given by its resolved path, until this process ends."""
    try:
        return lock(root, "run", wait=False)
    except BlockingIOError:
        raise InputError(
            f"Another run is working on {root}. Wait for it to end or stop it, and then give the "
            "command again. `ethosplat status` shows how far it is."
        ) from None


def lock(root: Path, name: str, wait: bool = True) -> IO[str]:
    """Hold a project's lock of some name until the file is closed or its process ends.

    Each name has a byte of one file, so thousands of jobs leave no files behind.
    """
    (path := root / ".snakemake/ethosplat/locks").parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a")
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB), 1, int(digest(name), 16))
    except OSError as error:
        # Any other error is of a disk without locks, where a later run takes over.
        if error.errno in (errno.EACCES, errno.EAGAIN):
            raise BlockingIOError from None
    return file
