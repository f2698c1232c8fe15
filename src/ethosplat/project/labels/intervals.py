"""Tables with a row for each bout, or for each start and stop: plain ones, and BORIS's exports."""

import re
from collections.abc import Mapping

from ethosplat.errors import InputError
from ethosplat.project.labels.bouts import Bout, Labels, checked_bout, for_each
from ethosplat.project.table import Row

_UNPAIRED = 'Add it or, in BORIS, use "Fix unpaired events" and export again.'


def lists_bouts(roles: Mapping[str, str]) -> bool:
    """Tell whether a header with these roles is one for `read_bouts`."""
    edges = ({"start", "stop"}, {"start", "duration"}, {"start_frame", "stop_frame"})
    return "behavior" in roles and any(pair <= roles.keys() for pair in edges)


def lists_events(roles: Mapping[str, str]) -> bool:
    """Tell whether a header with these roles is one for `read_events`."""
    return {"time", "behavior", "status"} <= roles.keys()


def read_bouts(rows: list[Row], roles: Mapping[str, str]) -> Labels:
    """Read a bout from each row, in seconds if the table has them."""
    in_frames = "start" not in roles or not roles.keys() & {"stop", "duration"}
    bouts = []

    def read(row: Row) -> None:
        start: float
        stop: float
        if in_frames:
            start, stop = row.count(roles["start_frame"]), row.count(roles["stop_frame"])
        else:
            start = stop = _video_time(row, roles, "start")
            if row[roles.get("status", "")].upper() != "POINT":
                lasts = "stop" not in roles
                stop = start + row.seconds(roles["duration"]) if lasts else _video_time(row, roles)
        bouts.append(checked_bout(row.where, start, stop, row[roles["behavior"]]))

    for_each(rows, read)
    return Labels(bouts, in_frames, _played_fps(rows[0], roles))


def read_events(rows: list[Row], roles: Mapping[str, str]) -> Labels:
    """Pair each START with the next STOP of the same behavior and modifiers."""
    events: dict[tuple[str, ...], list[tuple[Bout, str, str]]] = {}

    def read(row: Row) -> None:
        if (status := row[roles["status"]].upper()) not in ("START", "STOP", "POINT"):
            raise InputError(
                f"{row.where}: `{roles['status']}` is {row[roles['status']]!r}. Write START, STOP "
                "or POINT."
            )
        time = _video_time(row, roles, "time")
        event = checked_bout(row.where, time, time, row[roles["behavior"]])
        modifiers = [v for k, v in row.cells.items() if k.startswith("modifier") and v]
        events.setdefault((event.behavior, *modifiers), []).append((event, status, row.where))

    for_each(rows, read)
    bouts: list[Bout] = []
    for_each(events.values(), lambda own: bouts.extend(_paired(own)))
    return Labels(bouts, False, _played_fps(rows[0], roles))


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


def _video_time(row: Row, roles: Mapping[str, str], role: str = "stop") -> float:
    """Take off the observation's time offset, which BORIS adds to every event."""
    offset = roles.get("time_offset", "")
    given = row[offset].upper() not in ("", "NA")
    return round(row.seconds(roles[role]) - (row.seconds(offset) if given else 0), 6)


def _played_fps(row: Row, roles: Mapping[str, str]) -> float | None:
    """Return the first of the rates that BORIS lists for an observation's videos."""
    match = re.match(r"[0-9]{1,5}([.,][0-9]+)?", row[roles.get("fps", "")])
    return float(match[0].replace(",", ".")) if match else None
