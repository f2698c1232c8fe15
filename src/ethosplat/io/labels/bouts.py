"""What every kind of label file comes down to."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from ethosplat.errors import InputError

_Item = TypeVar("_Item")
_SHOWN = 5  # bad rows that a message lists


class Bout(NamedTuple):
    """A behavior from ``start`` up to ``stop``, in seconds since the first frame or in frames.

    A point event stops when it starts.
    """

    start: float
    stop: float
    behavior: str


class Labels(NamedTuple):
    """Bouts, and the clock that they are on."""

    bouts: list[Bout]
    in_frames: bool = False
    played_fps: float | None = None
    """The rate at which the scoring tool played the video, if the file says."""


class Part(NamedTuple):
    """What a file says of one subject in one video. A fault in it spares the other parts."""

    origin: dict[str, str]
    """What tells it from the others, such as ``{"subject": "m7"}``."""
    read: Callable[[], Labels]
    implied: bool = False
    """Whether it is read along with its table's other columns, unless a filter leaves it out."""
    spare: bool = False
    """Whether it is read only if a filter asks for its column."""
    of_clips: bool = False
    """Whether ethosplat wrote its table, so that its `recording` is a name from the sheet."""


def behavior_name(where: str, text: str) -> str:
    """Return a name without extra spaces, or the apostrophe that keeps it from being a formula."""
    if re.search(r"[\x00-\x1f]", text):
        raise InputError(f"{where}: {text!r} holds control characters. Retype it.")
    if not (name := " ".join(unicodedata.normalize("NFC", text).split())):
        raise InputError(f"{where}: `behavior` is empty. Name it, or remove the row.")
    return re.sub(r"^'(?=[=+@-])", "", name)


def checked_bout(where: str, start: float, stop: float, behavior: str) -> Bout:
    """Make a bout, unless it runs backward or lies before the video."""
    if not 0 <= start <= stop:
        raise InputError(
            f"{where}: the bout runs from {start:g} to {stop:g}. Count from the video's first "
            "frame, and do not stop before the start."
        )
    return Bout(round(start, 6), round(stop, 6), behavior_name(where, behavior))


def for_each(rows: Iterable[_Item], read: Callable[[_Item], None]) -> None:
    """Read all rows, and then raise an `InputError` with a line for each of the first bad ones."""
    problems = []
    for row in rows:
        try:
            read(row)
        except InputError as error:
            problems.append(str(error))
    if len(problems) > _SHOWN:
        problems[_SHOWN - 1] += f" There are {len(problems) - _SHOWN} more bad rows."
    if problems:
        raise InputError("\n".join(problems[:_SHOWN]))
