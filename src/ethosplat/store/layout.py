"""How a variable is laid out in shards, and written one whole shard at a time."""

import json
import math
from pathlib import Path
from typing import Literal

import numpy as np
import zarr
from zarr.codecs import BloscCodec
from zarr.storage import MemoryStore

from ethosplat.store.files import write_json
from ethosplat.store.schema import VARIABLES, WORKING

_CHUNK_BYTES = 1 << 20
_SHARD_BYTES = 96 << 20


class Column:
    """Writes consecutive ``rows`` of one variable of ``total`` steps, and owns their shards.

    ``period`` is how many rows each writer has, if there are several. Shards then divide it.
    """

    def __init__(
        self, path: Path, shape: tuple[int, ...], total: int, rows: range, period: int | None = None
    ) -> None:
        _describe(path, (total, *shape), period if period and period < total else None)
        array = zarr.open_array(str(path), mode="r+")
        self._array = array.with_config({"write_empty_chunks": True})
        assert self._array.shards is not None
        self._rows, self._next = rows, rows.start
        self._shard = np.empty(self._array.shards, self._array.dtype)
        self.files = [path / name for name in shard_names(self._array, rows)]
        for file in self.files:
            file.unlink(missing_ok=True)

    def append(self, block: np.ndarray) -> None:
        """Add the next steps."""
        if self._next + len(block) > self._rows.stop:
            raise ValueError(f"more steps than the {len(self._rows)} that are to be written")
        while len(block):
            offset = self._next % len(self._shard)
            taken = min(len(block), len(self._shard) - offset)
            self._shard[offset : offset + taken] = block[:taken]
            self._next, block, filled = self._next + taken, block[taken:], offset + taken
            if filled == len(self._shard) or self._next == self._rows.stop:
                self._array[self._next - filled : self._next] = self._shard[:filled]

    def require_whole(self) -> None:
        """Raise unless every row has been written."""
        if self._next != self._rows.stop:
            done = self._next - self._rows.start
            raise ValueError(f"{self.files[0].parent} has {done} of {len(self._rows)} steps")


def shard_names(array: zarr.Array, rows: range) -> list[str]:
    """Return the names of the files that hold some rows."""
    assert array.shards is not None
    length = array.shards[0]
    numbers = range(rows.start // length, math.ceil(rows.stop / length))
    return [f"c.{number}" + ".0" * (array.ndim - 1) for number in numbers]


def _describe(path: Path, shape: tuple[int, ...], period: int | None) -> None:
    """Write an array's metadata alone. Several writers may do so at once, since they agree."""
    variable = VARIABLES[path.name]
    dtype = np.dtype(variable.dtype)
    step_bytes = dtype.itemsize * math.prod(shape[1:])
    if period:
        shard = _largest_divisor(period, _SHARD_BYTES // step_bytes)
        chunk = _largest_divisor(shard, _CHUNK_BYTES // step_bytes)
    else:
        chunk = max(1, min(_CHUNK_BYTES // step_bytes, shape[0]))
        shard = chunk * max(1, min(_SHARD_BYTES // step_bytes // chunk, -(-shape[0] // chunk)))
    units = {"units": variable.units} if variable.units else {}
    codec: Literal["lz4", "zstd"] = "lz4" if path.name in WORKING else "zstd"  # quick, or small
    files: dict = {}
    zarr.create_array(
        MemoryStore(files),
        shape=shape,
        dtype=dtype,
        chunks=(chunk, *shape[1:]),
        shards=(shard, *shape[1:]),
        compressors=BloscCodec(cname=codec, clevel=1, shuffle="shuffle"),
        fill_value=np.nan if dtype.kind == "f" else 0,
        # Slashes would cost a folder for each dimension of each shard.
        chunk_key_encoding={"name": "default", "separator": "."},
        dimension_names=("step", *variable.dims),
        attributes={"long_name": variable.meaning, **units},
    )
    write_json(path / "zarr.json", json.loads(files["zarr.json"].to_bytes()))


def _largest_divisor(number: int, limit: int) -> int:
    return next(k for k in range(max(1, min(number, limit)), 0, -1) if number % k == 0)
