"""Sharded Zarr stores: their layout, completion and provenance.

A store's root ``zarr.json`` is written last, so one that was cut short does not open. Nor does
one that has lost a shard, which Zarr would read as zeros.
"""

from __future__ import annotations

import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ethosplat import __version__
from ethosplat.errors import InputError
from ethosplat.store.files import write_json
from ethosplat.store.layout import Column, shard_names
from ethosplat.store.schema import FORMAT_VERSION, VARIABLES


class StoreWriter:
    """Writes a store in order of steps, holding at most one shard of each array in memory."""

    def __init__(self, path: Path, steps: Sequence[int] | np.ndarray) -> None:
        if path.exists():
            (path / "zarr.json").unlink(missing_ok=True)
            shutil.rmtree(path)
        self._path, self._rows, self._columns = path, range(len(steps)), dict[str, Column]()
        self.append(step=np.asarray(steps, np.int64))

    def append(self, **blocks: np.ndarray) -> None:
        """Add the next steps of each named variable. The first axis is the step."""
        for name, block in blocks.items():
            if name not in self._columns:
                shape = block.shape[1:]
                self._columns[name] = Column(self._path / name, shape, len(self._rows), self._rows)
            self._columns[name].append(block)

    def finish(self, **attributes: Any) -> None:
        """Record the store as complete, with JSON attributes such as its provenance."""
        for column in self._columns.values():
            column.require_whole()
        write_root(self._path, attributes)


def write_root(path: Path, attributes: Mapping[str, Any]) -> None:
    """Write the file that makes a store readable."""
    stamp = {"format_version": FORMAT_VERSION, "ethosplat_version": __version__}
    # Snakemake compares small files by content, so a store that was remade must say so.
    stamp["written"] = datetime.now(UTC).isoformat()
    group = {"zarr_format": 3, "node_type": "group", "attributes": {**attributes, **stamp}}
    write_json(path / "zarr.json", group)


class Store:
    """A finished store, read by variable name and by row."""

    def __init__(self, path: Path) -> None:
        if not (path / "zarr.json").exists():
            raise InputError(f"{path} is missing or unfinished. Run `ethosplat run` to make it.")
        self.path = path
        self._group = zarr.open_group(str(path), mode="r")
        self.attributes: dict[str, Any] = dict(self._group.attrs)
        if self.attributes["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer ethosplat. Upgrade to read it.")
        self._arrays = {
            name: zarr.open_array(str(path / name), mode="r")
            for name in VARIABLES
            if (path / name).is_dir()
        }
        for name, array in self._arrays.items():
            present = {file.name for file in (path / name).iterdir()}
            if lost := set(shard_names(array, range(array.shape[0]))) - present:
                raise InputError(
                    f"{path / name / min(lost)} is missing. Restore it, or delete {path} and run "
                    "`ethosplat run` to make it again."
                )
        self.steps: np.ndarray = self.read("step")

    @property
    def names(self) -> list[str]:
        """The variables, apart from ``step``."""
        return [name for name in self._arrays if name != "step"]

    def read(self, name: str, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Read a variable at a slice or an array of row numbers."""
        array = self._arrays[name]
        if isinstance(rows, slice) or len(rows) == 0 or math.prod(array.shape[1:]) < 1000:
            return np.asarray(array.oindex[rows])
        # Given row numbers, Zarr would spell out the index of every element.
        return np.stack([np.asarray(array[int(row)]) for row in rows])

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
