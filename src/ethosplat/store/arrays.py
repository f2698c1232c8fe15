"""Sharded Zarr stores: their layout, completion and provenance.

A store has one writer. Its root ``zarr.json`` is written last, so a store that was cut short
does not open, and an unwritten shard can never be read as zeros.
"""

from __future__ import annotations

import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from ethosplat import __version__
from ethosplat.errors import InputError
from ethosplat.store.schema import FORMAT_VERSION, VARIABLES, WORKING

_CHUNK_BYTES = 1 << 20
_SHARD_BYTES = 96 << 20


class StoreWriter:
    """Writes a store in order of steps, holding at most one shard of each array in memory."""

    def __init__(self, path: Path, steps: Sequence[int] | np.ndarray) -> None:
        if path.exists():
            (path / "zarr.json").unlink(missing_ok=True)
            shutil.rmtree(path)
        self._path, self._steps = path, np.asarray(steps, np.int64)
        self._columns: dict[str, _Column] = {}
        self.append(step=self._steps)

    def append(self, **blocks: np.ndarray) -> None:
        """Add the next steps of each named variable. The first axis is the step."""
        for name, block in blocks.items():
            if name not in self._columns:
                array = _create(self._path, name, (len(self._steps), *block.shape[1:]))
                self._columns[name] = _Column(array)
            self._columns[name].append(block)

    def finish(self, **attributes: Any) -> None:
        """Record the store as complete, with JSON attributes such as its provenance."""
        for name, column in self._columns.items():
            if column.count != len(self._steps):
                raise ValueError(f"{name} has {column.count} of {len(self._steps)} steps")
        stamp = {"format_version": FORMAT_VERSION, "ethosplat_version": __version__}
        # Snakemake compares small files by content, so a store that was remade must say so.
        stamp["written"] = datetime.now(UTC).isoformat()
        zarr.create_group(str(self._path), attributes=attributes | stamp)


class _Column:
    def __init__(self, array: zarr.Array) -> None:
        assert array.shards is not None
        self.array, self.count = array, 0
        self._shard = np.empty(array.shards, array.dtype)

    def append(self, block: np.ndarray) -> None:
        if self.count + len(block) > self.array.shape[0]:
            raise ValueError(f"more steps than the {self.array.shape[0]} that the store holds")
        while len(block):
            offset = self.count % len(self._shard)
            taken = min(len(block), len(self._shard) - offset)
            self._shard[offset : offset + taken] = block[:taken]
            self.count, block = self.count + taken, block[taken:]
            filled = offset + taken
            if filled == len(self._shard) or self.count == self.array.shape[0]:
                self.array[self.count - filled : self.count] = self._shard[:filled]


def _create(path: Path, name: str, shape: tuple[int, ...]) -> zarr.Array:
    variable = VARIABLES[name]
    dtype = np.dtype(variable.dtype)
    step_bytes = dtype.itemsize * math.prod(shape[1:])
    chunk = max(1, min(_CHUNK_BYTES // step_bytes, shape[0]))
    shard = chunk * max(1, min(_SHARD_BYTES // (chunk * step_bytes), math.ceil(shape[0] / chunk)))
    units = {"units": variable.units} if variable.units else {}
    codec: Literal["lz4", "zstd"] = "lz4" if name in WORKING else "zstd"  # quick, or small
    return zarr.create_array(
        str(path / name),
        shape=shape,
        dtype=dtype,
        chunks=(chunk, *shape[1:]),
        shards=(shard, *shape[1:]),
        compressors=BloscCodec(cname=codec, clevel=1, shuffle="shuffle"),
        fill_value=np.nan if dtype.kind == "f" else 0,
        dimension_names=("step", *variable.dims),
        attributes={"long_name": variable.meaning, **units},
    )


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
        self.steps: np.ndarray = self.read("step")

    @property
    def names(self) -> list[str]:
        """The variables, apart from ``step``."""
        return [name for name in self._arrays if name != "step"]

    def read(self, name: str, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Read a variable at a slice or an array of row numbers."""
        return np.asarray(self._arrays[name].oindex[rows])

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


def join(parts: Sequence[Path], path: Path, attributes: Mapping[str, Any]) -> None:
    """Concatenate the stores that a recording's chunk jobs wrote, in the order given."""
    stores = [Store(part) for part in parts]
    writer = StoreWriter(path, np.concatenate([store.steps for store in stores]))
    for store in stores:
        for block in store.blocks(store.names, 200):
            writer.append(**block)
    writer.finish(**{**stores[0].attributes, **attributes})
