"""A variable's shards in Zarr's format, read so that damage is an error that names the file.

A shard is its chunks, each compressed by Blosc, and then an index of their offsets and lengths.
The Zarr library is not used, since it takes several times as long as the codecs that it calls.
"""

import math
import os
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import blosc

from ethosplat.errors import InputError
from ethosplat.store.files import read_json

_ABSENT = 2**64 - 1  # in an index: the offset and length of a chunk that was not written
_ENTRY = np.dtype(("<u8", 2))  # of an index
_CHECKSUM_BYTES = 4
_INTACT = 0x48674BC7  # the CRC-32C of any bytes that end in their own
_PLANE_BYTES = 1 << 17  # a block of zstd, which has a code table of its own

blosc.use_threads = False  # Jobs share out the cores. Zarr sets the same.


def damaged(file: Path) -> InputError:
    """Return the error for a store's file, and have the next run look at that file again.

    A run trusts a file whose ctime is unchanged. Setting its other times, as they are, changes it.
    """
    with suppress(OSError):  # It is missing, or on a read-only disk.
        status = file.stat()
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    finding = "damaged" if file.exists() else "missing"
    return InputError(f"{file} is {finding}. The next `ethosplat run` makes it again.")


def shard_name(ndim: int, number: int) -> str:
    """Return the name of a shard's file."""
    return f"c.{number}" + ".0" * (ndim - 1)


def encode_chunk(values: np.ndarray, compressor: str, planes: int) -> bytes:
    """Compress a whole chunk with the named one of Blosc's compressors.

    Its bytes are first dealt into so many ``planes``. Blosc's own header tells any reader that.
    """
    shuffle = blosc.SHUFFLE, planes * _PLANE_BYTES, planes
    return _checked(blosc.compress(values, compressor.encode(), 1, *shuffle))


def encode_index(chunks: Sequence[bytes], count: int) -> bytes:
    """Return what follows the first ``chunks`` of a shard that has room for ``count``."""
    index, lengths = np.full(count, _ABSENT, _ENTRY), np.array([len(chunk) for chunk in chunks])
    index[: len(chunks)] = np.column_stack([lengths.cumsum() - lengths, lengths])
    return _checked(index.tobytes())


def _checked(data: bytes) -> bytes:
    return data + google_crc32c.value(data).to_bytes(_CHECKSUM_BYTES, "little")


class CheckedArray:
    """A stored variable, indexed like an array. Zarr itself reads an empty shard as blank data.

    Attributes
    ----------
    chunks
        The shape of a chunk, which is the least that can be read.
    attributes
        Its ``long_name`` and ``units``.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._last: tuple[bytes, np.ndarray] | None = None
        try:
            metadata = read_json(path / "zarr.json")
            sharding = metadata["codecs"][0]["configuration"]
            self.shape, self.chunks = tuple(metadata["shape"]), tuple(sharding["chunk_shape"])
            self.dtype, self.ndim = np.dtype(metadata["data_type"]), len(self.shape)
            self.attributes: dict[str, str] = metadata["attributes"]
            self._fill = float(metadata["fill_value"])
            self._has_checksums = {"name": "crc32c"} in sharding["codecs"]  # Format 1 has none.
            length = metadata["chunk_grid"]["configuration"]["chunk_shape"][0]
            self._per_shard, count = length // self.chunks[0], math.ceil(self.shape[0] / length)
        except (FileNotFoundError, ValueError, LookupError, TypeError, ZeroDivisionError) as error:
            raise damaged(path / "zarr.json") from error
        for file in (path / shard_name(self.ndim, number) for number in range(count)):
            if not file.exists() or not file.stat().st_size:
                raise damaged(file)

    def __getitem__(self, key: Any) -> np.ndarray:
        """Read rows by a slice, a number or an array, and further axes by slices or numbers."""
        first, *others = key if isinstance(key, tuple) else (key,)
        if isinstance(first, slice) and first.step in (None, 1):
            return self._run(range(self.shape[0])[first])[:, *others]
        rows = np.arange(self.shape[0])[first if np.size(first) else slice(0)]
        values = self._scattered(rows.ravel())[:, *others]
        return values if rows.ndim else values[0, ...]

    def _run(self, rows: range) -> np.ndarray:
        values, length = np.empty((len(rows), *self.shape[1:]), self.dtype), self.chunks[0]
        row = rows.start
        while row < rows.stop:
            number, offset = divmod(row, length)
            into = values[row - rows.start :][: length - offset]
            if len(into) == length:
                self._decode(number, self._encoded(number), into)
            else:
                into[:] = self._chunk(number)[offset : offset + len(into)]
            row += len(into)
        return values

    def _scattered(self, rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), *self.shape[1:]), self.dtype)
        numbers, offsets = np.divmod(rows, self.chunks[0])
        for number in np.unique(numbers).tolist():
            own = numbers == number
            values[own] = self._chunk(number)[offsets[own]]
        return values

    def _chunk(self, number: int) -> np.ndarray:
        """Return a chunk, and keep it for the next read, which often wants more of it."""
        data, last = self._encoded(number), self._last
        if last is None or last[0] != data:
            last = data, np.empty(self.chunks, self.dtype)
            self._decode(number, *last)
            self._last = last
        return last[1]

    def _encoded(self, number: int) -> bytes:
        """Read a chunk's bytes, of which there are none if it was not written."""
        file, size = self._file(number), self._per_shard * _ENTRY.itemsize + _CHECKSUM_BYTES
        try:
            with file.open("rb", buffering=0) as shard:
                shard.seek(max(shard.seek(0, os.SEEK_END) - size, 0))
                index = shard.read(size)
                if len(index) != size or google_crc32c.value(index) != _INTACT:
                    raise damaged(file)
                entries = np.frombuffer(index, _ENTRY, self._per_shard)
                offset, length = entries[number % self._per_shard].tolist()
                if offset == _ABSENT:
                    return b""
                data = os.pread(shard.fileno(), length, offset)
        except FileNotFoundError as error:
            raise damaged(file) from error
        if len(data) != length or (self._has_checksums and google_crc32c.value(data) != _INTACT):
            raise damaged(file)
        return data

    def _decode(self, number: int, data: bytes, into: np.ndarray) -> None:
        if not data:
            into[:] = self._fill
            return
        # Blosc trusts the sizes in its header, which no checksum covers in format 1.
        sizes = into.nbytes, len(data) - _CHECKSUM_BYTES * self._has_checksums
        with suppress(RuntimeError, struct.error):
            if struct.unpack_from("<4xI4xI", data) == sizes:
                blosc.decompress(data, into)
                return
        raise damaged(self._file(number))

    def _file(self, chunk: int) -> Path:
        return self._path / shard_name(self.ndim, chunk // self._per_shard)
