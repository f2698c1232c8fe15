"""What each finished job wrote, and from what.

A job writes its record last. Records lie beside the results, so they move with them.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ethosplat.stages.job import Job
from ethosplat.stages.stage import COHORT, RIG
from ethosplat.store.arrays import OUTDATED
from ethosplat.store.files import digest, read_json, write_json

METHOD = "the method"


@dataclass
class Record:
    """One job's result."""

    key: dict[str, Any]
    """See `Records.key`."""
    content: str
    """The digest of all that it wrote."""
    files: dict[str, list[Any]]
    """Each file's size, checksum and change time, by its path from the record's folder."""
    parts: dict[str, Any] = field(default_factory=dict)
    """The digests of parts that some stages use alone: one, or one for each chunk.

    A group's result may give them by member.
    """
    attributes: dict[str, Any] = field(default_factory=dict)
    """What a chunk has to say of its store."""


def record_file(job: Job) -> Path:
    """Locate a job's record. A chunk's lies in its store, so that both are deleted together."""
    project, stage = job.project, job.stage
    if stage.store:
        return project.store(job.scope[0], stage.store) / f"step/chunk-{job.chunk}.json"
    if stage.per == COHORT:
        return project.work / f"records/{stage.name}.json"
    folder = project.rig_file(job.rig, "") if stage.per == RIG else project.folder(job.scope[0])
    return folder / f"records/{'-'.join([stage.name, *job.scope[1:]])}.json"


class Records:
    """A project's records, each read once. Only `save` writes.

    With ``forecast``, new records take their files on trust. They are then not to be saved.
    """

    def __init__(self, forecast: bool = False) -> None:
        self.forecast = forecast
        self._known: dict[Job, Record | None] = {}
        self._weights: dict[Path, str] = {}
        self._changed: dict[Job, Record] = {}

    def get(self, job: Job) -> Record | None:
        """Return a job's record, if it has one that is whole."""
        if job not in self._known:
            self._known[job] = None
            with suppress(FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
                stored = read_json(record_file(job))
                if stored.pop("checksum") == digest(stored):
                    self._known[job] = Record(**stored)
        return self._known[job]

    def key(self, job: Job) -> dict[str, Any]:
        """Sum up, by name, each thing that a job's result is made from.

        Those are its method, its settings and the contents of what it reads. Neither a path nor
        a time is among them. An input that is not there yet is None.
        """
        key: dict[str, Any] = {name: digest(v) for name, v in job.stage.settings(job).items()}
        for stage, jobs in job.reads.items():
            contents = [self._content(read, job) for read in jobs]
            key[f"the result of `{stage}`"] = None if None in contents else digest(contents)
        return key | {METHOD: job.stage.version}

    def _content(self, read: Job, reader: Job) -> Any:
        if read.stage.frozen:
            file = read.writes[0]
            if file not in self._weights and file.exists():
                self._weights[file] = _checksum(file)
            return self._weights.get(file)
        if (record := self.get(read)) is None:
            return None
        if (part := reader.stage.parts.get(read.stage.name)) is None:
            return record.content
        value = record.parts.get(part)  # An outdated method may not have offered it.
        if isinstance(value, dict):
            value = value.get(reader.scope[0])
        if reader.stage.store and isinstance(value, list):
            return value[reader.chunk] if reader.chunk < len(value) else None
        return value

    def put(
        self,
        job: Job,
        key: dict[str, Any],
        paths: Iterable[Path],
        attributes: dict[str, Any] | None = None,
    ) -> None:
        """Record the files that a job has made from ``key``."""
        folder = record_file(job).parent
        stamps = {os.path.relpath(f, folder): _stamp(f, self.forecast) for f in _files(paths)}
        content = digest({name: stamp[1] for name, stamp in stamps.items()})
        parts = job.stage.offers(job)
        self._known[job] = self._changed[job] = Record(
            key, content, stamps, parts, attributes or {}
        )

    def files(self, job: Job) -> list[Path]:
        """Return the files in a job's record."""
        record, folder = self.get(job), record_file(job).parent
        return [Path(os.path.normpath(folder / name)) for name in record.files] if record else []

    def damage(self, job: Job) -> str | None:
        """Name a file that is not as its job left it."""
        wanted = [Path(os.path.normpath(path)) for path in job.writes]
        files = [f for f in self.files(job) if not wanted or any(map(f.is_relative_to, wanted))]
        if lost := next((path for path in wanted + files if not path.exists()), None):
            return f"{lost} is missing"
        return next((f"{file} is damaged" for file in files if not self.is_intact(job, file)), None)

    def is_intact(self, job: Job, file: Path) -> bool:
        """Tell whether one file is as its job left it.

        A checksum is trusted for as long as the file's change time is, which no program can set.
        """
        record = self.get(job)
        stamp = record and record.files.get(os.path.relpath(file, record_file(job).parent))
        if not (record and stamp and file.exists()):
            return False
        if file.stat().st_ctime_ns != stamp[2]:
            if (now := _stamp(file))[:2] != stamp[:2]:
                return False
            stamp[:], self._changed[job] = now, record
        return True

    def save(self) -> None:
        """Write the new records and those with new change times, the latest first."""
        while self._changed:
            job, record = self._changed.popitem()
            stored = asdict(record)
            write_json(record_file(job), stored | {"checksum": digest(stored)})


def _files(paths: Iterable[Path]) -> list[Path]:
    found = [file for path in paths for file in (path.rglob("[!.]*") if path.is_dir() else [path])]
    return sorted(file for file in found if file.is_file() and not file.match(str(OUTDATED)))


def _stamp(file: Path, unread: bool = False) -> list[Any]:
    status = file.stat()
    return [status.st_size, "" if unread else _checksum(file), status.st_ctime_ns]


def _checksum(file: Path) -> str:
    with file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()[:16]
