"""What the server has read, which it reads again only once a file has changed."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

_Value = TypeVar("_Value")


class Kept:
    """The latest value of each kind, for each recording. Threads may share it."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, str], tuple[object, Any]] = {}

    def read(self, kind: str, name: str, stamp: object, read: Callable[[], _Value]) -> _Value:
        """Return a value, which is read anew if its stamp is another."""
        if (kept := self._values.get((kind, name))) is None or kept[0] != stamp:
            kept = self._values[kind, name] = stamp, read()
        return kept[1]

    def last(self, kind: str, name: str, otherwise: Any) -> Any:
        """Return the value that was last read, however old."""
        return self._values.get((kind, name), (None, otherwise))[1]


def stamp_of(*files: Path) -> list[tuple[int, ...]]:
    """Return what changes when any of some files does."""
    stamps: list[tuple[int, ...]] = []
    for file in files:
        with suppress(FileNotFoundError):
            status = file.stat()
            stamps.append((status.st_ino, status.st_ctime_ns, status.st_size))
    return stamps
