"""Tables of which only the rows' own time was watched: the viewer's, and ``to-score.csv``.

Their seconds are those of the results, and not of one camera's video.
"""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ethosplat.errors import InputError
from ethosplat.io.labels.bouts import Bout, Labels, Part, checked_bout, for_each
from ethosplat.io.labels.columns import roles_of, split_unit
from ethosplat.io.labels.times import Clock
from ethosplat.io.table import Header, Row, is_empty, possible_headers, read_text, rows_below
from ethosplat.wording import suggest

MARKED = "marked"
"""The origin of a bout that the scorer chose to watch, and named."""
SUGGESTED = "suggested"
"""That of a clip which ethosplat chose, and the scorer named."""
ACCEPTED = "accepted"
"""That of a prediction which the scorer agreed with."""
ORIGINS = (MARKED, SUGGESTED, ACCEPTED)
COLUMNS = ("start", "stop", "behavior", "origin", "saved_as")

_OF_CLIPS = {"guess", "start_step"}
_RANGE = r"(-?[0-9]{1,12}(?:\.[0-9]+)?)-(-?[0-9]{1,12}(?:\.[0-9]+)?)"
_ANCHOR = re.compile(f"{_RANGE} s = steps {_RANGE} = frames {_RANGE} of (.+)", re.IGNORECASE)


class Anchor(NamedTuple):
    """What a row's seconds meant when it was saved, which a new `fps` or offset would change."""

    seconds: tuple[float, float]
    steps: tuple[float, float]
    frames: tuple[float, float]
    camera: str

    def __str__(self) -> str:
        seconds, steps, frames = (f"{round(a, 4):.12g}-{round(b, 4):.12g}" for a, b in self[:3])
        return f"{seconds} s = steps {steps} = frames {frames} of {self.camera}"


class ScoredBout(Bout):
    """A bout that says nothing of the time around it. It compares as a plain `Bout`."""

    origin: str
    anchor: Anchor | None

    def __new__(
        cls,
        start: float,
        stop: float,
        behavior: str,
        origin: str = MARKED,
        anchor: Anchor | None = None,
    ) -> ScoredBout:
        """Make one with one of the `ORIGINS`."""
        bout = super().__new__(cls, start, stop, behavior)
        bout.origin, bout.anchor = origin, anchor
        return bout

    def _replace(self, **changes: Any) -> ScoredBout:
        return ScoredBout(*Bout(*self)._replace(**changes), self.origin, self.anchor)


class ScoredTable(NamedTuple):
    """A table's header, the column that plays each role, and its rows with their bouts."""

    header: Header
    roles: dict[str, str]
    rows: list[tuple[Row, ScoredBout]]


def lists_clips(header: Header) -> bool:
    """Tell whether a label file is one of ours, by columns that no other tool writes."""
    names, roles = {name.replace(" ", "_") for name in header.names}, roles_of(header.names)
    is_ours = "saved_as" in names or ("start_step" in names and names & {"guess", "confidence"})
    return {"start", "stop"} <= roles.keys() and bool(is_ours)


def clip_parts(place: str, lines: list[str], header: Header) -> list[Part]:
    """Return a part for each recording. A row counts if its `behavior` is filled in."""
    roles = _roles(header)
    rows = rows_below(place, lines, header, [roles["start"], roles["stop"]])
    if not any(row[roles.get("behavior", "")] for row in rows):
        raise InputError(
            f"{place} has no clip with a `behavior`. Write what you see in a column of that name. "
            "The column `guess` is never taken for labels."
        )

    def read(own: list[Row]) -> Labels:
        return Labels(list(_bouts([row for row in own if row[roles["behavior"]]], header, roles)))

    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["recording"], []).append(row)
    if "" in groups and len(groups) > 1:
        raise InputError(f"{groups[''][0].where}: `recording` is empty. Name it.")
    return [
        Part({"recording": name} if name else {}, partial(read, own), of_clips=True)
        for name, own in groups.items()
    ]


def read_scored(path: Path) -> ScoredTable | None:
    """Read a file of the viewer's, as it may have been edited since. None if it holds nothing."""
    lines = io.StringIO(read_text(path)).readlines() if path.exists() else []
    if all(map(is_empty, lines)):
        return None
    for header in possible_headers(lines):
        if {"start", "stop", "behavior"} <= (roles := _roles(header)).keys():
            rows = rows_below(str(path), lines, header, [roles["start"], roles["stop"]])
            bouts = _bouts(rows, header, roles)
            return ScoredTable(header, roles, list(zip(rows, bouts, strict=True)))
    raise InputError(f"{path} has lost its header. Begin it with `{','.join(COLUMNS)}`.")


def _roles(header: Header) -> dict[str, str]:
    ours = {name.replace(" ", "_"): name for name in header.names}
    return roles_of(header.names) | {role: ours[role] for role in COLUMNS[3:] if role in ours}


def _bouts(rows: list[Row], header: Header, roles: Mapping[str, str]) -> list[ScoredBout]:
    units = {name: split_unit(t)[1] for name, t in zip(header.names, header.titles, strict=True)}
    saved_as, start, stop = roles.get("saved_as", ""), roles["start"], roles["stop"]
    # Only times that someone typed can mean two things.
    clock = Clock([r for r in rows if not r[saved_as] or ":" in r[start] + r[stop]], roles, units)
    bouts = []

    def read(row: Row) -> None:
        times = clock.seconds(row, "start"), clock.seconds(row, "stop")
        bout = checked_bout(row.where, *times, row[roles["behavior"]])
        origin = _origin(row, row[roles.get("origin", "")].lower(), row[roles["behavior"]])
        bouts.append(ScoredBout(*bout, origin, _anchor(row, row[saved_as])))

    for_each(rows, read)
    return bouts


def _origin(row: Row, written: str, behavior: str) -> str:
    if written and written not in ORIGINS:
        raise InputError(f"{row.where}: `origin` is {written!r}. {suggest(written, ORIGINS)}")
    if written or not _OF_CLIPS & row.cells.keys():
        return written or MARKED
    agrees = behavior.casefold().lstrip("'") == row["guess"].casefold().lstrip("'")
    return ACCEPTED if agrees else SUGGESTED


def _anchor(row: Row, text: str) -> Anchor | None:
    if not text:
        return None
    if not (match := _ANCHOR.fullmatch(text)):
        raise InputError(
            f"{row.where}: `saved_as` is {text!r}, which ethosplat did not write. Empty it, and "
            "the row's seconds count as the viewer shows them now."
        )
    seconds, steps, frames = ((float(match[k]), float(match[k + 1])) for k in (1, 3, 5))
    return Anchor(seconds, steps, frames, match[7])
