"""Behavior labels: a CSV of ``start,stop,behavior``, or ``start_frame,stop_frame,behavior``."""

import re
from pathlib import Path
from typing import NamedTuple

from ethosplat.errors import InputError
from ethosplat.project.table import Row, read_table, read_text


class Bout(NamedTuple):
    """A behavior from ``start`` up to ``stop``, in seconds since the first frame or in frames."""

    start: float
    stop: float
    behavior: str


def counts_frames(path: Path) -> bool:
    """Tell whether a label file counts frames, and not seconds."""
    header = read_text(path)[:5000].lower()
    in_seconds = re.search(r'(?m)(^|[,;\t|])[ "]*start( *[(\[]s[)\]])?[ "]*([,;\t|]|$)', header)
    return not in_seconds and bool(re.search(r"start[ _-]?frame", header))


def read_labels(path: Path) -> list[Bout]:
    """Read the bouts in order of time. An `InputError` has one line for each bad row."""
    bouts, problems = [], []
    edges = ("start_frame", "stop_frame") if (frames := counts_frames(path)) else ("start", "stop")
    for row in read_table(path, (*edges, "behavior"), numeric=edges):
        try:
            bouts.append(_bout(row, *map(row.count if frames else row.number, edges)))
        except InputError as error:
            problems.append(str(error))
    if problems:
        more = [f"{path} has {len(problems) - 5} more bad rows."] if len(problems) > 5 else []
        raise InputError("\n".join(problems[:5] + more))
    if not bouts:
        raise InputError(f"{path} holds no bout. Add some, or empty the sheet's `labels` cell.")
    spellings: dict[str, str] = {}
    for bout in bouts:
        first = spellings.setdefault(bout.behavior.casefold(), bout.behavior)
        if first != bout.behavior:
            raise InputError(f"{path} has both {first!r} and {bout.behavior!r}. Use one spelling.")
    return sorted(bouts)


def _bout(row: Row, start: float, stop: float) -> Bout:
    bout = Bout(start, stop, " ".join(row["behavior"].split()))
    if not 0 <= bout.start < bout.stop:
        raise InputError(
            f"{row.where}: the bout runs from {bout.start:g} to {bout.stop:g}. Count from the "
            "video's first frame, and stop after the start."
        )
    if not bout.behavior:
        raise InputError(f"{row.where}: `behavior` is empty. Name it, or remove the row.")
    if re.search(r"[\x00-\x1f]", row["behavior"]):
        raise InputError(f"{row.where}: {row['behavior']!r} holds control characters. Retype it.")
    return bout
