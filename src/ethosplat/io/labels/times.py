"""A label table's times as seconds, whatever their unit and whatever a spreadsheet made of them."""

import re
from collections.abc import Mapping
from itertools import pairwise
from statistics import median

from ethosplat.errors import InputError
from ethosplat.io.table import Row

_SECONDS_IN = {"": 1, "s": 1, "ms": 0.001, "min": 60, "h": 3600}
_TWO_PARTS = re.compile(r"([0-9]{1,4}):([0-5][0-9])")
# How a workbook's cell is spelled if it shows 0:05 and holds five minutes.
_TYPED = re.compile(r"([0-9]{1,4})h([0-5][0-9])")
_WHOLE_MINUTES = re.compile(r"([0-9]{1,4}):([0-5][0-9]):00(?:[.,]0*)?")
_SUSPECT_COUNT = 3  # So many true times are all whole minutes by chance once in 216,000 tables.
_LONGEST_DAYS = 2.5  # What a spreadsheet makes of a typed 60:00.
_SHORTEST_GAP_S = 0.03  # Between a scorer's marks: under a frame at 30 fps.
_SHORTEST_FRAME_S = 0.0001  # At 10,000 fps.


class Clock:
    """Reads the times of one subject's rows.

    Attributes
    ----------
    roles
        The column that plays each role.
    """

    def __init__(self, rows: list[Row], roles: Mapping[str, str], units: Mapping[str, str]) -> None:
        """Refuse rows whose times can mean two things. ``units`` are those that columns state."""
        self.roles, self._units = roles, units
        used = (
            ("start", "stop" if "stop" in roles else "duration") if "start" in roles else ("time",)
        )
        columns = [roles[role] for role in used if role in roles]
        cells = [(row, column) for row in rows for column in columns if row[column]]
        texts = {row[column] for row, column in cells}
        long = [_WHOLE_MINUTES.fullmatch(text) for text in texts if text.count(":") == 2]
        self._whole_minutes = all(long)
        # Excel shows a typed 23:59 as it is, and a typed 24:00 as 24:00:00.
        self._past_a_day = all(match and int(match[1]) >= 24 for match in long) and any(
            text.count(":") == 1 for text in texts
        )
        if unstated := [(row, column) for row, column in cells if not units.get(column)]:
            if other := next((c for c in columns if units.get(c, "") not in ("", "s")), None):
                row, column = unstated[0]
                raise InputError(
                    f"{row.where}: `{other}` is in {units[other]}, but `{column}` gives no unit. "
                    f"Name it `{column} ({units[other]})` or, for seconds, `{column} (s)`."
                )
            self._refuse_minutes_for_seconds(unstated, len(long))
            marks = roles.keys() & {"start", "status"}
            _refuse_days(unstated, _SHORTEST_GAP_S if marks else _SHORTEST_FRAME_S)

    def seconds(self, row: Row, role: str) -> float:
        """Read a moment or a duration."""
        column = self.roles[role]
        text, unit = row[column], self._units.get(column, "")
        if match := _TYPED.fullmatch(text) or _TWO_PARTS.fullmatch(text):
            if "h" in text and not unit.startswith(("h", "mm")):
                raise _two_meanings(row, column, match)
            in_hours = unit in ("h", "hh:mm") or ("h" in text and unit == "hh:mm:ss")
            return (60.0 * int(match[1]) + int(match[2])) * (60 if in_hours else 1)
        stretched = self._whole_minutes if unit == "mm:ss" else self._past_a_day and "h" not in unit
        if stretched and (match := _WHOLE_MINUTES.fullmatch(text)):
            return 60.0 * int(match[1]) + int(match[2])
        value = row.seconds(column)
        if ":" in text or not value:
            return value
        if unit not in _SECONDS_IN:
            raise InputError(f"{row.where}: `{column}` is {text!r}. Write it as {unit}.")
        return round(value * _SECONDS_IN[unit], 9) if unit not in ("", "s") else value

    def moment(self, row: Row, role: str) -> float:
        """Read a moment of the video."""
        return round(self.seconds(row, role) - self.offset(row), 6)

    def offset(self, row: Row) -> float:
        """Return the time that the file gives to the video's first frame."""
        column = self.roles.get("time_offset", "")
        return 0 if row[column].upper() in ("", "NA") else row.seconds(column)

    def _refuse_minutes_for_seconds(self, cells: list[tuple[Row, str]], count: int) -> None:
        suspect = self._whole_minutes and count >= _SUSPECT_COUNT and not self._past_a_day
        for row, column in cells:
            text = row[column]
            match = _TYPED.fullmatch(text) or (suspect and _WHOLE_MINUTES.fullmatch(text))
            if match and int(match[1] + match[2]):
                raise _two_meanings(row, column, match)


def _two_meanings(row: Row, column: str, match: re.Match[str]) -> InputError:
    first, second = int(match[1]), int(match[2])
    return InputError(
        f"{row.where}: `{column}` holds {first} h {second} min, which is also what a spreadsheet "
        f"makes of {first}:{second:02} typed for {first} min {second} s. End the name of each "
        "column of times with its unit: `(mm:ss)` if they are minutes and seconds, or `(hh:mm)` "
        "if they are hours and minutes."
    )


def _refuse_days(cells: list[tuple[Row, str]], shortest_s: float) -> None:
    """Refuse the fractions of a day that a spreadsheet's times are once they lose their format."""
    times = set()
    for row, column in cells:
        try:
            time = row.number(column)
        except InputError:  # It is a time with colons, or is reported with its row.
            return
        if not 0 <= time <= _LONGEST_DAYS:
            return
        times.add(time)
    gaps = [later - time for time, later in pairwise(sorted(times))]
    if gaps and median(gaps) < shortest_s and any(time != round(time, 3) for time in times):
        row, column = cells[0]
        raise InputError(
            f"{row.where}: no time from here on is over {max(times):g}, so they seem to be "
            "fractions of a day, as a spreadsheet stores times. Format them as times again, and "
            f"check them against the video. If they are seconds, name the column `{column} (s)`, "
            "and the others alike."
        )
