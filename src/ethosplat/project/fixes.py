"""``config/fixes.csv``: stretches whose masks the user corrects or excludes."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ethosplat.errors import InputError
from ethosplat.io.table import Row, append_rows, read_header, read_table, write_rows
from ethosplat.project.plan import Recording
from ethosplat.project.prompts import Click, Fix, Prompt
from ethosplat.project.sheet import read_sheet
from ethosplat.rig.patterns import composed
from ethosplat.store.files import replacing
from ethosplat.wording import size_text, suggest

EMPTY_FIXES = "recording,camera,start,stop,action,x,y,x2,y2\n"
MAX_TRACKED_STEPS = 1000  # that SAM2 follows from one prompt
MAX_POINTS = 100  # in one prompt, each of which SAM2 may be asked about alone
COORDINATES = {
    "click": ("x", "y"),
    "avoid": ("x", "y"),
    "box": ("x", "y", "x2", "y2"),
    "exclude": (),
}

_REQUIRED = ("recording", "action")
_COLUMNS = EMPTY_FIXES.strip().split(",")


class _Mark(NamedTuple):
    """One checked row."""

    row: Row
    action: str
    camera: str | None
    start: int
    stop: int
    pixels: tuple[float, ...]


def add_fixes(path: Path, rows: Iterable[Row]) -> None:
    """Write rows below those of the file, which need not exist."""
    if not path.exists():
        with replacing(path) as draft:
            draft.write_text(EMPTY_FIXES, encoding="utf-8")
    append_rows(path, _REQUIRED, [row.cells for row in rows])


def replace_fixes(path: Path, old: list[Row], new: list[Row]) -> None:
    """Put rows in the place of some that were read from the file, or else below all."""
    if [row.cells for row in new[: len(old)]] == [row.cells for row in old]:
        if new[len(old) :]:
            add_fixes(path, new[len(old) :])
        return
    rows = read_table(path, _REQUIRED, _COLUMNS[5:])
    place, kept = rows.index(old[0]), [row for row in rows if row not in old]
    write_rows(path, _REQUIRED, [row.cells for row in (*kept[:place], *new, *kept[place:])])


def marks_frame(row: Row, camera: str, step: int) -> bool:
    """Tell whether a checked row is part of the prompt on one frame."""
    is_mark = row["action"].lower() != "exclude" and composed(row["camera"]) == camera
    return is_mark and row.count("start") == step


def listed_rows(recording: Recording) -> list[Row]:
    """Return a recording's own rows as they are now."""
    return all_listed_rows(recording).get(recording.name, [])


def all_listed_rows(recording: Recording) -> dict[str, list[Row]]:
    """Return every recording's rows as they are now, and require that the sheet lists this one."""
    project = recording.project
    names = [entry.name for entry in read_sheet(project.sheet)[0]]
    if recording.name not in names:  # A row for it would stop every run.
        raise InputError(f"{project.sheet} no longer lists {recording.name}. Add it.")
    return read_fixes(project.fixes, names)


def read_fixes(path: Path, recordings: Collection[str]) -> dict[str, list[Row]]:
    """Return each recording's rows. The file need not exist."""
    rows: dict[str, list[Row]] = {}
    if not path.exists():
        return rows
    names = read_header(path, _REQUIRED).names
    lacking = [column for column in _COLUMNS[1:4] if column not in names]
    for row in read_table(path, _REQUIRED, _COLUMNS[5:]):
        if (name := composed(row["recording"])) not in recordings:
            raise InputError(
                f"{row.where}: the sheet has no recording `{name}`. {suggest(name, recordings)}"
            )
        # A misspelt `stop` would otherwise exclude everything to the end.
        odd = [column for column, text in row.cells.items() if text and column not in _COLUMNS]
        if odd and lacking:
            raise InputError(
                f"{path} has an unknown column `{odd[0]}`, and none named `{lacking[0]}`. Rename "
                "it, or add an empty one of that name."
            )
        rows.setdefault(name, []).append(row)
    return rows


def fixes_of(recording: Recording, rows: list[Row]) -> tuple[list[Fix], list[str]]:
    """Return a recording's fixes in the order of their first rows, and their problems."""
    groups: dict[object, list[_Mark]] = {}
    fixes, problems = [], []
    for number, row in enumerate(rows):
        if composed(row["camera"]) in recording.ignored:
            continue
        try:
            mark = _mark(row, recording)
            frame = number if mark.action == "exclude" else (mark.camera, mark.start)
            groups.setdefault(frame, []).append(mark)
        except InputError as error:
            problems.append(str(error))
    whole = not problems  # Otherwise a prompt may lack only the row that was refused.
    for marks in groups.values():
        try:
            fixes.append(_merged(marks))
        except InputError as error:
            problems += [str(error)] * whole
    return fixes, problems + _frameless(recording, fixes)


def with_fixes(recording: Recording, rows: Mapping[str, list[Row]]) -> tuple[Recording, list[str]]:
    """Return a recording as a run takes it, given each recording's rows, and their problems.

    A member of a group gets all members' fixes, but for those that are `names_only`. Only its own
    lone clicks name it: an outline may be drawn on a body whose name is a guess.
    """
    found = {name: fixes_of(recording, rows.get(name, [])) for name in recording.filmed}
    fixes, problems = found[recording.name][0], [p for _, own in found.values() for p in own]
    if problems or not recording.members:
        return recording.model_copy(update={"fixes": fixes}), problems
    clicks = [
        Click(camera=str(fix.camera), step=fix.start, pixel=fix.prompt.pixel)
        for fix in fixes
        if fix.prompt and fix.prompt.is_lone_click
    ]
    every = [(name, fix) for name, (own, _) in found.items() for fix in own]
    problems = _frameless(recording, [fix for _, fix in every])
    problems += [
        f"{recording.project.fixes}: {name} is marked at step {fix.start}, outside its steps "
        f"{recording.start} to {recording.stop - 1}, where that cannot say which animal it is. "
        "Click on it at one of those."
        for name, fix in every
        if names_only(fix, rows[name]) and fix.start not in recording.steps
    ]
    shared = {fix.model_dump_json(): fix for name, fix in every if not names_only(fix, rows[name])}
    clicks = [click for click in clicks if click.step in recording.steps]
    return recording.model_copy(update={"fixes": [*shared.values()], "clicks": clicks}), problems


def names_only(fix: Fix, rows: list[Row]) -> bool:
    """Tell whether a member's fix, made from some of ``rows``, is a lone click with no `stop`.

    That says which animal it is, and changes no outline.
    """
    own = (row for row in rows if marks_frame(row, str(fix.camera), fix.start))
    return bool(fix.prompt and fix.prompt.is_lone_click) and not any(row["stop"] for row in own)


def _frameless(recording: Recording, fixes: list[Fix]) -> list[str]:
    fixed = recording.model_copy(update={"fixes": fixes})
    return [
        f"{recording.project.fixes}: {fix.camera} has no frame at step {fix.start}, or it is "
        "excluded. Begin the click or box at another step."
        for fix in fixes
        if fix.prompt and fixed.frames_at([fix.start], [str(fix.camera)])[0, 0] < 0
    ]


def _mark(row: Row, recording: Recording) -> _Mark:
    def refuse(finding: str) -> InputError:
        return InputError(f"{row.where}: {finding}")

    length = recording.length
    action, camera = row["action"].lower(), composed(row["camera"])
    if action not in COORDINATES:
        raise refuse(f"`action` is {row['action']!r}. {suggest(action, COORDINATES)}")
    choices = recording.all_cameras if action == "exclude" else recording.input_cameras
    if camera not in choices and (camera or action != "exclude"):
        raise refuse(f"`camera` is {camera!r}. {suggest(camera, choices)}")
    start = row.count("start") if row["start"] or action != "exclude" else 0
    stop = row.count("stop") if row["stop"] else length if action == "exclude" else start + 1
    if not start < stop <= length:
        raise refuse(
            f"steps {start} to {stop} are no stretch of the {length} that there are. `stop` is the "
            "first step left out."
        )
    mark = _Mark(row, action, camera or None, start, stop, _pixels(row, action))
    if action == "exclude":
        return mark
    if stop - start > MAX_TRACKED_STEPS:
        raise refuse(
            f"one prompt covers at most {MAX_TRACKED_STEPS} steps. Begin another at a later step."
        )
    video = recording.videos[camera]
    if not all(0 <= value <= video.size[k % 2] for k, value in enumerate(mark.pixels)):
        raise refuse(f"it lies outside the {size_text(video.size)} pixels of {camera}.")
    return mark


def _pixels(row: Row, action: str) -> tuple[float, ...]:
    if extra := [c for c in _COLUMNS[5:] if row[c] and c not in COORDINATES[action]]:
        raise InputError(f"{row.where}: `{action}` takes no `{extra[0]}`. Empty it.")
    values: Mapping[str, float] = {column: row.number(column) for column in COORDINATES[action]}
    if action == "box" and not (values["x"] < values["x2"] and values["y"] < values["y2"]):
        raise InputError(
            f"{row.where}: a box runs from its top left (x, y) to its bottom right (x2, y2)."
        )
    return tuple(values.values())


def _merged(marks: list[_Mark]) -> Fix:
    """Make one fix of an exclusion, or of the rows that mark one frame."""
    first = marks[0]
    if first.action == "exclude":
        return Fix(camera=first.camera, start=first.start, stop=first.stop)

    def refuse(among: Iterable[_Mark], finding: str) -> InputError:
        places = " and ".join(mark.row.where for mark in list(among)[:2])
        return InputError(
            f"{places}: the prompt for {first.camera} at step {first.start} {finding}"
        )

    boxes, clicks, avoided = (
        {mark.pixels: mark for mark in marks if mark.action == action}
        for action in ("box", "click", "avoid")
    )
    if len(stops := {mark.stop: mark for mark in marks if mark.row["stop"]}) > 1:
        raise refuse(stops.values(), "has two `stop`s. Make them the same, or empty all but one.")
    if len(boxes) > 1:
        raise refuse(boxes.values(), "has two boxes. Keep one, around the whole animal.")
    if not boxes and not clicks:
        raise refuse(marks, "says only what to avoid. Add a click on the animal, or a box.")
    if both := next((pixel for pixel in clicks if pixel in avoided), None):
        raise refuse([clicks[both], avoided[both]], "clicks and avoids one pixel. Keep one row.")
    if len(clicks) + len(avoided) > MAX_POINTS:
        raise refuse(marks[-1:], f"has over {MAX_POINTS} points. A few on each part are enough.")
    parts = {"box": next(iter(boxes), None), "positive": list(clicks), "negative": list(avoided)}
    stop = next(iter(stops), first.stop)
    return Fix(
        camera=first.camera, start=first.start, stop=stop, prompt=Prompt.model_validate(parts)
    )
