"""Changing ``config/scored/RECORDING.csv``. Its layout and its further columns stay."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.labels.columns import split_unit
from ethosplat.io.labels.scored import COLUMNS, ScoredTable, read_scored
from ethosplat.io.table import write_rows
from ethosplat.project.scored import StepClock
from ethosplat.store.files import replacing
from ethosplat.store.tables import as_text

UNSCORED = ""
"""Stands for the behavior of steps that have no bout."""


class StepBout(NamedTuple):
    """A bout in steps, with the cells of the row that it came from."""

    first: int
    stop: int
    behavior: str
    origin: str
    cells: dict[str, str]
    moved: bool = True
    """Whether those cells no longer give its times."""


class ScoredFile:
    """One recording's bouts as they are on the disk now. Changes count once they are saved."""

    def __init__(self, clock: StepClock) -> None:
        self._clock, recording = clock, clock.recording
        self.path = recording.project.scored(recording.name)
        self._table = read_scored(self.path)
        self.bouts: list[StepBout] = []
        for row, bout in self._table.rows if self._table else ():
            now = clock.placed(bout)
            clock.require_within(row.where, [now])
            first, stop = clock.steps(now.start, now.stop)
            moved = now != bout and stop <= recording.stop
            self.bouts.append(StepBout(first, stop, bout.behavior, bout.origin, row.cells, moved))
        self._read = list(self.bouts)

    def paint(self, first: int, stop: int, behavior: str, origin: str, only: str | None) -> None:
        """Give some steps a behavior, or with ``only`` just those of them that have that one.

        Doing so twice changes nothing more, and spares what another page has scored meanwhile.
        """

        def replaced(bout: StepBout) -> bool:
            return only is None or bout.behavior.casefold() == only.casefold()

        chosen = np.full(stop - first, not only)
        for bout in self.bouts:
            if only == UNSCORED or replaced(bout):
                chosen[max(bout.first - first, 0) : max(bout.stop - first, 0)] = only != UNSCORED
        edges = first + np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2).tolist():
            cut = [b for b in self.bouts if replaced(b) and max(b.first, start) < min(b.stop, end)]
            self.bouts = [bout for bout in self.bouts if bout not in cut]
            for bout in cut:
                rest = bout._replace(stop=start, moved=True), bout._replace(first=end, moved=True)
                self.bouts += [part for part in rest if part.first < part.stop]
            if behavior != UNSCORED:
                # A bout that is renamed keeps its notes.
                notes = (b.cells for b in cut if start <= b.first and b.stop <= end)
                self._add(StepBout(start, end, behavior, origin, next(notes, {})))

    def save(self) -> None:
        """Replace the file at once, if anything has changed."""
        if sorted(b[:4] for b in self.bouts) == sorted(b[:4] for b in self._read):
            return
        table = self._table or _begun(self.path)
        roles = {column: table.roles.get(column, column) for column in COLUMNS}
        if unit := {split_unit(roles[edge])[1] for edge in ("start", "stop")} - {"", "s"}:
            raise InputError(f"{self.path} counts {unit.pop()}. Write its times as seconds.")
        marks = table.rows[0][0].decimal_marks if table.rows else frozenset()
        comma = marks == {","} or (not marks and table.header.separator == ";")
        rows = []
        for bout in sorted(self.bouts, key=lambda bout: bout[:4]):
            own = {"behavior": as_text(bout.behavior), "origin": bout.origin}
            # The times of steps past the sheet's `stop` are not known well enough to tie down.
            untied = (
                not bout.cells.get(roles["saved_as"]) and bout.stop <= self._clock.recording.stop
            )
            if bout.moved or untied:
                own["saved_as"] = str(anchor := self._clock.anchor(bout.first, bout.stop))
            if bout.moved:
                texts = (f"{s:.4f}".replace(".", "," if comma else ".") for s in anchor.seconds)
                own["start"], own["stop"] = texts
            rows.append(bout.cells | {roles[column]: text for column, text in own.items()})
        write_rows(self.path, [roles[column] for column in COLUMNS[:3]], rows)

    def _add(self, new: StepBout) -> None:
        """Add a bout, as one with those of its kind that it touches."""
        kind, edges = (new.behavior.casefold(), new.origin), (new.first, new.stop)
        for bout in [b for b in self.bouts if (b.behavior.casefold(), b.origin) == kind]:
            if bout.first < bout.stop and (bout.stop == edges[0] or bout.first == edges[1]):
                self.bouts.remove(bout)
                first, stop = min(bout.first, new.first), max(bout.stop, new.stop)
                new = new._replace(first=first, stop=stop, cells=_joined([bout.cells, new.cells]))
        self.bouts.append(new)


def rename_scored(path: Path, old: str, new: str) -> None:
    """Give a file's bouts of one behavior another name."""
    table = read_scored(path)
    if table and any(bout.behavior.casefold() == old.casefold() for _, bout in table.rows):
        renamed = {table.roles["behavior"]: as_text(new)}
        rows = [
            row.cells | (renamed if bout.behavior.casefold() == old.casefold() else {})
            for row, bout in table.rows
        ]
        write_rows(path, [table.roles[column] for column in COLUMNS[:3]], rows)


def _begun(path: Path) -> ScoredTable:
    with replacing(path) as draft:
        draft.write_text(",".join(COLUMNS) + "\n", encoding="utf-8")
    table = read_scored(path)
    assert table is not None
    return table


def _joined(rows: Iterable[dict[str, str]]) -> dict[str, str]:
    """Keep the notes of all rows that become one."""
    texts: dict[str, dict[str, None]] = {}
    for cells in rows:
        for column, text in cells.items():
            texts.setdefault(column, {})[text] = None
    return {column: "; ".join(filter(None, own)) for column, own in texts.items()}
