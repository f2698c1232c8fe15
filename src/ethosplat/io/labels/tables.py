"""Telling which kind of label table a text holds, and splitting it into its parts."""

import io
import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from ethosplat.errors import InputError
from ethosplat.io.labels import intervals, naming, perframe, scored
from ethosplat.io.labels.bouts import Labels, Part
from ethosplat.io.labels.columns import (
    UNIT_NAMES,
    has_edges,
    is_from_elan,
    origins_of,
    roles_of,
    split_unit,
)
from ethosplat.io.labels.naming import Column
from ethosplat.io.labels.preamble import stated_above
from ethosplat.io.labels.times import Clock
from ethosplat.io.table import Header, Row, is_empty, possible_headers, rows_below

_TIMES = ("start", "stop", "duration", "time", "time_offset", "length", "fps")
_NOLDUS_TIMES = ("trial time", "time_relative_sf")
_COWLOG = {"time", "code", "class"}
_SEARCHED = 400  # Readings of a line, of which each has four. EthoVision's preamble has about 40.
_Reader = Callable[[list[Row], Clock, Column], Labels]


class NoTableError(InputError):
    """A text in which no line is the header of a known table."""


def table_parts(place: str, text: str) -> list[Part]:
    """Return a part for each video, subject, scorer and column of the table in a text."""
    lines = io.StringIO(text).readlines()
    header = _find_header(place, lines)
    if scored.lists_clips(header):
        return scored.clip_parts(place, lines, header)
    stated = stated_above(place, lines, header)
    roles = roles_of([*header.names, *stated])
    rows, units = _rows(place, lines, header, roles, stated)
    if not rows:
        return []
    if set(header.names) >= _COWLOG and naming.NUMBER.fullmatch(rows[0]["class"]):
        return _cowlog_parts(rows, roles, units)
    read, roles = _reader(rows, header, roles)
    if read is perframe.read_frames:
        _require_countable(place, lines, header)
        columns = naming.columns_of_frames(rows, header, roles)
    else:
        columns = naming.columns_of_bouts(rows, header, roles)
    if not columns:
        raise NoTableError(
            f"{place} has no column of behaviors. Add one named `behavior`, or one of 1 and 0 for "
            "each behavior."
        )
    parts = []
    for origin, own in _groups(rows, origins_of([*header.names, *stated])):
        clock = cache(partial(Clock, own, roles, units))
        for column in columns:
            reader = partial(_read, read, own, clock, column)
            parts.append(
                Part(origin | {"column": column.title}, reader, column.implied, column.spare)
            )
    return parts


def _read(read: _Reader, rows: list[Row], clock: Callable[[], Clock], column: Column) -> Labels:
    return read(rows, clock(), column)


def _find_header(place: str, lines: list[str]) -> Header:
    headers = []
    for header in possible_headers(lines):
        roles = roles_of(header.names)
        if scored.lists_clips(header):
            return header
        timed = "time" in roles and roles.keys() & {"status", "duration"}
        if "behavior" in roles and (timed or has_edges(roles)):
            return header
        if has_edges(roles) and (is_from_elan(roles) or _has_flags_below(header, roles)):
            return header
        headers.append(header)
    # A title may be the one word "Behavior", so the header with the most columns wins.
    if found := list(filter(perframe.lists_frames, headers[:_SEARCHED])):
        return perframe.with_row_numbers(max(found, key=lambda h: sum(map(bool, h.names))))
    required = ["start", "stop", "behavior"]
    lacks = ([role for role in required if role not in roles_of(h.names)] for h in headers)
    missing = " or ".join(f"`{role}`" for role in min(lacks, key=len, default=required))
    raise NoTableError(
        f"{place} has no column named {missing}, and is no known export. Begin it with a header "
        "that gives the unit of its times, such as `start (s),stop (s),behavior`, with `(ms)` or "
        "`(frames)` if that is what they are, or with `frame,behavior`. From ELAN, give the .eaf."
    )


def _has_flags_below(header: Header, roles: dict[str, str]) -> bool:
    others = naming.other_columns(header, roles).keys() - roles.values()
    cells = [cell for name, cell in zip(header.names, header.below, strict=False) if name in others]
    return len(cells) > 1 and all(cell in ("0", "1") for cell in cells)


def _rows(
    place: str, lines: list[str], header: Header, roles: dict[str, str], stated: dict[str, str]
) -> tuple[list[Row], dict[str, str]]:
    """Return a table's rows, and the unit that each column states in its name or right below."""
    times = [roles[role] for role in _TIMES if role in roles]
    rows = rows_below(place, lines, header, times)
    units = {name: split_unit(t)[1] for name, t in zip(header.names, header.titles, strict=True)}
    below = {c: UNIT_NAMES.get(rows[0][c].lower().strip("()[]"), "") for c in times if rows}
    if below := {column: unit for column, unit in below.items() if unit not in ("", "frames")}:
        rows, units = rows[1:], units | below
    if rows and (stated or not rows[0].decimal_marks):
        in_seconds = [column for column in times if units.get(column) != "ms"]
        marks = rows[0].decimal_marks or _sure_marks(rows, in_seconds)
        rows = [Row(row.where, stated | row.cells, marks) for row in rows]
    return rows, units


def _reader(
    rows: list[Row], header: Header, roles: dict[str, str]
) -> tuple[_Reader, dict[str, str]]:
    """Return what reads a table's rows, and the roles that its columns turn out to have."""
    if has_edges(roles):
        return intervals.read_bouts, roles
    if "behavior" not in roles or not roles.keys() & {"time", "frame"}:
        return perframe.read_frames, {k: v for k, v in roles.items() if k != "status"}
    status = naming.status_column(rows, header, roles)
    roles = {k: v for k, v in roles.items() if k != "status"} | (
        {"status": status} if status else {}
    )
    stops = status and any(naming.STATUSES.get(row[status].lower()) == "STOP" for row in rows)
    if {"time", "duration"} <= roles.keys() and not stops:
        return intervals.read_bouts, roles | {"start": roles["time"]}
    return intervals.read_events if status else perframe.read_frames, roles


def _groups(rows: list[Row], origins: dict[str, str]) -> Iterator[tuple[dict[str, str], list[Row]]]:
    if "id" in origins and len({row[origins["id"]] for row in rows}) == len(rows):
        del origins["id"]  # It numbers the rows.
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        values = (row[name] or _blank(key) for key, name in origins.items())
        groups.setdefault(tuple(values), []).append(row)
    return ((dict(zip(origins, values, strict=True)), own) for values, own in groups.items())


def _cowlog_parts(rows: list[Row], roles: dict[str, str], units: dict[str, str]) -> list[Part]:
    column, parts = Column("code", lambda row: row["code"]), []
    classes = ["" if row["code"] == "END" else naming.flag_text(row["class"]) for row in rows]
    for name in filter(None, dict.fromkeys(classes)):
        own = [row for row, its in zip(rows, classes, strict=True) if its in (name, "")]
        read = partial(
            _read, intervals.read_changes, own, partial(Clock, own, roles, units), column
        )
        parts.append(Part({"class": name}, read))
    return parts


def _sure_marks(rows: list[Row], columns: list[str]) -> frozenset[str]:
    """Find the decimal mark in a time such as 160.961, since no video lasts 100,000 seconds.

    Noldus's programs never group digits, so any of their times shows it.
    """
    found = (
        re.fullmatch(rf"\d{{{1 if column in _NOLDUS_TIMES else 3},3}}([.,])\d{{3}}", row[column])
        for row in rows
        for column in columns
    )
    return frozenset(match[1] for match in found if match)


def _blank(key: str) -> str:
    return "No focal subject" if key == "subject" else "none"


def _require_countable(place: str, lines: list[str], header: Header) -> None:
    """Refuse empty rows where only a row's position says which frame it is."""
    if naming.ROW_NUMBER in header.names or roles_of(header.names).keys() & {"time", "frame"}:
        return
    empty = [is_empty(line) for line in lines[header.line :]]
    if True in empty and False in empty[empty.index(True) :]:
        raise InputError(
            f"{place}, line {header.line + empty.index(True) + 1} is empty, and may or may not be "
            "a frame. Add a `frame` column, or write NA for frames that were not scored."
        )
