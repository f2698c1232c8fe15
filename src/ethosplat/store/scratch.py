"""Temporary stores that share a fixed amount of disk, however many jobs run.

They only save work. A job that finds no room leaves none, and the next one decodes the video.
"""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.files import read_json, write_json

_CLAIM = "bytes.json"
_DONE = ".done"
_SHARE = 0.2  # Cut-out crops compress to under this share of their size.


class ScratchWriter:
    """Writes one chunk's temporary store, unless that would take more than is left."""

    def __init__(self, folder: Path, steps: range, step_bytes: int, budget_gb: float) -> None:
        discard(folder)
        self._folder, self._claim = folder, int(_SHARE * step_bytes * len(steps)) + (1 << 20)
        # Claiming before counting means that two jobs can never both take the last room.
        write_json(folder / _CLAIM, self._claim)
        self._writer: StoreWriter | None = None
        if _claimed(folder.parent) > budget_gb * 1e9:
            discard(folder)
        else:
            self._writer = StoreWriter(folder / "store.zarr", steps)

    def append(self, **blocks: np.ndarray) -> None:
        """Add the next steps."""
        if self._writer is not None:
            self._writer.append(**blocks)
            if _size(self._folder) > self._claim:
                self._writer = None
                discard(self._folder)

    def finish(self, source: str) -> None:
        """Record what the store was made from, and give back the room that it did not need."""
        if self._writer is not None:
            self._writer.finish(source=source)
            write_json(self._folder / _CLAIM, _size(self._folder))


def open_scratch(folder: Path, source: str) -> Store | None:
    """Return a temporary store, if it is whole and was made from ``source``."""
    with suppress(InputError):
        store = Store(folder / "store.zarr")
        if store.attributes["source"] == source:
            return store
    return None


def release(folder: Path, reader: str, readers: Collection[str]) -> None:
    """Note that one of a temporary store's readers is done with it, and delete it after all."""
    with suppress(FileNotFoundError):  # There is none, or another reader has just deleted it.
        if len(readers) > 1:
            (folder / f"{reader}{_DONE}").touch()
        if all((folder / f"{name}{_DONE}").exists() for name in readers if name != reader):
            discard(folder)


def discard(folder: Path) -> None:
    """Delete a temporary store and its claim."""
    shutil.rmtree(folder, ignore_errors=True)


def _claimed(scratch: Path) -> int:
    total = 0
    for folder in scratch.iterdir():
        with suppress(FileNotFoundError):  # Another job has just discarded it.
            total += read_json(folder / _CLAIM)
    return total


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("*/*/*"))
