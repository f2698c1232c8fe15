"""Dates and times of day in file names, in whatever order they are written."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

DAY_S = 86_400
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    word: number for number, name in enumerate(_MONTHS.split(), 1) for word in (name, name[:3])
}
_MONTH = re.compile(rf"(?<![a-z])(?:{'|'.join(_MONTH_NUMBERS)})(?=[^a-z]|$)", re.IGNORECASE)
# A letter may follow a number as its unit. Any other makes a label of it, as in day3 or 1of3.
_GAP = "(?:[yYmM]?[^0-9A-Za-z]{1,4}|[yYmM])"
_MARK = "[^0-9A-Za-z/]"
_AFTER_HOUR = f"[hH]?{_MARK}{{1,2}}|[hH]|_M(?=[0-9]+_S)"
_AFTER_MINUTE = f"[mM]?{_MARK}{{1,2}}|[mM]|_S"
_FULL_DATE = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}([-_.])[0-9]{2}\1[0-9]{2}")
_PLAIN_CLOCK = re.compile(r"[0-9]{2}([^0-9/])[0-9]{2}\1[0-9]{2}")
_LEAP_YEAR = 2024  # Stands in where the names give no year.


class Reading(NamedTuple):
    """One way to read a time out of each of some names."""

    seconds: np.ndarray
    resolution_s: float
    rests: list[str]
    """The names without that time."""
    sure: bool
    """Whether the digits can hardly be anything but a time."""

    @property
    def has_clock(self) -> bool:
        """Whether the names give more than a day."""
        return self.resolution_s < DAY_S


def with_month_numbers(name: str) -> str:
    """Write months that a name spells out in English as numbers."""
    return _MONTH.sub(lambda month: f"-{_MONTH_NUMBERS[month[0].lower()]:02}-", name)


def readings(names: Sequence[str]) -> list[Reading]:
    """Return the readings that hold for all the names, of the fullest form that has any.

    The one whose times lie closest together comes first. So 31-01 is followed by 01-02.
    """
    for forms, has_year in _forms():
        # The end of a date that all share is no hour.
        date = not has_year and _FULL_DATE.search(names[0])
        if date and all(date[0] in name for name in names):
            names = [name.replace(date[0], "#") for name in names]
        found = [r for form in forms for r in _read(form, names, has_year)]
        if found:
            return sorted(found, key=lambda reading: (not reading.sure, np.ptp(reading.seconds)))
    return []


@cache
def _forms() -> list[tuple[list[re.Pattern[str]], bool]]:
    """Return groups of forms, the fullest first, and whether their years have four digits."""

    def dates(*orders: str) -> Iterator[str]:
        for order, gap in product(orders, (_GAP, "")):
            fields = {"Y": "(?:19|20)[0-9]{2}", "y": "[0-9]{2}"}
            short = "[0-9]{1,2}" if gap else "[0-9]{2}"
            date = gap.join(f"(?P<{key}>{fields.get(key, short)})" for key in order)
            yield date + "(?![0-9])" * bool(gap)

    half = "(?:[ _-]?(?P<half>[AaPp])[Mm](?![A-Za-z]))?"
    clocks = [
        f"(?P<H>[0-9]{{1,2}})(?P<apart>{_AFTER_HOUR})(?P<M>[0-9]{{1,2}})"
        f"(?:(?:{_AFTER_MINUTE})(?P<S>[0-9]{{1,2}})(?![0-9])(?:[.,](?P<f>[0-9]{{3,9}}))?)?{half}",
        f"(?P<H>[0-9]{{2}})(?P<M>[0-9]{{2}})(?:(?P<S>[0-9]{{2}})(?:[.,]?(?P<f>[0-9]{{3,9}}))?)?{half}",
    ]

    def timed(*orders: str) -> list[str]:
        return [f"{date}[^0-9]{{0,5}}{clock}" for date, clock in product(dates(*orders), clocks)]

    full = ("Ymd", "dmY", "mdY")
    time_first = [f"{clock}[^0-9]{{1,5}}{date}" for date, clock in product(dates(*full), clocks)]
    return [
        ([re.compile(f"{form}(?![0-9])") for form in forms], has_year)
        for forms, has_year in (
            (timed(*full) + time_first, True),
            (dates(*full), True),
            (timed("ymd", "dmy", "mdy"), False),
            (timed("md", "dm") + clocks, False),
        )
    ]


def _read(form: re.Pattern[str], names: Sequence[str], has_year: bool) -> Iterator[Reading]:
    """Try a form at each number of the first name, and at the same number of the others."""
    for place, number in enumerate(re.finditer("[0-9]+", names[0])):
        if not (first := form.match(names[0], number.start())):
            continue
        seconds, rests, matches = [], [], []
        for name in names:
            start = [found.start() for found in re.finditer("[0-9]+", name)][place]
            match = form.match(name, start)
            # Without a year, a number that changes before the time may be the true date.
            if not match or not (has_year or name[:start] == names[0][: number.start()]):
                break
            try:
                seconds.append(_seconds(match.groupdict()))
            except ValueError:
                break
            rests.append(name[:start] + name[match.end() :])
            matches.append(match)
        else:
            fields, times = first.groupdict(), np.array(seconds)
            if not np.ptp(times):
                continue
            # A date that does not change may be a folder's, which is that of the first piece.
            if not np.ptp(times // DAY_S) and (fields.get("S") or fields.get("apart")):
                times = _past_midnight(times)
            resolution = 1 if fields.get("S") else 60 if "H" in fields else DAY_S
            sure = has_year or bool(_PLAIN_CLOCK.match(names[0], first.start("H")))
            yield Reading(times, resolution, rests, sure and not _may_count(matches))


def _may_count(matches: list[re.Match[str]]) -> bool:
    """Tell what only looks like a time: ``1_30fps``, ``1_3`` or, with its 1, ``cage2001_3_1``."""
    first, fields = matches[0], matches[0].groupdict()
    if "H" not in fields:
        labeled = first.string[: first.start()][-1:].isalpha()
        return labeled and any(match["d"] == "1" for match in matches)
    if fields["S"] or fields["half"] or not fields.get("apart"):
        return False
    unit = re.match("(?!m(?:in)?(?![a-z]))[a-z]", first.string[first.end("M") :], re.IGNORECASE)
    return bool(unit) or all(len(match["M"]) == 1 for match in matches)


def _seconds(fields: dict[str, str | None]) -> float:
    def number(key: str, default: int = 0) -> int:
        return int(fields.get(key) or default)

    year = 2000 + number("y") if "y" in fields else number("Y", _LEAP_YEAR)
    hour = number("H")
    if half := fields.get("half"):
        hour = hour % 12 + 12 * (half in "Pp")
    moment = datetime(year, number("m", 1), number("d", 1), hour, number("M"), number("S"))
    return (moment - datetime(_LEAP_YEAR, 1, 1)).total_seconds() + float(
        f"0.{fields.get('f') or 0}"
    )


def _past_midnight(times: np.ndarray) -> np.ndarray:
    """Put the small hours after the evening, if the day's one long pause lies between them."""
    ordered = np.unique(times)
    pauses = np.diff(ordered, append=ordered[0] + DAY_S)
    if pauses.max() <= 2 * np.sort(pauses)[-2]:
        return times
    return times + DAY_S * (times <= ordered[pauses.argmax()])
