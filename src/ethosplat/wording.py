"""Pieces of the check's messages, and the rule for names."""

import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

NAME_RULE = (
    "Use letters, digits, `_`, `.` and `-`, beginning with a letter or digit: up to 100, or 50 in "
    "a script other than Latin."
)
_MAX_LETTERS = 100
_MAX_BYTES = 200  # of UTF-8. A file's name has 255, and results add to a name.
_MOST_OF_A_UNIT = 90  # seconds or minutes, from which a duration is given in the next unit
_LEAST_S = 5  # to which seconds are rounded


def is_name(text: str) -> bool:
    """Tell whether a text can name a recording, a rig or a model, and so a file."""
    return (
        text[:1].isalnum()
        and all(c in "_.-" or unicodedata.category(c)[0] in "LMN" for c in text)
        and len(text) <= _MAX_LETTERS
        and len(text.encode()) <= _MAX_BYTES
    )


def listed(names: Iterable[object]) -> str:
    """Join names with commas."""
    return ", ".join(map(str, names))


def size_text(size: Sequence[int]) -> str:
    """Write an image's width and height."""
    return f"{size[0]}x{size[1]}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the closest choice, or all of them if none is close."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_lowercase, n=1):
        return f"Did you mean `{by_lowercase[close[0]]}`?"
    return f"Choose from: {listed(by_lowercase.values())}."


def duration(seconds: float) -> str:
    """Write an estimated time no more exactly than it is known."""
    if seconds >= 60 * _MOST_OF_A_UNIT:
        return f"{seconds / 3600:.1f} h"
    if seconds >= _MOST_OF_A_UNIT:
        return f"{seconds / 60:.0f} min"
    return f"{_LEAST_S * max(1, round(seconds / _LEAST_S))} s"


def distinct(names: Iterable[str], taken: Iterable[str], prefix: str) -> list[str]:
    """Put ``prefix`` before each name that is taken or repeated, until it is like no other."""
    names, used, result = list(names), set(taken), []
    for name in names:
        new = name
        while new in used or (new != name and new in names):
            new = prefix + new
        used.add(new)
        result.append(new)
    return result
