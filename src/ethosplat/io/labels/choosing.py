"""Choosing among a file's videos, subjects and scorers, with a filter such as ``subject=m7``."""

import re
from pathlib import Path
from typing import NamedTuple

from ethosplat.errors import InputError
from ethosplat.io.labels.bouts import Part
from ethosplat.io.labels.columns import ORIGINS
from ethosplat.wording import listed

_KEYS = (*ORIGINS, "channel", "sheet", "column", "tier", "class")
_KEY = re.compile(rf"(?:^|[\s,;])({'|'.join(_KEYS)})\s*=", re.IGNORECASE)
_SHOWN = 12  # choices that a message lists


class Choice(NamedTuple):
    """What a filter makes of a file."""

    parts: list[Part]
    undecided: dict[str, list[str]]
    """The values of each key that has several, and that the filter does not name."""
    notes: list[str]


def choose(path: Path, parts: list[Part], text: str) -> Choice:
    """Return the parts that a filter lets through, and the choices that it leaves open.

    A key that is repeated takes each of its values, and the value ``*`` takes them all.
    """
    if _KEY.split(text)[0].strip():
        raise InputError(
            f"{path}: the filter {text!r} is not understood. Write it as in `subject=m7`. "
            f"The file has {describe(_values(parts)) or 'nothing to choose from'}."
        )
    wanted = asked_for(text)
    for key, values in wanted.items():
        found = _values(parts)
        known = {"*", *map(str.casefold, found[key])} if key in found else set()
        if unknown := [value for value in values if value.casefold() not in known]:
            choices = describe({key: found[key]} if key in found else found)
            raise InputError(
                f"{path} has no bout with `{key}={unknown[0]}`. Correct the filter. It leaves "
                f"{choices or 'nothing to choose from'}."
            )
        taken = {value.casefold() for value in values}
        parts = [part for part in parts if taken & {"*", part.origin.get(key, "").casefold()}]
    notes = []
    if "column" not in wanted:
        if unread := _values([p for p in parts if p.spare and not p.implied]).get("column"):
            notes.append(
                f"{path.name} also has the {describe({'column': unread})}, which is not read. If "
                "one holds behaviors, name all such columns in the filter, each after `column=`."
            )
        parts = [part for part in parts if not part.spare]
    return Choice(parts, {k: v for k, v in _open_choices(parts).items() if k not in wanted}, notes)


def asked_for(text: str) -> dict[str, list[str]]:
    """Return the values that a filter gives for each key."""
    words, wanted = _KEY.split(text)[1:], dict[str, list[str]]()
    for key, value in zip(words[::2], words[1::2], strict=True):
        wanted.setdefault(key.lower(), []).append(value.strip(" ,;\"'"))
    return wanted


def describe(choices: dict[str, list[str]]) -> str:
    """List each key with its first values, for a message."""
    return "; ".join(
        f"`{key}` {listed(values[:_SHOWN])}"
        + (f" and {len(values) - _SHOWN} more" if len(values) > _SHOWN else "")
        for key, values in choices.items()
    )


def example(choices: dict[str, list[str]]) -> str:
    """Return a filter that makes the first choice."""
    key = next(iter(choices))
    return f"{key}={choices[key][0]}"


def _open_choices(parts: list[Part]) -> dict[str, list[str]]:
    choices = _values(parts)
    choices.pop("column", None)
    # Each sheet has columns of its own, so only two in one sheet are a choice.
    for sheet in dict.fromkeys(part.origin.get("sheet") for part in parts):
        own = [part for part in parts if part.origin.get("sheet") == sheet and not part.implied]
        if len(columns := _values(own).get("column", [])) > 1:
            choices.setdefault("column", columns)
    return {key: values for key, values in choices.items() if len(values) > 1}


def _values(parts: list[Part]) -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = {}
    for part in parts:
        for key, value in part.origin.items():
            found.setdefault(key, {})[value] = None
    return {key: list(values) for key, values in found.items()}
