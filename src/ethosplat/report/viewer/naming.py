"""The clicks that say which animal of a group is which: listing them, and changing them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ethosplat.errors import InputError
from ethosplat.identity.clicks import clicked_slot, clicked_slots
from ethosplat.identity.resolve import SURE
from ethosplat.io.table import Row
from ethosplat.project.fixes import (
    all_listed_rows,
    fixes_of,
    marks_frame,
    names_only,
    replace_fixes,
    with_fixes,
)
from ethosplat.project.plan import Recording
from ethosplat.project.prompts import Click
from ethosplat.report.viewer.writing import RefusedError, require_writable

_Rows = Mapping[str, list[Row]]
"""Each recording's rows of ``fixes.csv``."""


def describe_clicks(recording: Recording, rows: _Rows) -> list[dict[str, Any]]:
    """List a group's clicks by step. ``shownAs`` is the name that the clicked body has now."""
    listed = []
    for name, click in _naming_clicks(recording, rows):
        shown_as = None
        with suppress(InputError):  # It is on no animal, or a run is remaking the identities.
            slot = clicked_slot(recording.open("group"), recording, click)
            identities = recording.open("identities")
            (slots,) = identities.read(
                "member_slot", identities.rows(range(click.step, click.step + 1))
            )
            shown_as = recording.members[slots.tolist().index(slot)]
        listed.append(click.model_dump() | {"recording": name, "shownAs": shown_as})
    return sorted(listed, key=lambda click: click["step"])


def replace_clicks(recording: Recording, step: int, clicks: Sequence[Click]) -> None:
    """Make some clicks a member's only ones at a step. Each must lie on an animal of its own."""
    name, rows = recording.name, all_listed_rows(recording)
    if not recording.members:
        raise RefusedError(f"{name} was filmed alone, so it needs no click.")
    if problems := with_fixes(recording, rows)[1]:
        raise InputError(problems[0])
    own, present = rows.get(name, []), _naming_clicks(recording, rows)
    cameras = [click.camera for who, click in present if (who, click.step) == (name, step)]
    old = [row for row in own if any(marks_frame(row, camera, step) for camera in cameras)]
    kept, new = [row for row in own if row not in old], [_row(name, click) for click in clicks]
    changed = {**rows, name: kept + new}
    if problems := with_fixes(recording, changed)[1]:
        raise RefusedError(problems[0])
    for number, click in enumerate(clicks):
        if click.step != step or any(
            marks_frame(r, click.camera, step) for r in kept + new[:number]
        ):
            raise RefusedError(f"{name} is marked in that frame already. Choose another camera.")
    if clicks:
        _require_clear(recording, changed, step)
    require_writable(recording.project, recording.project.fixes)
    replace_fixes(recording.project.fixes, old, new)


def require_sure(recording: Recording, step: int) -> None:
    """Refuse a mask fix by a lone click, unless the name on its outline is known to be right there.

    Such a fix also names the marked animal, so it would turn a guess into a fact, or undo a click.
    """
    name, clicks = recording.name, describe_clicks(recording, all_listed_rows(recording))
    track = recording.open("track")  # While a run remakes it, the change waits.
    why = f"Draw a box first. A lone click also says that the animal is {name}, and"
    if any(click["shownAs"] not in (None, click["recording"]) for click in clicks):
        raise RefusedError(f"{why} your clicks have yet to change the names. Run again first.")
    sure = track.steps[track.read("identity_confidence") >= SURE]
    if not (track.attributes["named"] and step in sure):
        raise RefusedError(
            f"{why} it is not known which that is here. Click on it under Identities, and run "
            "again first."
        )


def _naming_clicks(recording: Recording, rows: _Rows) -> list[tuple[str, Click]]:
    """Return each click of a group that fixes no mask, with its member."""
    return [
        (name, Click(camera=str(fix.camera), step=fix.start, pixel=fix.prompt.pixel))
        for name in recording.members
        for fix in fixes_of(recording, rows.get(name, []))[0]
        if fix.prompt and names_only(fix, rows[name])
    ]


def _require_clear(recording: Recording, rows: _Rows, step: int) -> None:
    """Refuse a step's clicks unless each lies on an animal, and they agree."""
    group, members = recording.open("group"), []  # While a run remakes it, the change waits.
    for name in recording.members:
        member = with_fixes(recording.model_copy(update={"name": name}), rows)[0]
        clicks = [click for click in member.clicks if click.step == step]
        members.append(member.model_copy(update={"clicks": clicks}))
    try:
        clicked_slots(group, members)
    except InputError as error:
        raise RefusedError(str(error).removeprefix(f"{recording.project.fixes}: ")) from None


def _row(name: str, click: Click) -> Row:
    x, y = (str(round(value)) for value in click.pixel)
    cells = {"recording": name, "camera": click.camera, "start": str(click.step)}
    return Row("The click", cells | {"stop": "", "action": "click", "x": x, "y": y}, frozenset())
