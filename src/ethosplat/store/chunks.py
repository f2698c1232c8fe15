"""Stores that a recording's chunk jobs fill side by side.

A job owns whole shards, so no two write to one file. The store opens once it is sealed.
"""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ethosplat.store.arrays import write_root
from ethosplat.store.layout import Column


class ChunkWriter:
    """Writes the ``index``-th run of ``length`` of a store's ``total`` rows, in order."""

    def __init__(self, path: Path, total: int, length: int, index: int) -> None:
        self._path, self._columns = path, dict[str, Column]()
        self._layout = total, range(total)[index * length : (index + 1) * length], length

    def append(self, **blocks: np.ndarray) -> None:
        """Add the next steps of each named variable. The store is unsealed from then on."""
        for name, block in blocks.items():
            if name not in self._columns:
                (self._path / "zarr.json").unlink(missing_ok=True)
                self._columns[name] = Column(self._path / name, block.shape[1:], *self._layout)
            self._columns[name].append(block)

    def finish(self) -> list[Path]:
        """Return the chunk's shards, and the files that describe them."""
        for column in self._columns.values():
            column.require_whole()
        own = self._columns.items()
        return [file for name, c in own for file in (*c.files, self._path / name / "zarr.json")]


def seal(path: Path, steps: range, kept: Iterable[Path], attributes: Mapping[str, Any]) -> None:
    """Make a store of the ``kept`` files readable, and clear out what is no part of it."""
    names = {(file.parent.name, file.name) for file in kept}
    for folder in (folder for folder in path.iterdir() if folder.is_dir()):
        if not any(folder.name == variable for variable, _ in names):
            shutil.rmtree(folder)
    for file in path.glob("*/*"):
        if (file.parent.name, file.name) not in names:
            file.unlink()
    Column(path / "step", (), len(steps), range(len(steps))).append(np.array(steps))
    write_root(path, attributes)
