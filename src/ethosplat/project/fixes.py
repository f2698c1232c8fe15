"""``config/fixes.csv``: stretches whose masks the user corrects or excludes."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ethosplat.errors import InputError
from ethosplat.io.table import Row, read_table
from ethosplat.project.plan import Recording
from ethosplat.project.prompts import Fix
from ethosplat.rig.patterns import composed
from ethosplat.wording import size_text, suggest

EMPTY_FIXES = "recording,camera,start,stop,action,x,y,x2,y2\n"
MAX_TRACKED_STEPS = 1000  # that SAM2 follows from one click or box

_COORDINATES = {"click": ("x", "y"), "box": ("x", "y", "x2", "y2"), "exclude": ()}
_COLUMNS = EMPTY_FIXES.strip().split(",")


def read_fixes(path: Path, recordings: Collection[str]) -> dict[str, list[Row]]:
    """Return each recording's rows. The file need not exist."""
    rows: dict[str, list[Row]] = {}
    table = read_table(path, ("recording", "action"), _COLUMNS[5:]) if path.exists() else []
    for row in table:
        if (name := composed(row["recording"])) not in recordings:
            raise InputError(
                f"{row.where}: the sheet has no recording `{name}`. {suggest(name, recordings)}"
            )
        # A misspelt `stop` would otherwise exclude everything to the end.
        odd = [column for column, text in row.cells.items() if text and column not in _COLUMNS]
        if odd and (lacking := [c for c in _COLUMNS[1:4] if c not in row.cells]):
            raise InputError(
                f"{path} has an unknown column `{odd[0]}`, and none named `{lacking[0]}`. Rename "
                "it, or add an empty one of that name."
            )
        rows.setdefault(name, []).append(row)
    return rows


def fixes_of(recording: Recording, rows: list[Row]) -> tuple[list[Fix], list[str]]:
    """Return a recording's fixes, and their problems."""
    fixes, problems = [], []
    for row in rows:
        if composed(row["camera"]) in recording.ignored:
            continue
        try:
            fixes.append(_fix(row, recording))
        except InputError as error:
            problems.append(str(error))
    fixed = recording.model_copy(update={"fixes": fixes})
    problems += [
        f"{recording.project.fixes}: {fix.camera} has no frame at step {fix.start}, or it is "
        "excluded. Begin the click or box at another step."
        for fix in fixes
        if fix.prompt and fixed.frames_at([fix.start], [str(fix.camera)])[0, 0] < 0
    ]
    return fixes, problems


def _fix(row: Row, recording: Recording) -> Fix:
    def refuse(finding: str) -> InputError:
        return InputError(f"{row.where}: {finding}")

    length = recording.length
    action, camera = row["action"].lower(), composed(row["camera"])
    if action not in _COORDINATES:
        raise refuse(f"`action` is {row['action']!r}. {suggest(action, _COORDINATES)}")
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
    values = _prompt(row, action)
    fix = Fix.model_validate(
        {"camera": camera or None, "start": start, "stop": stop, "prompt": values}
    )
    if not fix.prompt:
        return fix
    if stop - start > MAX_TRACKED_STEPS:
        raise refuse(f"one {action} covers at most {MAX_TRACKED_STEPS} steps. Use several rows.")
    video = recording.videos[camera]
    if not all(0 <= value <= video.size[k % 2] for k, value in enumerate(values)):
        raise refuse(f"it lies outside the {size_text(video.size)} pixels of {camera}.")
    return fix


def _prompt(row: Row, action: str) -> tuple[float, ...]:
    if extra := [c for c in _COLUMNS[5:] if row[c] and c not in _COORDINATES[action]]:
        raise InputError(f"{row.where}: `{action}` takes no `{extra[0]}`. Empty it.")
    values: Mapping[str, float] = {column: row.number(column) for column in _COORDINATES[action]}
    if action == "box" and not (values["x"] < values["x2"] and values["y"] < values["y2"]):
        raise InputError(
            f"{row.where}: a box runs from its top left (x, y) to its bottom right (x2, y2)."
        )
    return tuple(values.values())
