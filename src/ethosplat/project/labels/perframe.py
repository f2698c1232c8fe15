"""Tables with a row for each frame: a behavior's name, or a 0 or 1 for each, as in DeepEthogram."""

import re
from collections.abc import Mapping
from itertools import pairwise
from statistics import median

from ethosplat.errors import InputError
from ethosplat.project.labels.bouts import Bout, Labels, behavior_name, checked_bout, for_each
from ethosplat.project.labels.columns import origins_of, roles_of
from ethosplat.project.table import Header, Row

ROW_NUMBER = "row number"
_UNSCORED = ("", "-1", "-1.0", "na", "n/a", "#n/a", "nan")
_FLAGS: dict[str, bool | None] = dict.fromkeys(_UNSCORED)
_FLAGS |= dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)
_REMARKS = ("comment", "comments", "note", "notes", "remark", "remarks", "confidence")
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,e+-]*")
# A table of bouts whose header is not understood must never pass as one of frames.
_EDGE = re.compile(r"(start|stop|end|onset|offset|begin|from|to|duration)(?![a-z])")


def lists_flags(header: Header) -> bool:
    """Tell whether a header has a column for each behavior, with a 0 or 1 below."""
    flags = _flag_columns(header)
    cells = [cell for name, cell in zip(header.names, header.below, strict=False) if name in flags]
    roles = roles_of(header.names)
    numbered = roles.keys() & {"time", "frame"} or "background" in flags
    return (
        not any(_NUMBER.fullmatch(name) or name in _FLAGS for name in header.names if name)
        and not {"behavior", "start", "start_frame"} & roles.keys()
        and bool(numbered or all(_NUMBER.fullmatch(c) or c.lower() in _FLAGS for c in cells))
        and any(cell and _flag_text(cell) in _FLAGS for cell in cells)
    )


def lists_names(header: Header) -> bool:
    """Tell whether a header has one column of behaviors, and says which frame each row is."""
    roles = roles_of(header.names)
    if "behavior" not in roles or any(map(_EDGE.match, header.names)):
        return False
    alone = list(_flag_columns(header)) == [roles["behavior"]] and any(header.below)
    alone &= sum(map(bool, header.below)) <= len(header.names)
    return alone or bool(roles.keys() & {"time", "frame"})


def with_row_numbers(header: Header) -> Header:
    """Name the unnamed first column in which pandas and R number their rows."""
    for k, (name, cell) in enumerate(zip(header.names, header.below, strict=False)):
        if cell and name in ("", "unnamed: 0", "index"):
            return header._replace(names=[*header.names[:k], ROW_NUMBER, *header.names[k + 1 :]])
        if name:
            break
    return header


def read_frames(rows: list[Row], roles: Mapping[str, str], header: Header) -> Labels:
    """Join each behavior's consecutive frames into bouts. Frames with none stay unscored."""
    clock = roles.get("time") or roles.get("frame") or ROW_NUMBER
    flags, moments, scored = _flag_columns(header), list[float](), list[tuple[str, float]]()

    def read(row: Row) -> None:
        moment: float = len(moments)
        if clock in header.names:
            moment = row.seconds(clock) if "time" in roles else row.count(clock)
        moments.append(moment)
        if "behavior" not in roles:
            names = _flagged(row, flags)
        else:
            names = [] if (name := row[roles["behavior"]]).lower() in _UNSCORED else [name]
        scored.extend((behavior_name(row.where, name), moment) for name in names)

    for_each(rows, read)
    if "behavior" not in roles and len(set(moments)) < len(moments):
        raise InputError(
            f"{rows[0].where}: `{clock}` repeats further down. Give each frame one row, or tell "
            "videos apart in a column `video`."
        )
    stops = _stops(sorted(set(moments)), "time" in roles, f"{rows[0].where}: `{clock}`")
    first = int(clock == ROW_NUMBER and min(moments) == 1)  # R counts from 1.
    bouts: list[Bout] = []
    for name, moment in sorted(set(scored)):
        continued = bouts and (bouts[-1].behavior, bouts[-1].stop) == (name, moment)
        bouts.append(Bout(bouts.pop().start if continued else moment, stops[moment], name))
    bouts = [checked_bout(rows[0].where, b.start - first, b.stop - first, b[2]) for b in bouts]
    return Labels(bouts, in_frames="time" not in roles)


def _flag_columns(header: Header) -> dict[str, str]:
    """Return the title of each column that says nothing of when, whose or how sure a row is."""
    roles = roles_of(header.names)
    other = {"", "unnamed: 0", "index", ROW_NUMBER, roles.get("time"), roles.get("frame")}
    other |= {*_REMARKS, *origins_of(header.names).values()}
    return {
        n: title for n, title in zip(header.names, header.titles, strict=True) if n not in other
    }


def _flag_text(cell: str) -> str:
    return cell.lower() if cell in _FLAGS else re.sub(r"^\+|[.,]0*$", "", cell.lower())


def _flagged(row: Row, flags: Mapping[str, str]) -> list[str]:
    texts = {column: _flag_text(row[column]) for column in flags}
    if bad := [column for column, text in texts.items() if text not in _FLAGS]:
        raise InputError(
            f"{row.where}: `{flags[bad[0]]}` is {row[bad[0]]!r}. Write 1 or 0, or -1 if the frame "
            "was not scored, or remove the column."
        )
    # Background means none of the behaviors, which is unknown while one is unscored.
    unsure = "-1" in texts.values()
    return [flags[c] for c, t in texts.items() if _FLAGS[t] and not (unsure and c == "background")]


def _stops(moments: list[float], in_seconds: bool, column: str) -> dict[float, float]:
    """Return when each row's frame ends. Rows that lie far apart are a list of something else."""
    gaps = [later - moment for moment, later in pairwise(moments)]
    period = median(gaps or [0]) if in_seconds else 1
    even = sum(0.5 * period <= gap <= 1.5 * period for gap in gaps)
    if not 0 < period <= 1 or even < (0.8 if in_seconds else 0.5) * len(gaps):
        raise InputError(
            f"{column} does not go on frame by frame. Give a row for every frame, or a table of "
            "bouts with the header `start,stop,behavior`."
        )
    return {
        moment: later if later - moment <= 1.5 * period else moment + period
        for moment, later in pairwise([*moments, float("inf")])
    }
