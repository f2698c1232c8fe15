"""Where exports go, and which files they may replace.

The default folder keeps a list of the size and date of each file that was exported to it. A file
that has changed since, such as an NWB file that was given spikes, is the user's.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from ethosplat.errors import InputError
from ethosplat.export.source import Source, for_each
from ethosplat.store.files import read_json, replacing, write_json

_LIST = ".exported.json"
_SUFFIXES = (".ply", ".nwb", ".nc", ".csv")


class Destination:
    """The user's ``output``, or else the ``default`` folder, for files that end in ``suffix``."""

    def __init__(self, default: Path, output: Path | None, suffix: str, overwrite: bool) -> None:
        self.path, self._suffix, self._overwrite = output or default, suffix, overwrite
        self._list = default / _LIST if self.path.resolve() == default.resolve() else None
        self._ours: dict[str, list[int]] = {}
        if self._list and self._list.exists():
            self._ours = read_json(self._list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._list and self._ours:
            write_json(self._list, self._ours)

    def claim(self, stems: Sequence[str]) -> dict[str, Path]:
        """Return the path of each file to be written, if all of them may be."""
        path = self.path
        if path.is_dir() or not (path.exists() or path.suffix.lower() in _SUFFIXES):
            files = {stem: path / f"{stem}{self._suffix}" for stem in stems}
        elif len(stems) > 1:
            raise InputError(f"{path} names one file, and this writes {len(stems)}. Give a folder.")
        elif path.suffix.lower() != self._suffix:
            raise InputError(f"{path} has the wrong ending. Use {self._suffix}, or give a folder.")
        else:
            files = dict.fromkeys(stems, path)
        for file in files.values():
            if file.exists() and not (self._overwrite or self._is_ours(file)):
                finding = "is no untouched export" if self._list else "already exists"
                raise InputError(f"{file} {finding}. Choose another --output, or add --overwrite.")
        return files

    @contextmanager
    def writing(self, file: Path) -> Iterator[Path]:
        """Yield a draft, which becomes a claimed ``file`` if the block succeeds."""
        with replacing(file) as draft:
            yield draft
        self._ours[file.name] = _stamp(file)

    def write_each(
        self, sources: Mapping[str, Source], write: Callable[[Source, Path], None]
    ) -> None:
        """Write one file for each recording, which is given under that file's stem."""
        files = {sources[stem].name: file for stem, file in self.claim(list(sources)).items()}

        def write_one(source: Source) -> None:
            with self.writing(files[source.name]) as draft:
                write(source, draft)
            print(f"Wrote {files[source.name]}.")

        for_each(sources.values(), write_one)

    def remove_stale(self, stem: str) -> None:
        """Delete an untouched earlier export that no longer belongs with the others."""
        if (file := self.path / f"{stem}{self._suffix}").exists() and self._is_ours(file):
            file.unlink()

    def _is_ours(self, file: Path) -> bool:
        return self._ours.get(file.name) == _stamp(file)


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]
