"""What BORIS 7 and EthoVision say above their tables."""

import re

from ethosplat.errors import InputError
from ethosplat.io.table import Header, split

_BORIS = {"observation id": "observation id", "time offset (s)": "time offset"}
_MOMENT = re.compile(r"(\S+) +([0-9]{1,2}):([0-9]{2}):([0-9]{2}(?:[.,][0-9]+)?) *([ap]m)?")


def stated_above(place: str, lines: list[str], header: Header) -> dict[str, str]:
    """Return the observation and its time offset, as the cells that BORIS 8 puts in every row."""
    above = ([c for c in split(line, header.separator) if c] for line in lines[: header.line - 1])
    said = {cells[0].lower(): cells[1] for cells in above if len(cells) > 1}
    stated = {column: said[key] for key, column in _BORIS.items() if key in said}
    # EthoVision counts from the trial's start, which may lie anywhere in the video.
    if "trial time" in header.names and said.keys() >= {"start time", "video start time"}:
        trial, video = said["start time"], said["video start time"]
        if trial != video:
            stated["time offset"] = f"{_seconds_between(place, trial, video):.6f}"
    return stated


def _seconds_between(place: str, trial: str, video: str) -> float:
    first, second = (_MOMENT.fullmatch(text.lower()) for text in (trial, video))
    if not (first and second and first[1] == second[1]):
        raise InputError(
            f"{place}: `Start time` is {trial!r} and `Video start time` is {video!r}, which are "
            "not times of one day. Change both to times of one day that lie as far apart as the "
            "video's first frame and the trial's start."
        )
    return _since_midnight(second) - _since_midnight(first)


def _since_midnight(moment: re.Match[str]) -> float:
    hours = int(moment[2]) % 12 + 12 * (moment[5] == "pm") if moment[5] else int(moment[2])
    return 3600 * hours + 60 * int(moment[3]) + float(moment[4].replace(",", "."))
