"""What the sheet says of a session and its subject, as NWB's fields.

A fact that is absent or unreadable stays unknown. Where NWB demands one, its stand-in is labeled.
"""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import partial
from typing import Any, TypeVar

from ethosplat.export import spellings
from ethosplat.export.source import UNNAMED, Source
from ethosplat.project.acquisition import Clock
from ethosplat.wording import listed

T = TypeVar("T")

_COLUMNS = {
    "sex": ("sex", "gender"),
    "date_of_birth": ("date_of_birth", "dob", "birth_date", "birthdate"),
    "weight": ("weight", "body_weight"),
    "session_start": (
        *("session_start", "session_start_time", "datetime"),
        *("date", "session_date", "recording_date", "start_time"),
    ),
    "time": ("time", "start_time", "session_time"),
    "timezone": ("timezone", "time_zone"),
    "experimenter": ("experimenter", "experimenters"),
    "session_description": ("session_description", "description"),
}
_MEASURED = ("age", "weight")  # A header may give their unit, as `age_weeks` does.
_UNKNOWN = ("na", "n/a", "#n/a", "nan", "null", "unknown", "?")
_ANY_AGE = "P0D/"  # NWB's open range: zero days or older.
_UNIX_SINCE = 1e9  # September 2001. No instrument has been switched on for that long.


class _Row:
    """A recording's metadata, read by what its columns mean."""

    def __init__(self, source: Source, cells: Mapping[str, str]) -> None:
        self._source, self._cells = source, cells

    def get(self, fact: str, read: Callable[[str], T]) -> T | None:
        """Read the first usable column for a fact. If there are only others, tell the user."""
        problems = []
        for name in _COLUMNS.get(fact, (fact,)):
            for column, cell in self._cells.items():
                header = "_".join(re.findall(r"[a-z0-9]+", column))
                unit = re.fullmatch(rf"{name}_(?:in_)?([a-z]+)", header)
                if unit and fact in _MEASURED:
                    header, cell = name, f"{cell} {unit[1]}" if cell[-1:].isdigit() else cell
                if header == name and cell.lower() not in _UNKNOWN:
                    try:
                        return read(cell)
                    except ValueError as advice:
                        problems.append(f"`{column}` is {self._cells[column]!r}. {advice}")
        if problems:
            self._source.warn(f"Not understood, and kept only as a note: the sheet's {problems[0]}")
        return None


def describe(source: Source, clock: Clock) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the arguments of ``NWBFile`` and of ``Subject``, and say which columns are missing."""
    row = _Row(source, source.annotations.metadata)
    # A group's files share their start, which any of its rows may give. The first one counts.
    rows = [member.annotations.metadata for member in source.group.values()]
    shared = _Row(source, {column: cell for own in rows[::-1] for column, cell in own.items()})
    zone = shared.get("timezone", spellings.zone)
    subject = _subject(row, source.annotations.animal, zone)
    if not source.named:
        subject["description"] += f" {UNNAMED}"
    # Unix times count from 1970, which NWB has a field for. Any other zero is the session's start.
    unix = None
    if clock.camera and _UNIX_SINCE < (first := clock.at(0.0)) < datetime.now(UTC).timestamp():
        unix = datetime.fromtimestamp(float(first), UTC).astimezone(zone)
    start, basis = _start(shared, unix, zone)
    missing = {
        "species": subject["species"] is None,
        "sex": subject["sex"] == "U",
        "age": subject["age"] == _ANY_AGE,
        "session_start": start is None,
    }
    if start is None:
        start = min(map(_file_date, source.group.values())).astimezone(zone)
        basis = "a stand-in: the date on the oldest video file, which copying may have changed"
    if columns := [f"`{column}`" for column, lacking in missing.items() if lacking]:
        stand_in = " The video's date stands in for the start." * missing["session_start"]
        source.warn(
            f"The sheet gives no {listed(columns)}.{stand_in} To fill in what is unknown, add "
            "such columns, run `ethosplat run`, and export again."
        )
    sheet = [f"{column}: {cell}" for column, cell in source.annotations.metadata.items()]
    notes = [clock.description, f"session_start_time is {basis}."]
    if partners := [name for name in source.recording.members if name != source.name]:
        notes.append(
            f"It was filmed together with {listed(partners)}. Each animal has a file of that name, "
            "with this session_id, clock and frame of reference."
        )
    people = row.get("experimenter", str)
    session = {
        "session_id": source.session,
        "session_description": row.get("session_description", str)
        or f"Recording {source.name} of {source.annotations.animal} in rig {source.recording.rig}",
        "session_start_time": start,
        "timestamps_reference_time": datetime.fromtimestamp(0, UTC) if unix else start,
        "experimenter": [name.strip() for name in people.split(";")] if people else None,
        "notes": "\n".join(notes + ["The recording sheet's columns:"] * bool(sheet) + sheet),
    }
    for fact in ("institution", "lab", "experiment_description", "protocol"):
        session[fact] = row.get(fact, str)
    return session, subject


def _subject(row: _Row, animal: str, zone: tzinfo | None) -> dict[str, Any]:
    born = row.get("date_of_birth", partial(_past, zone=zone))
    age = row.get("age", spellings.age)
    unknown = f" The age is unknown, which {_ANY_AGE} stands for." * (not (age or born))
    return {
        "subject_id": animal,
        "description": f"Animal {animal} of the recording sheet.{unknown}",
        "species": row.get("species", spellings.species),
        "sex": row.get("sex", spellings.sex) or "U",
        "age": _ANY_AGE if unknown else age,
        "date_of_birth": born and _zoned(born, zone),
        "weight": row.get("weight", spellings.weight),
        "genotype": row.get("genotype", str),
        "strain": row.get("strain", str),
    }


def _start(row: _Row, unix: datetime | None, zone: tzinfo | None) -> tuple[datetime | None, str]:
    """Return when the session began, if that is known, and what that rests on."""
    logged = "the first timestamp, read as Unix time"
    if (start := row.get("session_start", partial(_past, zone=zone))) is None:
        return unix, logged
    basis = "the sheet's"
    if start.time() == time():
        if (hour := row.get("time", spellings.time_of_day)) is not None:
            start = datetime.combine(start, hour, start.tzinfo)
        elif unix and timedelta() <= unix - _zoned(start, zone) < timedelta(days=1):
            return unix, logged
        else:
            basis += " date, with midnight standing in for the time of day"
    if not (start.tzinfo or zone):
        basis += ", taken to be in the time zone of the computer that exported it"
    return _zoned(start, zone), basis


def _past(text: str, zone: tzinfo | None) -> datetime:
    if _zoned(moment := spellings.date_time(text), zone) > datetime.now(UTC):
        raise ValueError("That lies in the future. Correct it.")
    return moment


def _zoned(moment: datetime, zone: tzinfo | None) -> datetime:
    if moment.tzinfo:
        return moment
    return moment.replace(tzinfo=zone) if zone else moment.astimezone()


def _file_date(source: Source) -> datetime:
    """Return the oldest video's date as the check saw it, or when it was tracked if earlier."""
    stamps = [video.stamps[0][1] for video in source.recording.videos.values()]
    tracked = (source.open("track").path / "zarr.json").stat().st_mtime_ns
    return datetime.fromtimestamp(min([tracked, *stamps]) // 10**9, UTC)
