"""How a variable is laid out in shards, and written one whole shard at a time."""

import json
import math
from pathlib import Path
from typing import Literal

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import MemoryStore

from ethosplat.store.files import replacing, write_json
from ethosplat.store.schema import VARIABLES, WORKING
from ethosplat.store.shards import shard_name

_CHUNK_BYTES = 1 << 20
_SHARD_BYTES = 96 << 20


class Column:
    """Writes consecutive ``rows`` of one variable of ``total`` steps, and owns their shards.

    ``period`` is how many rows each writer has, if there are several. Shards then divide it.
    Each shard is made in memory and replaces its file whole, whatever that held.
    """

    def __init__(
        self, path: Path, shape: tuple[int, ...], total: int, rows: range, period: int | None = None
    ) -> None:
        self._path, self._rows, self._next = path, rows, rows.start
        self._memory: dict = {}
        layout = path.name, (total, *shape), period if period and period < total else None
        self._array = _create(self._memory, *layout)
        assert self._array.shards is not None
        self._shard = np.empty(self._array.shards, self._array.dtype)
        numbers = range(rows.start // len(self._shard), math.ceil(rows.stop / len(self._shard)))
        self.files = [path / shard_name(self._array, number) for number in numbers]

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
                self._save(shard_name(self._array, (self._next - 1) // len(self._shard)))

    def require_whole(self) -> None:
        """Raise unless every row has been written."""
        if self._next != self._rows.stop:
            done = self._next - self._rows.start
            raise ValueError(f"{self._path} has {done} of {len(self._rows)} steps")

    def _save(self, name: str) -> None:
        # Several writers may do this at once, since they agree.
        write_json(self._path / "zarr.json", json.loads(self._memory["zarr.json"].to_bytes()))
        with replacing(self._path / name) as draft:
            draft.write_bytes(self._memory.pop(name).as_buffer_like())


def _create(memory: dict, name: str, shape: tuple[int, ...], period: int | None) -> zarr.Array:
    """Return an empty array whose files are the entries of ``memory``."""
    variable = VARIABLES[name]
    dtype = np.dtype(variable.dtype)
    step_bytes = dtype.itemsize * math.prod(shape[1:])
    if period:
        shard = _largest_divisor(period, _SHARD_BYTES // step_bytes)
        chunk = _largest_divisor(shard, _CHUNK_BYTES // step_bytes)
    else:
        chunk = max(1, min(_CHUNK_BYTES // step_bytes, shape[0]))
        shard = chunk * max(1, min(_SHARD_BYTES // step_bytes // chunk, -(-shape[0] // chunk)))
    units = {"units": variable.units} if variable.units else {}
    codec: Literal["lz4", "zstd"] = "lz4" if name in WORKING else "zstd"  # quick, or small
    compressor = BloscCodec(cname=codec, clevel=1, shuffle="shuffle")
    return zarr.create_array(
        MemoryStore(memory),
        shape=shape,
        dtype=dtype,
        chunks=(chunk, *shape[1:]),
        shards=(shard, *shape[1:]),
        compressors=[compressor, Crc32cCodec()],
        fill_value=np.nan if dtype.kind == "f" else 0,
        # Slashes would cost a folder for each dimension of each shard.
        chunk_key_encoding={"name": "default", "separator": "."},
        dimension_names=("step", *variable.dims),
        attributes={"long_name": variable.meaning, **units},
        config={"write_empty_chunks": True},
    )


def _largest_divisor(number: int, limit: int) -> int:
    return next(k for k in range(max(1, min(number, limit)), 0, -1) if number % k == 0)
