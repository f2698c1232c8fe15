"""Pieces of the check's messages."""

from collections.abc import Iterable
from difflib import get_close_matches

NAME_RULE = "Use up to 100 letters, digits, `_`, `.` and `-`, beginning with a letter or digit."


def listed(names: Iterable[object]) -> str:
    """Join names with commas."""
    return ", ".join(map(str, names))


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the closest choice, or all of them if none is close."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_lowercase, n=1):
        return f"Did you mean `{by_lowercase[close[0]]}`?"
    return f"Choose from: {listed(by_lowercase.values())}."
