"""From a cell of the sheet to what it names: a path, and after ``#`` a part of that."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.signals.activity import Activity, Spikes
from ethosplat.io.signals.nwb import read_nwb_activity, read_nwb_times
from ethosplat.io.signals.phy import phy_files, read_phy
from ethosplat.io.signals.tabular import read_csv_activity, read_csv_events, seconds_in, words
from ethosplat.io.timetables import as_numbers, read_columns
from ethosplat.rig.patterns import located
from ethosplat.wording import listed, suggest

MAX_EVENT_KINDS = 50
MAX_EVENTS = 100_000
_NOISE = "noise"
_LABELS = ("good", "mua", "unsorted", _NOISE)
_TEXT = (".csv", ".tsv", ".txt")
_FRAME = re.compile(r"frames?( ?(number|index))?")


class Source(NamedTuple):
    """A file or folder, and what is wanted of it."""

    path: Path
    part: str = ""

    @classmethod
    def of(cls, root: Path, cell: str) -> "Source":
        """Locate a cell's path, which may itself hold a ``#``."""
        name, _, part = cell.rpartition("#")
        if os.path.exists(whole := root / located(cell, root)) or not name:  # noqa: PTH110
            return cls(whole)
        return cls(root / located(name.strip(), root), part.strip())

    @property
    def files(self) -> list[Path]:
        """The files that are read. There are none if it is missing."""
        if not os.path.exists(self.path):  # noqa: PTH110 (A cell may be too long for a path.)
            return []
        return phy_files(self.path) or [self.path] if self.path.is_dir() else [self.path]

    @property
    def is_nwb(self) -> bool:
        """Whether it is an NWB file."""
        return self.path.suffix.lower() == ".nwb"

    @property
    def parts(self) -> list[str]:
        """The names after ``#``, which ``+`` separates."""
        return [name.strip() for name in self.part.split("+") if name.strip()]

    def __str__(self) -> str:
        return f"{self.path}#{self.part}" if self.part else str(self.path)


class Pulses(NamedTuple):
    """Ascending times in seconds or, if ``in_frames``, numbers of frames."""

    values: np.ndarray
    in_frames: bool = False


def read_activity(source: Source) -> Activity:
    """Read a Kilosort or Phy folder, an NWB file or a table. Noise clusters are left out."""
    path, labels = source.path, [label.lower() for label in source.parts]
    activity: Activity
    if path.is_dir():
        activity = read_phy(path)
    elif source.is_nwb:
        labels = labels if {*labels} & {*_LABELS} else []
        activity = read_nwb_activity(path, "" if labels else source.part)
    elif path.suffix.lower() in _TEXT:
        activity, labels = _picked(source, read_csv_activity(path, source.parts)), []
    else:
        raise InputError(
            f"{path} is of no kind that holds signals. Name an .nwb or .csv file, or Kilosort's "
            "output folder."
        )
    if len(set(activity.names)) < len(activity.names):
        raise InputError(f"{path} has several units of one name. Give each its own.")
    if not (isinstance(activity, Spikes) and (labels or _NOISE in activity.labels)):
        return activity
    kept = [k for k, own in enumerate(activity.labels) if own in (labels or {own} - {_NOISE})]
    unknown = [label for label in labels if label not in (*_LABELS, *activity.labels)]
    if unknown or not any(len(activity.times[k]) for k in kept):
        finding = f"has no label `{unknown[0]}`" if unknown else "leaves no unit that fires"
        raise InputError(
            f"{source} {finding}. Its units are labeled "
            f"{listed(sorted({label or 'nothing' for label in activity.labels}))}. Name the labels "
            "to keep in the sheet, as in `#good+mua`."
        )
    return _subset(activity, kept)


def read_events(source: Source) -> dict[str, np.ndarray]:
    """Return the ascending seconds of each kind of event."""
    if source.is_nwb:
        parts = source.parts or [""]
        events = {k: v for part in parts for k, v in read_nwb_times(source.path, part).items()}
    else:
        events = read_csv_events(source.path)
        for name in (name for name in source.parts if name not in events):
            raise InputError(f"{source.path} has no event `{name}`. {suggest(name, events)}")
        events = {name: events[name] for name in source.parts or events}
    events = {name: times for name, times in events.items() if len(times)}
    if not 0 < len(events) <= MAX_EVENT_KINDS:
        raise InputError(
            f"{source} holds {len(events)} kinds of events, and 1 to {MAX_EVENT_KINDS} are "
            "allowed. Give all events of one kind the same name."
        )
    if (count := sum(map(len, events.values()))) > MAX_EVENTS:
        raise InputError(f"{source} holds {count:,} events. Keep at most {MAX_EVENTS:,}.")
    return events


def read_pulses(source: Source) -> Pulses:
    """Read when each pulse began, from an NWB file or from any file that could hold timestamps."""
    if source.is_nwb:
        found = read_nwb_times(source.path, source.part)
        if not source.part:
            raise InputError(f"Say what holds the pulses, as in `{source.path.name}#{min(found)}`.")
        if not len(times := found.popitem()[1]):
            raise InputError(f"{source} holds no pulses. Name another part of the file.")
        return Pulses(np.unique(times))
    columns = [column for column in read_columns(source.path) if len(column.cells)]
    titled = [c for c in columns if seconds_in(c.title) or _FRAME.fullmatch(words(c.title))]
    titled.sort(key=lambda column: not seconds_in(column.title))
    if source.part:
        columns = titled = [c for c in columns if words(c.title) == words(source.part)]
    chosen = titled[:1] or columns
    numbers = as_numbers(chosen[0].cells) if len(chosen) == 1 else None
    if numbers is None or not np.isfinite(numbers[0]).all():
        raise InputError(
            f"{source} has no column of pulses that is all numbers. Write each pulse's time in "
            "seconds on a line of its own, or name the column `time`."
        )
    title = chosen[0].title
    unit_s = 1 if numbers[1] else seconds_in(title) or 1
    return Pulses(np.unique(numbers[0]) * unit_s, bool(_FRAME.fullmatch(words(title))))


def _picked(source: Source, activity: Activity) -> Activity:
    """Keep the units that a cell names."""
    places = {name.lower(): place for place, name in enumerate(activity.names)}
    for name in (name for name in source.parts if name.lower() not in places):
        raise InputError(f"{source.path} has no unit `{name}`. {suggest(name, activity.names)}")
    kept = [places[name.lower()] for name in source.parts]
    return _subset(activity, kept) if kept else activity


def _subset(activity: Activity, kept: list[int]) -> Activity:
    names, labels = ([own[k] for k in kept] for own in (activity.names, activity.labels))
    if isinstance(activity, Spikes):
        times, observed = ([own[k] for k in kept] for own in (activity.times, activity.observed))
        return Spikes(names, labels, times, observed)
    return replace(activity, names=names, labels=labels, values=activity.values[:, kept])
