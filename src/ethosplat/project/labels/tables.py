"""Telling which kind of label table a text holds, and splitting it into its parts."""

import io
import re
from collections.abc import Callable
from functools import partial

from ethosplat.errors import InputError
from ethosplat.project.labels import intervals, perframe
from ethosplat.project.labels.bouts import Labels, Part
from ethosplat.project.labels.columns import origins_of, roles_of
from ethosplat.project.table import Header, Row, is_empty, possible_headers, rows_below, split

_TIMES = ("start", "stop", "duration", "time", "time_offset", "length", "fps")


class NoTableError(InputError):
    """A text in which no line is the header of a known table."""


def table_parts(place: str, text: str) -> list[Part]:
    """Return a part for each video, subject and scorer of the table in a text."""
    lines, headers = io.StringIO(text).readlines(), []
    for header in possible_headers(lines):
        roles = roles_of(header.names)
        if intervals.lists_bouts(roles):
            return _parts(place, lines, header, intervals.read_bouts)
        if intervals.lists_events(roles):
            return _parts(place, lines, header, intervals.read_events)
        headers.append(header)
    # A title may be the one word "Behavior", so the header with the most columns wins.
    per_frame = [h for h in headers[:200] if perframe.lists_names(h) or perframe.lists_flags(h)]
    if per_frame:
        header = perframe.with_row_numbers(max(per_frame, key=lambda h: sum(map(bool, h.names))))
        _require_countable(place, lines, header)
        return _parts(place, lines, header, partial(perframe.read_frames, header=header))
    required = ["start", "stop", "behavior"]
    lacks = ([role for role in required if role not in roles_of(h.names)] for h in headers)
    missing = " or ".join(f"`{role}`" for role in min(lacks, key=len, default=required))
    raise NoTableError(
        f"{place} has no column named {missing}, and is no export of BORIS, Bento or DeepEthogram. "
        "Begin it with a header such as `start,stop,behavior`, for seconds, or `frame,behavior`."
    )


def _parts(
    place: str,
    lines: list[str],
    header: Header,
    read: Callable[[list[Row], dict[str, str]], Labels],
) -> list[Part]:
    stated = _preamble(lines, header)
    names = [*header.names, *stated]
    roles, origins = roles_of(names), origins_of(names)
    times = [roles[role] for role in _TIMES if role in roles]
    rows = rows_below(place, lines, header, times)
    if rows and (stated or not rows[0].decimal_marks):
        marks = rows[0].decimal_marks or _marks_by_size(rows, times)
        rows = [Row(row.where, stated | row.cells, marks) for row in rows]
    if "id" in origins and len({row[origins["id"]] for row in rows}) == len(rows):
        del origins["id"]  # It numbers the rows.
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        values = (row[name] or _blank(key) for key, name in origins.items())
        groups.setdefault(tuple(values), []).append(row)
    return [
        Part(dict(zip(origins, values, strict=True)), partial(read, own, roles))
        for values, own in groups.items()
    ]


def _marks_by_size(rows: list[Row], columns: list[str]) -> frozenset[str]:
    """Find the decimal mark in a time such as 160.961, since no video lasts 100,000 seconds."""
    found = (re.fullmatch(r"\d{3}([.,])\d{3}", row[column]) for row in rows for column in columns)
    return frozenset(match[1] for match in found if match)


def _blank(key: str) -> str:
    return "No focal subject" if key == "subject" else "none"


def _preamble(lines: list[str], header: Header) -> dict[str, str]:
    """Return what BORIS 7 says above its table, as the cells that BORIS 8 puts in every row."""
    columns = {"observation id": "observation id", "time offset (s)": "time offset"}
    above = ([c for c in split(line, header.separator) if c] for line in lines[: header.line - 1])
    return {columns[c[0].lower()]: c[1] for c in above if len(c) > 1 and c[0].lower() in columns}


def _require_countable(place: str, lines: list[str], header: Header) -> None:
    """Refuse empty rows where only a row's position says which frame it is."""
    if perframe.ROW_NUMBER in header.names or roles_of(header.names).keys() & {"time", "frame"}:
        return
    empty = [is_empty(line) for line in lines[header.line :]]
    if True in empty and False in empty[empty.index(True) :]:
        raise InputError(
            f"{place}, line {header.line + empty.index(True) + 1} is empty, and may or may not be "
            "a frame. Add a `frame` column, or write NA for frames that were not scored."
        )
