"""Reading a variable's shards, so that damage is an error that names the file."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ethosplat.errors import InputError


def damaged(file: Path) -> InputError:
    """Return the error for a store's file, and have the next run look at that file again.

    A run trusts a file whose ctime is unchanged. Setting its other times, as they are, changes it.
    """
    with suppress(OSError):  # It is missing, or on a read-only disk.
        status = file.stat()
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    finding = "damaged" if file.exists() else "missing"
    return InputError(f"{file} is {finding}. The next `ethosplat run` makes it again.")


def shard_name(array: zarr.Array, number: int) -> str:
    """Return the name of a shard's file."""
    return f"c.{number}" + ".0" * (array.ndim - 1)


class CheckedArray:
    """A stored variable, indexed like an array. Zarr alone reads an empty shard as blank data."""

    def __init__(self, path: Path) -> None:
        try:
            self.zarr = zarr.open_array(path, mode="r")
            assert self.zarr.shards is not None
            self._path, self._length = path, self.zarr.shards[0]
            count = math.ceil(self.zarr.shape[0] / self._length)
        except PermissionError:
            raise
        except Exception as error:  # Zarr has no one error for metadata that it cannot use.
            raise damaged(path / "zarr.json") from error
        self.shape, self.dtype, self.ndim = self.zarr.shape, self.zarr.dtype, self.zarr.ndim
        for number in range(count):
            self._require(number)

    def __getitem__(self, key: Any) -> np.ndarray:
        """Read by a slice, a row number or an array of them for each dimension."""
        rows = np.arange(self.shape[0])[key[0] if isinstance(key, tuple) else key]
        numbers = np.unique(rows // self._length).tolist()
        for number in numbers:
            self._require(number)
        try:
            return np.asarray(self.zarr.oindex[key])
        except (ValueError, RuntimeError):  # From a checksum, and from the decompressor.
            for number in numbers:
                try:
                    self.zarr[number * self._length : (number + 1) * self._length]
                except (ValueError, RuntimeError) as error:
                    raise damaged(self._path / shard_name(self.zarr, number)) from error
            raise

    def _require(self, number: int) -> None:
        file = self._path / shard_name(self.zarr, number)
        if not file.exists() or not file.stat().st_size:
            raise damaged(file)
