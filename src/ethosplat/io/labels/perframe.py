"""Tables with a row for each frame: a behavior's name, or a 0 or 1 for each, as in DeepEthogram."""

from itertools import pairwise
from statistics import median

from ethosplat.errors import InputError
from ethosplat.io.labels.bouts import Bout, Labels, behavior_name, checked_bout, for_each
from ethosplat.io.labels.columns import roles_of
from ethosplat.io.labels.naming import (
    EDGE,
    FLAGS,
    NUMBER,
    ROW_NUMBER,
    Column,
    flag_text,
    other_columns,
)
from ethosplat.io.labels.times import Clock
from ethosplat.io.table import Header, Row

_JITTER = 0.5  # of a period, by which a row may be off and still be the next frame
_EVEN_TIMES = 0.8  # of the rows, which must follow so in a table of times
_EVEN_FRAMES = 0.5  # and in one of frame numbers
_LONGEST_PERIOD_S = 1  # Rows that lie farther apart are a list of something else.


def lists_frames(header: Header) -> bool:
    """Tell whether a header may be that of a table of frames."""
    roles = roles_of(header.names)
    others = other_columns(header, roles)
    cells = [cell for name, cell in zip(header.names, header.below, strict=False) if name in others]
    clocked = bool(roles.keys() & {"time", "frame"})
    has_edge = any(map(EDGE.match, header.names))
    if "behavior" in roles and not has_edge:
        alone = list(others) == [roles["behavior"]] and any(header.below)
        if clocked or (alone and sum(map(bool, header.below)) <= len(header.names)):
            return True
    if any(NUMBER.fullmatch(name) or name in FLAGS for name in set(header.names) - {"", "x"}):
        return False
    if has_edge and {"behavior", "start", "start_frame"} & roles.keys():
        return False
    if any(cell and flag_text(cell) in FLAGS for cell in cells):
        numbers = all(NUMBER.fullmatch(cell) or cell.lower() in FLAGS for cell in cells)
        return clocked or numbers or "background" in others
    return clocked and bool(others) and not has_edge


def with_row_numbers(header: Header) -> Header:
    """Name the unnamed first column in which pandas and R number their rows."""
    for k, (name, cell) in enumerate(zip(header.names, header.below, strict=False)):
        if cell and name in ("", "unnamed: 0", "index"):
            return header._replace(names=[*header.names[:k], ROW_NUMBER, *header.names[k + 1 :]])
        if name:
            break
    return header


def read_frames(rows: list[Row], clock: Clock, column: Column) -> Labels:
    """Join each behavior's consecutive frames into bouts. Frames with none stay unscored."""
    in_seconds = "time" in clock.roles
    counter = clock.roles.get("time") or clock.roles.get("frame") or ROW_NUMBER
    moments, scored = list[float](), set[tuple[str, float]]()

    def read(row: Row) -> None:
        moment: float = len(moments)
        if in_seconds:
            moment = clock.seconds(row, "time") - clock.offset(row)
        elif counter != ROW_NUMBER or counter in rows[0].cells:
            moment = row.count(counter)
        moments.append(moment)
        if (name := column.behavior(row)) is not None:
            scored.add((behavior_name(row.where, name), moment))

    for_each(rows, read)
    distinct = sorted(set(moments))
    if column.is_flag and len(distinct) < len(moments):
        raise InputError(
            f"{rows[0].where}: `{counter}` repeats further down. Give each frame one row, or tell "
            "videos apart in a column `video`."
        )
    names = {name for name, _ in scored}
    if len(names) > 1 and len(scored) == len(names) * len(distinct):
        raise InputError(
            f"{rows[0].where}: `{column.title}` lists every behavior for every frame. Keep only "
            "the rows of those that occur, or give each behavior a column of 1 and 0."
        )
    stops = _stops(distinct, in_seconds, column.holds, f"{rows[0].where}: `{counter}`")
    # R and MATLAB count from 1. A table that leaves frames out may have left out frame 0.
    whole = counter == ROW_NUMBER or distinct[-1] == len(distinct)
    first = int(not in_seconds and distinct[0] == 1 and whole)
    bouts: list[Bout] = []
    for name, moment in sorted(scored):
        continued = bouts and (bouts[-1].behavior, bouts[-1].stop) == (name, moment)
        bouts.append(Bout(bouts.pop().start if continued else moment, stops[moment], name))
    bouts = [checked_bout(rows[0].where, b.start - first, b.stop - first, b[2]) for b in bouts]
    return Labels(bouts, in_frames=not in_seconds)


def _stops(moments: list[float], in_seconds: bool, holds: bool, where: str) -> dict[float, float]:
    """Return when each row's frame ends. In a log of states, a row ``holds`` until the next."""
    gaps = [later - moment for moment, later in pairwise(moments)]
    period = median(gaps or [0]) if in_seconds else 1
    even = sum((1 - _JITTER) * period <= gap <= (1 + _JITTER) * period for gap in gaps)
    uneven = even < (_EVEN_TIMES if in_seconds else _EVEN_FRAMES) * len(gaps)
    held = uneven and in_seconds and holds
    if not 0 < period <= _LONGEST_PERIOD_S or (uneven and not held):
        units = " If it is not in seconds, add its unit, as in `time (ms)`." * in_seconds
        raise InputError(
            f"{where} does not go on frame by frame, so it is unclear how long each row's "
            "behavior lasts. Give a row for every frame, or a table of bouts with the header "
            f"`start,stop,behavior` in seconds.{units}"
        )
    return {
        moment: later if held or later - moment <= (1 + _JITTER) * period else moment + period
        for moment, later in pairwise(moments)
    } | {moments[-1]: moments[-1] + period}
