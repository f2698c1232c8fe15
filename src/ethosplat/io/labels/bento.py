"""Bento's ``.annot`` files.

Bento counts frames from 1, and a bout holds its last frame. It writes those numbers as they are,
or divided by the frame rate. As in Bento, a decimal mark in any bout shows the second.
"""

import re
from functools import partial

from ethosplat.errors import InputError
from ethosplat.io.labels.bouts import Labels, Part, checked_bout, for_each

_NUMBER = r"([0-9]{1,9}(?:[.,][0-9]*)?(?:e[-+]?[0-9]{1,2})?)"
_BOUT = re.compile(rf"{_NUMBER}[\s;]+{_NUMBER}(?:[\s;]+{_NUMBER})?", re.IGNORECASE)
_RATE = re.compile(rf"(?im)^\s*annotation\sframerate:\s*{_NUMBER}")
_Line = tuple[str, str, str]  # Its place, its behavior and its text.


def is_bento(text: str) -> bool:
    """Tell whether a file's text is Bento's."""
    return "bento annotation file" in " ".join(text[:1000].lower().split())


def bento_parts(place: str, text: str) -> list[Part]:
    """Return a part for each channel that has a bout."""
    channels: dict[str, list[_Line]] = {}
    channel, behavior = "", ""
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if line.endswith("-" * 10):
            channel, behavior = line.rstrip("- "), ""
        elif line.startswith(">"):
            behavior = line[1:].strip()
        elif channel and line and not line.lower().startswith("start"):
            channels.setdefault(channel, []).append((f"{place}, line {number}", behavior, line))
    rate = _RATE.search(text)
    fps = (rate and float(rate[1].replace(",", "."))) or None
    in_seconds = any(re.search("[.,]", line) for own in channels.values() for *_, line in own)
    if in_seconds and not fps:
        raise InputError(f"{place} has times, but no `Annotation framerate:`. Add that line.")
    return [
        Part({"channel": name}, partial(_read, lines, fps, in_seconds))
        for name, lines in channels.items()
    ]


def _read(lines: list[_Line], fps: float | None, in_seconds: bool) -> Labels:
    bouts, rate = [], fps or 1

    def read(line: _Line) -> None:
        where, behavior, text = line
        if not (match := _BOUT.fullmatch(text)):
            raise InputError(f"{where}: {text!r:.60} is no start, stop and duration. Correct it.")
        first, last = (float(match[k].replace(",", ".")) for k in (1, 2))
        checked_bout(where, first, last, behavior)
        first, last = (round(edge * (rate if in_seconds else 1)) for edge in (first, last))
        bouts.append(checked_bout(where, max(first - 1, 0) / rate, last / rate, behavior))

    for_each(lines, read)
    return Labels(bouts, fps is None, fps)
