"""Sharded Zarr stores: their layout, completion and provenance.

A store's root ``zarr.json`` is written last, so one that was cut short does not open. It holds
checksums of itself and of each variable's ``zarr.json``. The shards hold their own.
"""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ethosplat import __version__
from ethosplat.errors import InputError
from ethosplat.store.files import digest, read_json, write_json
from ethosplat.store.layout import Column
from ethosplat.store.schema import FORMAT_VERSION, FORMER_NAMES, VARIABLES
from ethosplat.store.shards import CheckedArray, damaged

OUTDATED = "step/outdated.txt"  # In a store that is not to be read. Its text says why.
UNWANTED = "it is no longer asked for"


def is_unwanted(path: Path) -> bool:
    """Tell whether a store is outdated only in that its stage is turned off."""
    return (path / OUTDATED).exists() and (path / OUTDATED).read_text("utf-8") == UNWANTED


def is_finished(path: Path) -> bool:
    """Tell whether a store is complete and not outdated."""
    return (path / "zarr.json").exists() and not (path / OUTDATED).exists()


def body_store(folder: Path) -> Path:
    """Locate a recording's height and volume. An earlier release's track holds its own."""
    body, track = folder / "body.zarr", folder / "track.zarr"
    return track if (track / "height_mm").is_dir() and not body.exists() else body


class StoreWriter:
    """Writes a store in order of steps, holding at most one shard of each array in memory.

    It writes into a hidden folder, and an earlier store stays as it is until `finish`.
    """

    def __init__(self, path: Path, steps: Sequence[int] | np.ndarray) -> None:
        self._path, self._rows, self._columns = path, range(len(steps)), dict[str, Column]()
        self.draft = path.with_name(f".{path.name}.draft")
        shutil.rmtree(self.draft, ignore_errors=True)
        self.append(step=np.asarray(steps, np.int64))

    def append(self, **blocks: np.ndarray) -> None:
        """Add the next steps of each named variable. The first axis is the step."""
        for name, block in blocks.items():
            if name not in self._columns:
                shape = block.shape[1:]
                self._columns[name] = Column(self.draft / name, shape, len(self._rows), self._rows)
            self._columns[name].append(block)

    def finish(self, **attributes: Any) -> None:
        """Record the store as complete, with JSON attributes such as its provenance."""
        for column in self._columns.values():
            column.require_whole()
        write_root(self.draft, attributes)
        old = self._path.with_name(f".{self._path.name}.old")
        if self._path.exists():
            shutil.rmtree(old, ignore_errors=True)
            self._path.rename(old)
        self.draft.rename(self._path)
        shutil.rmtree(old, ignore_errors=True)


def write_root(path: Path, attributes: Mapping[str, Any]) -> None:
    """Write the file that makes a store readable, once its variables are written."""
    stamp = {"format_version": FORMAT_VERSION, "ethosplat_version": __version__}
    stamped = json.loads(json.dumps({**attributes, **stamp}))
    group = {"zarr_format": 3, "node_type": "group", "attributes": stamped}
    files = sorted(path.glob("*/zarr.json"))
    stamped["checksums"] = {file.parent.name: digest(file.read_bytes()) for file in files}
    stamped["checksums"]["."] = digest(group)
    write_json(path / "zarr.json", group)


def _read_root(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Return a store's attributes, and the checksums of its variables' ``zarr.json``."""
    try:
        group = read_json(path / "zarr.json")
        attributes = group["attributes"]
        # Stores from before there were checksums say when they were written.
        if "checksums" in attributes or "written" not in attributes:
            checksum = attributes["checksums"].pop(".")
            if checksum != digest(group):
                raise damaged(path / "zarr.json")
        if attributes["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer ethosplat. Upgrade to read it.")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path / "zarr.json") from error
    return attributes, attributes.pop("checksums", {})


class Store:
    """A finished store, read by variable name and by row."""

    def __init__(self, path: Path) -> None:
        if (path / OUTDATED).exists():
            reason = (path / OUTDATED).read_text(encoding="utf-8").strip().removesuffix(".")
            raise InputError(f"{path} is outdated: {reason}. Run `ethosplat run` to make it again.")
        if not is_finished(path):
            raise InputError(f"{path} is missing or unfinished. Run `ethosplat run` to make it.")
        self.path = path
        self.attributes, checksums = _read_root(path)
        for name, checksum in checksums.items():
            file = path / name / "zarr.json"
            if not file.exists() or digest(file.read_bytes()) != checksum:
                raise damaged(file)
        present = {"step", *(entry.name for entry in path.iterdir())}
        self.arrays = {name: CheckedArray(path / name) for name in VARIABLES if name in present}
        self.steps: np.ndarray = self.read("step")

    @property
    def names(self) -> list[str]:
        """The variables, apart from ``step``."""
        return [name for name in self.arrays if name != "step"]

    def read(self, name: str, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Read a variable at a slice or an array of row numbers."""
        return self.arrays[name if name in self.arrays else FORMER_NAMES.get(name, name)][rows]

    def rows(self, steps: range) -> slice:
        """Return the rows that hold consecutive ``steps``."""
        first, last = int(self.steps[0]), int(self.steps[-1])
        if steps.start < first or steps.stop > last + 1:
            raise ValueError(f"{self.path} holds steps {first} to {last}, not all of {steps}")
        return slice(steps.start - first, steps.stop - first)

    def blocks(
        self, names: Sequence[str], length: int, steps: range | None = None
    ) -> Iterator[dict[str, np.ndarray]]:
        """Stream the named variables, ``length`` steps at a time."""
        rows = slice(0, len(self.steps)) if steps is None else self.rows(steps)
        for start in range(rows.start, rows.stop, length):
            block = slice(start, min(start + length, rows.stop))
            yield {name: self.read(name, block) for name in names}
