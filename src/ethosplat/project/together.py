"""The sheet's ``together``: which rows were filmed as a group, and what they must agree in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ethosplat.io.labels.choosing import asked_for
from ethosplat.project.plan import Recording
from ethosplat.project.sheet import Entry, plain
from ethosplat.wording import listed

MOST_ANIMALS = 4  # in one group
_NAMED_ROWS = 6  # of a group that is too large, which a message lists
_OTHER_MEANING = "If your column `together` means something else, rename it."
_REMEDIES = {
    "videos": f"Give each the same, or another `together` if filmed apart. {_OTHER_MEANING}",
    "masks": (
        "A group has one set of mask videos, which show all of its animals. If each animal has "
        "its own, empty their `together`, and each is followed alone."
    ),
}


def groups_in(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Return the rows of each group in order of their names, and each other row by itself."""
    groups: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        groups.setdefault((entry.together, "" if entry.together else entry.name), []).append(entry)
    return [sorted(rows, key=lambda entry: entry.name) for rows in groups.values()]


def member_problems(rows: Sequence[Entry]) -> list[str]:
    """Find what is wrong with the number of a group's rows, or with whose they are."""
    names, together = [entry.name for entry in rows], rows[0].together
    if len(rows) == 1:
        return [
            f"Its `together` is {together!r}, and no other row's is. Give each animal in the "
            "videos a row with that `together`, or empty it if this one was alone. "
            + _OTHER_MEANING
        ]
    if len(rows) > MOST_ANIMALS:
        shown = listed(names[:_NAMED_ROWS] + ["..."] * (len(names) > _NAMED_ROWS))
        return [
            f"{len(rows)} rows have the `together` {together!r} ({shown}), and at most "
            f"{MOST_ANIMALS} animals can be followed in one arena. If they were not all filmed at "
            f"once, give each filming its own `together`. {_OTHER_MEANING}"
        ]
    animals: dict[str, list[Entry]] = {}
    for entry in rows:
        if not entry.anonymous or not entry.animal:
            animals.setdefault(plain(entry.animal or entry.name), []).append(entry)
    return [
        f"{listed(entry.name for entry in same)} were filmed together as {together!r}, but have "
        f"the same `animal`, {same[0].animal or same[0].name!r}. Give each row its own animal."
        for same in animals.values()
        if len(same) > 1
    ] + _shared_subjects(rows)


def _shared_subjects(rows: Sequence[Entry]) -> list[str]:
    """One subject's labels would teach a partner's behavior. Those of none are the group's."""
    takers: dict[tuple[Path, frozenset[str]], list[Entry]] = {}
    for entry in rows:
        subjects = frozenset(map(plain, asked_for(entry.label_filter).get("subject", ())))
        if entry.labels and len(subjects) == 1 and "*" not in subjects:
            takers.setdefault((entry.labels, subjects), []).append(entry)
    return [
        f"{listed(entry.name for entry in same)} were filmed together, and take the labels of one "
        f"subject from {file} ({same[0].label_filter}). Give each its own in `label_filter`."
        for (file, _), same in takers.items()
        if len(same) > 1
    ]


def misspelled(rows: Sequence[Entry], groups: Iterable[Sequence[Entry]]) -> list[str]:
    """Find rows that have a group's videos and a `together` all their own.

    Without such a row, the group would be followed with one animal too few.
    """
    return [
        f"{other.name} has the same videos as {listed(e.name for e in rows)}, but "
        f"its `together` is {other.together!r}, not {rows[0].together!r}. Make them the same."
        for other, *more in groups
        if not more
        and other.together not in ("", rows[0].together)
        and other.filming == rows[0].filming
    ]


def disagreements(rows: Sequence[Entry], recordings: Mapping[str, Recording]) -> list[str]:
    """Name each column in which a group's sound rows differ, both as written and in effect."""
    checked = [recordings[entry.name] for entry in rows]
    cameras = sorted(set.intersection(*(set(own.videos) for own in checked)))

    def held(kind: str, logs: bool = False) -> Callable[[Recording], Any]:
        return lambda own: [
            footage.identity(kind, name, logs)
            for name in cameras
            if (footage := getattr(own, kind).get(name))
        ]

    effects: dict[str, Callable[[Recording], Any]] = {
        "rig": lambda own: own.rig,
        "videos": held("videos"),
        "masks": held("masks"),
        "fps": lambda own: (own.fps, own.fps_from_sheet),
        "start": lambda own: own.start,
        "stop": lambda own: own.stop,
        "timestamps": held("videos", logs=True),
        "offsets": lambda own: [own.videos[name].offset or 0 for name in cameras],
        "ignore": lambda own: sorted(own.videos),
    }
    problems = []
    for column, effect in effects.items():
        cells = {entry.name: _cell(getattr(entry, column)) for entry in rows}
        if len({*cells.values()}) > 1 and any(effect(own) != effect(checked[0]) for own in checked):
            problems.append(
                f"The rows of the group {rows[0].together!r} differ in `{column}`: "
                f"{listed(f'{name} has {cell}' for name, cell in cells.items())}. "
                + _REMEDIES.get(column, "They share their videos, so give each the same.")
            )
    return problems


def _cell(value: object) -> str:
    if isinstance(value, dict):
        value = " ".join(f"{camera}={late}" for camera, late in sorted(value.items()))
    if value is None or value == "":
        return "none"
    return f"{value:.15g}" if isinstance(value, float | int) else repr(value)


def left_out_with(partners: Sequence[str]) -> str:
    """Say why a sound recording is left out."""
    return (
        f"It was filmed together with {listed(partners)}, and a group's animals are followed only "
        f"all at once. It runs as soon as the problems of {listed(partners)} are solved."
    )
