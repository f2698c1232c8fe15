"""How a variable is laid out in shards, and written one whole shard at a time."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ethosplat.store.files import replacing, write_json
from ethosplat.store.schema import VARIABLES, WORKING
from ethosplat.store.shards import encode_chunk, encode_index, shard_name

_CHUNK_BYTES = 1 << 20
_SHARD_BYTES = 96 << 20
_UNLIKE_COMPONENTS = ("means", "quats")  # which compress better apart


class Column:
    """Writes consecutive ``rows`` of one variable of ``total`` steps, and owns their shards.

    ``period`` is how many rows each writer has, if there are several. Shards then divide it.
    Each shard is made in memory and replaces its file whole, whatever that held.
    """

    def __init__(
        self, path: Path, shape: tuple[int, ...], total: int, rows: range, period: int | None = None
    ) -> None:
        self._path, self._rows, self._next = path, rows, rows.start
        dtype = np.dtype(VARIABLES[path.name].dtype)
        step_bytes = dtype.itemsize * math.prod(shape)
        chunk, self._shard = _lengths(step_bytes, total, period)
        self._compressor = "lz4" if path.name in WORKING else "zstd"  # quick, or small
        self._planes = dtype.itemsize * (shape[-1] if path.name in _UNLIKE_COMPONENTS else 1)
        self._metadata = _metadata(path.name, (total, *shape), chunk, self._shard, self._compressor)
        self._chunk, self._encoded = np.empty((chunk, *shape), dtype), list[bytes]()
        numbers = range(rows.start // self._shard, math.ceil(rows.stop / self._shard))
        self.files = [path / shard_name(self._chunk.ndim, number) for number in numbers]

    def append(self, block: np.ndarray) -> None:
        """Add the next steps."""
        if self._next + len(block) > self._rows.stop:
            raise ValueError(f"more steps than the {len(self._rows)} that are to be written")
        while len(block):
            offset = self._next % len(self._chunk)
            taken = min(len(block), len(self._chunk) - offset)
            self._chunk[offset : offset + taken] = block[:taken]
            self._next, block, filled = self._next + taken, block[taken:], offset + taken
            if filled == len(self._chunk) or self._next == self._rows.stop:
                self._chunk[filled:] = float(self._metadata["fill_value"])
                self._encoded.append(encode_chunk(self._chunk, self._compressor, self._planes))
            if self._next % self._shard == 0 or self._next == self._rows.stop:
                self._save((self._next - 1) // self._shard)

    def require_whole(self) -> None:
        """Raise unless every row has been written."""
        if self._next != self._rows.stop:
            done = self._next - self._rows.start
            raise ValueError(f"{self._path} has {done} of {len(self._rows)} steps")

    def _save(self, number: int) -> None:
        # Several writers may do this at once, since they agree.
        write_json(self._path / "zarr.json", self._metadata)
        index = encode_index(self._encoded, self._shard // len(self._chunk))
        file = self._path / shard_name(self._chunk.ndim, number)
        with replacing(file) as draft, draft.open("wb") as shard:
            shard.writelines([*self._encoded, index])
        self._encoded.clear()


def _lengths(step_bytes: int, total: int, period: int | None) -> tuple[int, int]:
    """Return the steps in a chunk and in a shard."""
    if period and period < total:
        shard = _largest_divisor(period, _SHARD_BYTES // step_bytes)
        return _largest_divisor(shard, _CHUNK_BYTES // step_bytes), shard
    chunk = max(1, min(_CHUNK_BYTES // step_bytes, total))
    return chunk, chunk * max(1, min(_SHARD_BYTES // step_bytes // chunk, -(-total // chunk)))


def _metadata(
    name: str, shape: tuple[int, ...], chunk: int, shard: int, compressor: str
) -> dict[str, Any]:
    """Return a variable's ``zarr.json``.

    Every chunk's record holds its checksum, so any change needs new versions of their stages.
    """
    variable = VARIABLES[name]
    dtype = np.dtype(variable.dtype)
    little = _named("bytes", endian="little")
    blosc = _named(
        "blosc", typesize=dtype.itemsize, cname=compressor, clevel=1, shuffle="shuffle", blocksize=0
    )
    sharding = _named(
        "sharding_indexed",
        chunk_shape=(chunk, *shape[1:]),
        codecs=[little if dtype.itemsize > 1 else _named("bytes"), blosc, _named("crc32c")],
        index_codecs=[little, _named("crc32c")],
        index_location="end",
    )
    units = {"units": variable.units} if variable.units else {}
    return {
        "shape": shape,
        "data_type": dtype.name,
        "chunk_grid": _named("regular", chunk_shape=(shard, *shape[1:])),
        # Slashes would cost a folder for each dimension of each shard.
        "chunk_key_encoding": _named("default", separator="."),
        "fill_value": "NaN" if dtype.kind == "f" else dtype.type(0).item(),
        "codecs": [sharding],
        "attributes": {"long_name": variable.meaning, **units},
        "dimension_names": ("step", *variable.dims),
        "zarr_format": 3,
        "node_type": "array",
        "storage_transformers": [],
    }


def _named(name: str, **configuration: Any) -> dict[str, Any]:
    return {"name": name, "configuration": configuration} if configuration else {"name": name}


def _largest_divisor(number: int, limit: int) -> int:
    return next(k for k in range(max(1, min(number, limit)), 0, -1) if number % k == 0)
