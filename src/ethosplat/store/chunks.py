"""Stores that a recording's chunk jobs fill side by side.

A job owns whole shards, so no two write to one file. It ends by leaving a receipt, which names
what the chunk was made from. A job that finds its receipt still true has nothing to do, and a
store is sealed only when every chunk has one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ethosplat.errors import InputError
from ethosplat.store import paths
from ethosplat.store.arrays import write_root
from ethosplat.store.files import read_json, write_json
from ethosplat.store.layout import Column
from ethosplat.store.outdated import retire


@dataclass(frozen=True)
class Chunk:
    """The ``index``-th run of ``length`` of a recording's ``steps``, in one of its stores."""

    recording: str
    store: str
    steps: range
    length: int
    index: int

    @property
    def rows(self) -> range:
        """Its rows in the store."""
        return range(len(self.steps))[self.index * self.length : (self.index + 1) * self.length]

    @property
    def path(self) -> Path:
        """The store's folder."""
        return paths.store(self.recording, self.store)

    @property
    def layout(self) -> list[int]:
        """What must be the same in all chunks of a store."""
        return [self.steps.start, self.steps.stop, self.length]

    def receipt(self) -> dict[str, Any] | None:
        """Return the receipt, if the chunk is whole."""
        file = paths.receipt(self.recording, self.store, self.index)
        if not file.exists() or (receipt := read_json(file))["layout"] != self.layout:
            return None
        whole = all(_size(self.path / name) == size for name, size in receipt["files"].items())
        return receipt if whole else None

    def source(self) -> str:
        """Return the digest of what a whole chunk was made from."""
        if (receipt := self.receipt()) is None:
            self.marker.unlink(missing_ok=True)
            raise InputError(f"{self.path} lacks part of chunk {self.index}. Run again to make it.")
        return receipt["source"]

    def is_current(self, source: str) -> bool:
        """Tell whether the chunk is whole and was made from ``source``, and mark it done if so."""
        receipt = self.receipt()
        if (
            receipt is None
            or receipt["source"] != source
            or _forced() not in (0, receipt["forced"])
        ):
            return False
        write_json(self.marker, source)
        return True

    @property
    def marker(self) -> Path:
        """The job's output. Snakemake deletes that before the job, so it cannot be the receipt."""
        return paths.marker(self.recording, self.store, self.index)


class ChunkWriter:
    """Writes a chunk in order of steps. The store and all that follows from it are unsealed."""

    def __init__(self, chunk: Chunk) -> None:
        self._chunk, self._columns = chunk, dict[str, Column]()
        self._receipt = paths.receipt(chunk.recording, chunk.store, chunk.index)
        retire(chunk.recording, chunk.store)
        chunk.marker.unlink(missing_ok=True)
        self._receipt.unlink(missing_ok=True)

    def append(self, **blocks: np.ndarray) -> None:
        """Add the next steps of each named variable."""
        chunk = self._chunk
        for name, block in blocks.items():
            if name not in self._columns:
                self._columns[name] = Column(
                    chunk.path / name, block.shape[1:], len(chunk.steps), chunk.rows, chunk.length
                )
            self._columns[name].append(block)

    def finish(self, source: str, **attributes: Any) -> None:
        """Leave the receipt. ``attributes`` are the store's, and must be alike in all chunks."""
        chunk, files = self._chunk, dict[str, int]()
        for name, column in self._columns.items():
            column.require_whole()
            files |= {f"{name}/{file.name}": file.stat().st_size for file in column.files}
        receipt = {"source": source, "forced": _forced(), "layout": chunk.layout}
        write_json(self._receipt, receipt | {"files": files, "attributes": attributes})
        write_json(chunk.marker, source)


def seal(chunks: list[Chunk], attributes: Mapping[str, Any]) -> None:
    """Make a store readable once all its chunks are whole, and clear out what is no part of it."""
    path, steps = chunks[0].path, chunks[0].steps
    receipts = [chunk.receipt() or {} for chunk in chunks]
    newest = max(chunks, key=lambda chunk: _time(chunk.marker))
    shared = receipts[newest.index].get("attributes")
    if faulty := [c for c, r in zip(chunks, receipts, strict=True) if _differs(r, shared)]:
        for chunk in faulty:
            chunk.marker.unlink(missing_ok=True)
        numbers = ", ".join(str(chunk.index) for chunk in faulty)
        raise InputError(f"{path} has missing or outdated chunks ({numbers}). Run again.")
    kept = {path / name for receipt in receipts for name in receipt["files"]}
    for chunk in chunks:
        kept |= {chunk.marker, paths.receipt(chunk.recording, chunk.store, chunk.index)}
    for file in set(path.glob("*/*")) - kept - set(path.glob("*/zarr.json")):
        file.unlink()
    _fill_lacking(chunks, receipts)
    Column(path / "step", (), len(steps), range(len(steps))).append(np.array(steps))
    write_root(path, {**receipts[0]["attributes"], **attributes})


def _fill_lacking(chunks: list[Chunk], receipts: list[dict[str, Any]]) -> None:
    """Write NaN for a variable that the version which made a chunk did not have."""
    held = [{Path(file).parent.name for file in receipt["files"]} for receipt in receipts]
    for chunk, own in zip(chunks, held, strict=True):
        for name in set().union(*held) - own:
            shape = read_json(chunk.path / name / "zarr.json")["shape"][1:]
            column = Column(chunk.path / name, shape, len(chunk.steps), chunk.rows, chunk.length)
            column.append(np.full((len(chunk.rows), *shape), np.nan))


def _differs(receipt: Mapping[str, Any], attributes: Any) -> bool:
    return not receipt or receipt["attributes"] != attributes


def _forced() -> int:
    """Return when this run began if it was forced, and otherwise 0."""
    return read_json(paths.FORCED) if paths.FORCED.exists() else 0


def _size(file: Path) -> int | None:
    return file.stat().st_size if file.exists() else None


def _time(file: Path) -> int:
    return file.stat().st_mtime_ns if file.exists() else 0
