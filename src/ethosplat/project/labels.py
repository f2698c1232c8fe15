"""Behavior labels: a ``start,stop,behavior`` CSV."""

import re
from pathlib import Path
from typing import NamedTuple

from ethosplat.errors import InputError
from ethosplat.project.table import Row, read_table


class Bout(NamedTuple):
    """A behavior from ``start`` up to ``stop``, in seconds since the video's first frame."""

    start: float
    stop: float
    behavior: str


def read_labels(path: Path) -> list[Bout]:
    """Read the bouts in order of time. An `InputError` has one line for each bad row."""
    bouts, problems = [], []
    for row in read_table(path, Bout._fields, numeric=("start", "stop")):
        try:
            bouts.append(_bout(row))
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


def _bout(row: Row) -> Bout:
    bout = Bout(row.number("start"), row.number("stop"), " ".join(row["behavior"].split()))
    if not 0 <= bout.start < bout.stop:
        raise InputError(
            f"{row.where}: the bout runs from {bout.start:g} to {bout.stop:g}. Give seconds since "
            "the video's first frame, with `stop` after `start`."
        )
    if not bout.behavior:
        raise InputError(f"{row.where}: `behavior` is empty. Name it, or remove the row.")
    if re.search(r"[\x00-\x1f]", row["behavior"]):
        raise InputError(f"{row.where}: {row['behavior']!r} holds control characters. Retype it.")
    return bout
