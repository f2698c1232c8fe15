"""The measures that a user names as primary."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from ethosplat.errors import InputError
from ethosplat.measurements.names import possible_measures
from ethosplat.measurements.source import Key
from ethosplat.project.plan import Plan
from ethosplat.wording import listed

WHOLE_POSTURE: Key = ("whole posture", "whole posture")
"""Stands for the one test of whole posture, which may be primary like any measure."""

_OFFERED = 3  # names, in place of one that is unknown


def primary_of(plan: Plan, measured: Sequence[Key] = ()) -> list[Key]:
    """Return the config's primary measures, from those ``measured`` and those possible."""
    if not (names := plan.config.comparisons.primary):
        return []
    spellings = dict[str, Key]()
    for key in (*possible_measures(plan), WHOLE_POSTURE):
        spellings.setdefault(qualified(key).casefold(), key)
    for key in measured:
        spellings.pop(qualified(key).casefold(), None)
    where = f"{plan.project.config}: `comparisons.primary` names"
    return find_primary(names, [*measured, *spellings.values()], where)


def find_primary(names: Sequence[str], measures: Iterable[Key], where: str) -> list[Key]:
    """Return the measure of each name, in which case, punctuation and units do not matter.

    A name may begin or end with the family, and must if it fits several measures. ``where`` begins
    the message of an `InputError`, which has a line for each name that fits none or several.
    """
    if not names:
        return []
    spellings, found, problems = {key: _spellings(key) for key in measures}, [], []
    for name in names:
        words = _words(name)
        fitting = [key for key in spellings if qualified(key) == name]
        fitting = fitting or [key for key, own in spellings.items() if words in own]
        if len(fitting) == 1:
            found += fitting
        elif fitting:
            choices = listed(f"`{qualified(key)}`" for key in fitting)
            problems.append(f"{where} `{name}`, which fits several measures. Choose: {choices}.")
        else:
            nearest = sorted(spellings, key=lambda key: -_likeness(words, spellings[key]))
            choices = listed(f"`{qualified(key)}`" for key in nearest[:_OFFERED])
            problems.append(f"{where} `{name}`, which is no measure. The nearest are {choices}.")
    if problems:
        raise InputError("\n".join(problems))
    return list(dict.fromkeys(found))


def qualified(key: Key) -> str:
    """Return the name that fits one measure alone."""
    return ": ".join(dict.fromkeys(part for part in key if part))


def _spellings(key: Key) -> set[str]:
    families, names = ({_words(text), _words(re.sub(r"\([^()]*\)$", "", text))} for text in key)
    joined = {f"{a} {b}".strip() for f in families for n in names for a, b in ((f, n), (n, f))}
    return (names | joined) - {""}


def _words(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).casefold().replace("->", "→")
    return " ".join(re.findall(r"[^\W_]+|[→%]", plain))


def _likeness(words: str, spellings: set[str]) -> float:
    return max((SequenceMatcher(None, words[:200], own).ratio() for own in spellings), default=0)
