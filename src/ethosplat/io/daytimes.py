"""The times of day at which frames were taken, where no colons mark them: ``100559.966``."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.video.dates import DAY_S

_CLOCK = r"(?P<H>[01][0-9]|2[0-3])(?P<gap>[-_.]?)(?P<M>[0-5][0-9])(?P=gap)(?P<S>[0-5][0-9])"
_ENDINGS = (
    "[-_](?P<count>[0-9]{1,9})",
    "(?:[.,](?P<decimals>[0-9]*))?",
    "(?P<decimals>[0-9]{3})",
    "(?P<decimals>[0-9]{6})",
)
_FORMS = [re.compile(f"{_CLOCK}{ending}[^0-9]*$") for ending in _ENDINGS]
_DATED = re.compile("(?:19|20)[0-9]{12}")
_LOST_ZEROS = "0" * 8  # As a number, a time has lost those that it began with.
_LONGEST_GAP = 10  # frames that may be missing where the minute turns
_PERIODS_S = (0.0001, 2)  # Numbers whose times would lie closer or farther apart are no frames'.


class Daytimes(NamedTuple):
    """What some texts say, if they are times of day."""

    seconds: np.ndarray
    """Since the first one's midnight."""
    within: np.ndarray | None
    """Each frame's number within its second, where that stands in place of a fraction."""
    certain: bool
    """Whether a date or the turn of a minute shows that they are no plain numbers."""


def daytimes(texts: Sequence[object] | np.ndarray) -> Daytimes | None:
    """Read the time with which each frame's text or number ends. None unless all have one."""
    for form in _FORMS:
        if (fields := _fields(form, texts)) is None:
            continue
        whole = np.array([3600 * int(m["H"]) + 60 * int(m["M"]) + int(m["S"]) for m in fields])
        whole += DAY_S * np.append(0, np.cumsum(np.diff(whole) < -DAY_S / 2))
        if "count" in form.groupindex:
            counts = np.array([int(match["count"]) for match in fields])
            if (digits := max(len(match["count"]) for match in fields)) < 3:
                return Daytimes(whole, counts, False)
            seconds = whole + counts / 10**digits
        else:
            seconds = whole + [float(f"0.{match['decimals'] or 0}") for match in fields]
        intervals = np.diff(seconds)
        if _PERIODS_S[0] <= (usual := np.median(intervals)) <= _PERIODS_S[1]:
            turns = (np.diff(whole // 60) == 1) & (intervals < _LONGEST_GAP * usual)
            return Daytimes(seconds, None, bool(turns.any() or _DATED.match(str(texts[0]))))
    return None


def _fields(
    form: re.Pattern[str], texts: Sequence[object] | np.ndarray
) -> list[re.Match[str]] | None:
    found = []
    for text in map(str, texts):
        is_number = text.replace(".", "", 1).isdecimal()
        if not (match := form.search(_LOST_ZEROS * is_number + text)):
            return None
        found.append(match)
    return found if len(found) > 1 else None
