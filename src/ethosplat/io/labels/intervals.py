"""Tables with a row for each bout, for each start and stop, or for each change of behavior."""

import re
from itertools import pairwise

from ethosplat.errors import InputError
from ethosplat.io.labels.bouts import Bout, Labels, checked_bout, for_each
from ethosplat.io.labels.naming import STATUSES, Column
from ethosplat.io.labels.times import Clock
from ethosplat.io.table import Row

_UNPAIRED = 'Add it or, in BORIS, use "Fix unpaired events" and export again.'
_FEWEST_JOINS = 3  # Bouts that begin one frame after another's stop, to show that this is a rule.


def read_bouts(rows: list[Row], clock: Clock, column: Column) -> Labels:
    """Read a bout from each row, in seconds if the table has them."""
    roles, bouts = clock.roles, []
    in_frames = "start" not in roles or not roles.keys() & {"stop", "duration"}

    def read(row: Row) -> None:
        if (behavior := column.behavior(row)) is None:
            return
        start: float
        stop: float
        if in_frames:
            start, stop = row.count(roles["start_frame"]), row.count(roles["stop_frame"])
        else:
            start = stop = clock.moment(row, "start")
            if STATUSES.get(row[roles.get("status", "")].lower()) != "POINT":
                lasts = "stop" not in roles
                stop = (
                    start + clock.seconds(row, "duration") if lasts else clock.moment(row, "stop")
                )
        bouts.append(checked_bout(row.where, start, stop, behavior))

    for_each(rows, read)
    if in_frames:
        bouts = _without_last_frames(sorted(bouts))
    return Labels(bouts, in_frames, _played_fps(rows[0], clock))


def read_events(rows: list[Row], clock: Clock, column: Column) -> Labels:
    """Pair each start with the next stop of the same behavior and modifiers."""
    roles = clock.roles
    events: dict[tuple[str, ...], list[tuple[Bout, str, str]]] = {}

    def read(row: Row) -> None:
        behavior, written = column.behavior(row), row[roles["status"]]
        if behavior is None or not (behavior or written):  # A row may hold only a comment.
            return
        if not (status := STATUSES.get(written.lower())):
            raise InputError(
                f"{row.where}: `{roles['status']}` is {written!r}. Write START, STOP or POINT."
            )
        time = clock.moment(row, "time") if "time" in roles else row.count(roles["frame"])
        event = checked_bout(row.where, time, time, behavior)
        modifiers = [v for k, v in row.cells.items() if k.startswith("modifier") and v]
        events.setdefault((event.behavior, *modifiers), []).append((event, status, row.where))

    for_each(rows, read)
    bouts: list[Bout] = []
    for_each(events.values(), lambda own: bouts.extend(_paired(own)))
    return Labels(bouts, "time" not in roles, _played_fps(rows[0], clock))


def read_changes(rows: list[Row], clock: Clock, column: Column) -> Labels:
    """Read one class of CowLog's codes. Each lasts until the next one, or until END."""
    changes: list[Bout] = []

    def read(row: Row) -> None:
        time = clock.moment(row, "time")
        changes.append(checked_bout(row.where, time, time, column.behavior(row) or ""))

    for_each(rows, read)
    changes.sort(key=lambda change: change.start)
    if changes[-1].behavior != "END":
        raise InputError(
            f"{rows[-1].where}: no END follows the last code, so its length is unknown. Add a row "
            "with the time at which scoring ended, the code END and the class 0."
        )
    pairs = (pair for pair in pairwise(changes) if pair[0].behavior != "END")
    return Labels([change._replace(stop=following.start) for change, following in pairs])


def _paired(events: list[tuple[Bout, str, str]]) -> list[Bout]:
    bouts = [event for event, status, _ in events if status == "POINT"]
    starts, stops = (sorted(e for e in events if e[1] == status) for status in ("START", "STOP"))
    for k in range(max(len(starts), len(stops))):
        if k < len(stops) and (k == len(starts) or stops[k][0] < starts[k][0]):
            event, _, where = stops[k]
            raise InputError(f"{where}: this STOP of {event.behavior!r} has no START. {_UNPAIRED}")
        event, _, where = starts[k]
        if k == len(stops) or (k + 1 < len(starts) and starts[k + 1][0] < stops[k][0]):
            raise InputError(f"{where}: this START of {event.behavior!r} has no STOP. {_UNPAIRED}")
        bouts.append(event._replace(stop=stops[k][0].stop))
    return bouts


def _without_last_frames(bouts: list[Bout]) -> list[Bout]:
    """Convert bouts that hold their stop frames, as in 1 to 30, 31 to 45 and 46 to 90."""
    gaps = [b.start - a.stop for a, b in pairwise(bouts) if a.behavior != b.behavior]
    if 0 in gaps or gaps.count(1) < max(_FEWEST_JOINS, len(gaps) / 2):
        return bouts
    first = int(bouts[0].start == 1)
    return [Bout(start - first, stop + 1 - first, behavior) for start, stop, behavior in bouts]


def _played_fps(row: Row, clock: Clock) -> float | None:
    """Return the first of the rates that BORIS lists for an observation's videos."""
    match = re.match(r"[0-9]{1,5}([.,][0-9]+)?", row[clock.roles.get("fps", "")])
    return float(match[0].replace(",", ".")) if match else None
