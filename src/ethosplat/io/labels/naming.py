"""Which columns of a label table name behaviors. Their cells tell more than their names do."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from ethosplat.errors import InputError
from ethosplat.io.labels.columns import (
    is_from_elan,
    is_vague,
    may_be_a_flag,
    names_classes,
    origins_of,
    split_unit,
)
from ethosplat.io.table import Header, Row

ROW_NUMBER = "row number"
NUMBER = re.compile(r"[-+]?[0-9][0-9.,e+-]*", re.IGNORECASE)
# A table of bouts whose header is not understood must never pass as one of frames.
EDGE = re.compile(r"(start|stop|end|onset|offset|begin|from|to|duration)(?![a-z])")
STATUSES = {
    **dict.fromkeys(("start", "state start", "begin", "onset"), "START"),
    **dict.fromkeys(("stop", "state stop", "end", "offset"), "STOP"),
    **dict.fromkeys(("point", "state point", "point event"), "POINT"),
}
_UNSCORED = ("", "-", "-1", "-1.0", "na", "n/a", "#n/a", "nan")
FLAGS: dict[str, bool | None] = {
    **dict.fromkeys(_UNSCORED),
    **dict.fromkeys(("1", "true", "yes", "x"), True),
    **dict.fromkeys(("0", "false", "no"), False),
}
_SHARE = re.compile(r"0?[.,][0-9]+|[0-9][.,0-9]*[eE]-[0-9]+")
_FLAG_KINDS = ("flags", "blank")
_REMARKS = ("comment", "comments", "note", "notes", "remark", "remarks", "confidence")
_MOST_CODES = 30  # A column with more different numbers or words than this holds no ethogram.


class Column(NamedTuple):
    """A column that says which behavior a row has."""

    title: str
    behavior: Callable[[Row], str | None]
    """Return a row's behavior as written, or None if it has none."""
    is_flag: bool = False
    implied: bool = False
    """Whether it is read without being chosen."""
    spare: bool = False
    """Whether it is read only if it is chosen."""
    holds: bool = False
    """Whether its table is a log of states, in which a 1 lasts until the next row."""


def status_column(rows: list[Row], header: Header, roles: Mapping[str, str]) -> str | None:
    """Return the column that says whether a row starts or stops its behavior, if there is one."""
    for name in [roles.get("status", ""), *filter(is_vague, header.names)]:
        words = [row[name].lower() for row in rows if row[name]]
        others = [other for other in header.names if other != name and is_vague(other)]
        is_status = 2 * sum(word in STATUSES for word in words) > len(words)
        if is_status and (others or roles["behavior"] != name):
            return name
    return roles.get("status") if "time" in roles else None


def columns_of_bouts(rows: list[Row], header: Header, roles: Mapping[str, str]) -> list[Column]:
    """Return the columns that name behaviors, in a table of bouts or of starts and stops."""
    taken = {name for role, name in roles.items() if role != "behavior"}
    titles = {n: title for n, title in other_columns(header, roles).items() if n not in taken}
    named, kinds = roles.get("behavior", ""), {name: _kind(rows, name) for name in titles}
    if _holds_only_flags(rows, kinds, named):
        return _among_flags(rows, titles, kinds, named)
    if named and not is_vague(named):
        return [_by_name(titles, named, required=True)]
    if is_from_elan(roles):
        return [_column(titles, n, kind) for n, kind in kinds.items() if not split_unit(n)[1]]
    vague = [name for name in titles if is_vague(name) and kinds[name] != "statuses"]
    words = [name for name in titles if kinds[name] == "words"]
    # Numbers in a column such as `event` may be codes of behaviors, or may only count the rows.
    chosen = [name for name in words if name in vague] or sorted(
        [*vague, *words], key=lambda name: kinds[name] == "measure"
    )
    return [_by_name(titles, name, required=len(chosen) == 1) for name in chosen]


def columns_of_frames(rows: list[Row], header: Header, roles: Mapping[str, str]) -> list[Column]:
    """Return the columns that name behaviors, in a table with a row for each frame."""
    titles, named = other_columns(header, roles), roles.get("behavior", "")
    kinds = {name: _kind(rows, name) for name in titles}
    measures = [name for name, kind in kinds.items() if kind == "measure" and name != named]
    _refuse_hidden_clock(rows, header, roles, measures)
    kinds = {name: kind for name, kind in kinds.items() if name not in measures}
    if not measures and (_holds_only_flags(rows, kinds, named) or kinds == {"event": "flags"}):
        columns = _among_flags(rows, titles, kinds, named)
    elif named and not _is_one_of_the_flags(rows, kinds, named):
        columns = _beside_names(rows, titles, kinds, named)
    else:
        # A tracker's table also has settings and results, which are the same in every row.
        same = [n for n, kind in kinds.items() if kind != "blank" and len(_values(rows, n)) == 1]
        if not measures or all(name in same or kind == "blank" for name, kind in kinds.items()):
            same = []
        columns = [_column(titles, name, kind) for name, kind in kinds.items() if name not in same]
        # A behavior's probabilities must not be passed over as if they were positions.
        columns += [_by_flag(titles, n, implied=False) for n in measures if _are_shares(rows, n)]
    holds = _logs_states(rows, [n for n, kind in kinds.items() if kind == "flags"], bool(measures))
    return [column._replace(holds=holds and column.is_flag) for column in columns]


def flag_text(cell: str) -> str:
    """Return a cell as `FLAGS` would have it."""
    return cell.lower() if cell in FLAGS else re.sub(r"^\+|[.,]0*$", "", cell.lower())


def other_columns(header: Header, roles: Mapping[str, str]) -> dict[str, str]:
    """Return the title of each column that says nothing of when, whose or how sure a row is."""
    known = {"", "unnamed: 0", "index", ROW_NUMBER, roles.get("time"), roles.get("frame")}
    known |= {*_REMARKS, *origins_of(header.names).values()}
    return {n: t for n, t in zip(header.names, header.titles, strict=True) if n not in known}


def _kind(rows: list[Row], name: str) -> str:
    """Tell what a column holds: flags, no 1 at all, statuses, words, codes or a measure."""
    counts = Counter(row[name] for row in rows)
    if all(flag_text(cell) in FLAGS for cell in counts):
        return "flags" if any(FLAGS[flag_text(cell)] for cell in counts) else "blank"
    filled = {cell: count for cell, count in counts.items() if cell.lower() not in _UNSCORED}
    if {cell.lower() for cell in filled} <= {"state", "point"}:
        return "statuses"
    if not all(re.fullmatch(r"[-+]?[.,]?[0-9][0-9.,:/eE+ -]*", cell) for cell in filled):
        flags = sum(count for cell, count in filled.items() if flag_text(cell) in FLAGS)
        return "codes" if 2 * flags >= sum(filled.values()) else "words"
    fractions = sum(count for cell, count in filled.items() if not flag_text(cell).isdecimal())
    is_measure = len(filled) > _MOST_CODES or 2 * fractions > sum(filled.values())
    return "measure" if is_measure or _rises(rows, name) else "codes"


def _holds_only_flags(rows: list[Row], kinds: Mapping[str, str], named: str) -> bool:
    """Tell a table of flags, whatever they are named, from a lone column of the classes 0 and 1."""
    if not set(kinds.values()) <= set(_FLAG_KINDS):
        return False
    return not named or _has_others(rows, kinds, named)


def _is_one_of_the_flags(rows: list[Row], kinds: Mapping[str, str], named: str) -> bool:
    """Tell whether the ``named`` column is one behavior's, as `event` is beside `groom`."""
    among_others = kinds[named] in _FLAG_KINDS and _has_others(rows, kinds, named)
    return among_others and not names_classes(named)


def _among_flags(
    rows: list[Row], titles: Mapping[str, str], kinds: Mapping[str, str], named: str
) -> list[Column]:
    """Return the columns of a table that holds nothing but 1 and 0."""
    if named and names_classes(named) and not _is_empty(rows, named):
        return _beside_names(rows, titles, kinds, named)
    return [_by_flag(titles, name, implied=True) for name in titles]


def _beside_names(
    rows: list[Row], titles: Mapping[str, str], kinds: Mapping[str, str], named: str
) -> list[Column]:
    """Return the column of names, and those that may hold other behaviors.

    These are spare where its title and its cells leave no doubt, and otherwise a choice.
    """
    empty = _is_empty(rows, named)
    doubtful = may_be_a_flag(named) if kinds[named] in _FLAG_KINDS else is_vague(named)
    return [
        _by_name(titles, named, required=False),
        *(
            _column(titles, name, kind)._replace(spare=kind == "blank" or not (doubtful or empty))
            for name, kind in kinds.items()
            if name != named and _says_more(rows, name, kind, named)
        ),
    ]


def _logs_states(rows: list[Row], flags: list[str], tracked: bool) -> bool:
    """Tell a log that has a row for each change, as ANY-maze's, from a list of brief events.

    It has rows that only end a behavior. Unless a position is ``tracked``, no row repeats the last.
    """
    changes = list(pairwise([FLAGS[flag_text(row[name])] for name in flags] for row in rows))
    ends = any(any(before) and not any(after) for before, after in changes)
    return ends and (tracked or all(before != after for before, after in changes))


def _are_shares(rows: list[Row], name: str) -> bool:
    cells = (cell for cell in _values(rows, name) if flag_text(cell) not in FLAGS)
    return all(map(_SHARE.fullmatch, cells)) and not _rises(rows, name)


def _is_empty(rows: list[Row], name: str) -> bool:
    return all(cell.lower() in _UNSCORED for cell in _values(rows, name))


def _has_others(rows: list[Row], kinds: Mapping[str, str], named: str) -> bool:
    return any(row[name] for name in kinds if name != named for row in rows)


def _says_more(rows: list[Row], name: str, kind: str, named: str) -> bool:
    """Tell whether a column may hold other behaviors than the ``named`` one."""
    if kind == "blank":
        return True
    if kind == "words":
        return 1 < len(_values(rows, name)) <= _MOST_CODES
    return len({(row[named], row[name]) for row in rows}) > len(_values(rows, named))


def _values(rows: list[Row], name: str) -> set[str]:
    return {row[name] for row in rows}


def _rises(rows: list[Row], name: str) -> bool:
    try:
        return len(rows) > 2 and all(a.seconds(name) < b.seconds(name) for a, b in pairwise(rows))
    except InputError:
        return False


def _refuse_hidden_clock(
    rows: list[Row], header: Header, roles: Mapping[str, str], measures: list[str]
) -> None:
    """Refuse to pass over numbers that may be the times of the rows."""
    clocked, counted = roles.keys() & {"time", "frame"}, ROW_NUMBER in header.names
    for name in measures:
        if EDGE.match(name) or not (clocked or (counted and not _rises(rows, name))):
            raise InputError(
                f"{rows[0].where}: `{name}` is {rows[0][name]!r}, which is no 1 or 0 and may be a "
                "time. Name columns of times `start`, `stop` or `time` with their unit, as in "
                "`time (ms)`. If each row is one of the video's frames, remove the column."
            )


def _column(titles: Mapping[str, str], name: str, kind: str) -> Column:
    if kind in ("words", "statuses"):
        return _by_name(titles, name, required=False)
    return _by_flag(titles, name, implied=kind == "blank")


def _by_name(titles: Mapping[str, str], name: str, required: bool) -> Column:
    """Take a column of names. Where they are ``required``, an empty cell is left to be refused."""

    def behavior(row: Row) -> str | None:
        return row[name] if required or row[name].lower() not in _UNSCORED else None

    return Column(titles[name], behavior)


def _by_flag(titles: Mapping[str, str], name: str, implied: bool) -> Column:
    return Column(titles[name], partial(_flagged, titles, name), True, implied)


def _flagged(titles: Mapping[str, str], name: str, row: Row) -> str | None:
    if (text := flag_text(row[name])) not in FLAGS:
        raise InputError(
            f"{row.where}: `{titles[name]}` is {row[name]!r}. Write 1 or 0, or -1 if the frame "
            "was not scored, or remove the column."
        )
    # Background means none of the behaviors, which is unknown while one is unscored.
    if FLAGS[text] and name == "background" and "-1" in (flag_text(row[n]) for n in titles):
        return None
    return titles[name] if FLAGS[text] else None
