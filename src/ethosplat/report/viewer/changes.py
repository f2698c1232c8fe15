"""The changes that the scoring page sends, and what each does to the files under ``config/``.

A change may arrive twice, as when the server was killed before it could answer. So making one again
changes nothing more. That does not hold for every series, so the page sends only unconditional
paints ahead of another change. Each reads its file anew, since another page or a person may have
edited it.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter

from ethosplat.errors import InputError
from ethosplat.io.labels.bouts import behavior_name
from ethosplat.io.table import Row
from ethosplat.project import behavior_keys
from ethosplat.project.fixes import (
    COORDINATES,
    MAX_POINTS,
    fixes_of,
    listed_rows,
    marks_frame,
    names_only,
    replace_fixes,
)
from ethosplat.project.labeling import is_label_file
from ethosplat.project.motif_names import LONGEST_NAME, name_motif
from ethosplat.project.naming import is_named
from ethosplat.project.paths import Project
from ethosplat.project.prompts import Click
from ethosplat.project.scored import StepClock
from ethosplat.project.scored_file import ScoredFile, rename_scored
from ethosplat.project.sheet import read_sheet
from ethosplat.project.zone_file import is_among, misdirected, read_zones, replace_zones
from ethosplat.project.zones import Zone, conflicts
from ethosplat.report.viewer.naming import replace_clicks, require_sure
from ethosplat.report.viewer.writing import RefusedError, require_writable
from ethosplat.store.files import named_like


def _checked_name(text: str) -> str:
    try:
        return text.strip() and behavior_name("The name", text)
    except InputError as error:
        raise RefusedError(error) from None


_Name = Annotated[str, Field(max_length=LONGEST_NAME), AfterValidator(_checked_name)]
_Given = Annotated[_Name, Field(min_length=1)]
_Mark = tuple[Literal["click", "avoid", "box"], tuple[int, ...]]
ClockOf = Callable[[str], StepClock]


class Paint(BaseModel):
    """Gives steps a behavior, or with an empty one none. See `ScoredFile.paint`."""

    kind: Literal["paint"]
    recording: str
    first: int
    stop: int
    behavior: _Name
    origin: Literal["marked", "suggested", "accepted"] = "marked"
    only: _Name | None = None

    def make(self, project: Project, clock_of: ClockOf) -> None:
        """Change the recording's scored bouts."""
        clock = clock_of(self.recording)
        if not 0 <= self.first < self.stop <= clock.recording.length:
            raise RefusedError(f"{self.recording} has no steps {self.first} to {self.stop}.")
        if self.behavior and not is_named(clock.recording):
            raise RefusedError(
                f"Name {self.recording} under Identities and run again, before you score it."
            )
        require_writable(project, project.scored(self.recording))
        file = ScoredFile(clock)
        file.paint(self.first, self.stop, self.behavior, self.origin, self.only)
        file.save()


class Define(BaseModel):
    """Adds a behavior, or changes its key."""

    kind: Literal["define"]
    name: _Given
    key: str

    def make(self, project: Project, clock_of: ClockOf) -> None:
        """Change the table of behaviors."""
        require_writable(project, project.behaviors)
        keys, key = behavior_keys.read_keys(project.behaviors), self.key.lower()
        if problem := behavior_keys.key_problem(keys, self.name, key):
            raise RefusedError(problem)
        behavior_keys.define(project.behaviors, self.name, key)


class Rename(BaseModel):
    """Renames a behavior in all that was scored here. With no new name, it only loses its row."""

    kind: Literal["rename"]
    name: _Given
    to: _Given | None

    def make(self, project: Project, clock_of: ClockOf) -> None:
        """Change the table of behaviors, and every recording's scored bouts."""
        files = _scored_files(project) if self.to else []
        for file in (*files, project.behaviors):
            require_writable(project, file)
        for file in files:
            rename_scored(file, self.name, str(self.to))
        behavior_keys.rename(project.behaviors, self.name, self.to)


class NameMotif(BaseModel):
    """Gives a motif a name, or with an empty one none."""

    kind: Literal["motif"]
    motif_set: str = Field(pattern="^set-[0-9a-f]{12}$")
    number: int = Field(ge=1, le=999)
    name: _Name

    def make(self, project: Project, clock_of: ClockOf) -> None:
        """Change the table of motifs."""
        require_writable(project, project.motif_names)
        name_motif(project.motif_names, self.motif_set, self.number, self.name)


class ChangePrompt(BaseModel):
    """Adds and removes the points and box of one frame, in its real pixels, and sets their stop."""

    kind: Literal["prompt"]
    recording: str
    camera: str
    start: int
    stop: int
    add: list[_Mark] = Field([], max_length=MAX_POINTS + 1)
    remove: list[_Mark] = Field([], max_length=MAX_POINTS + 1)

    def make(self, project: Project, clock_of: ClockOf) -> None:
        """Change the table of fixes, unless the check would then refuse it."""
        recording = clock_of(self.recording).recording
        if recording.archived:
            raise RefusedError(
                f"The videos of {self.recording} are archived, so no mask can change."
            )
        rows = listed_rows(recording)
        fixes, problems = fixes_of(recording, rows)
        if problems:
            raise InputError(problems[0])
        here = [fix for fix in fixes if (fix.camera, fix.start) == (self.camera, self.start)]
        if recording.members and any(names_only(fix, rows) for fix in here):
            raise RefusedError(
                f"This frame's click names {self.recording}. Fix its mask from another step."
            )
        # In a group, a lone click with no stop would only name the animal.
        stop = str(self.stop) if self.stop != self.start + 1 or recording.members else ""
        own = [row for row in rows if marks_frame(row, self.camera, self.start)]
        kept = {_mark_of(row): row for row in own if _mark_of(row) not in self.remove}
        cells = [row.cells | {"stop": stop} for row in kept.values()]
        place = {"recording": self.recording, "camera": self.camera, "start": str(self.start)}
        for action, pixels in self.add:
            columns = dict(zip(COORDINATES[action], map(str, pixels), strict=False))
            cells += [place | {"stop": stop, "action": action} | columns] * (
                (action, pixels) not in kept
            )
        lone = [row["action"].lower() for row in cells] == ["click"]
        if recording.members and lone and len(own) != 1:
            require_sure(recording, self.start)
        marks = own[0].decimal_marks if own else frozenset[str]()
        new = [Row(f"The {row['action']}", row, marks) for row in cells]
        if problems := fixes_of(recording, [row for row in rows if row not in own] + new)[1]:
            raise RefusedError(problems[0])
        require_writable(project, project.fixes)
        replace_fixes(project.fixes, own, new)


class ChangeClicks(BaseModel):
    """Makes some clicks, or none, the ones that say at one step which animal a member is."""

    kind: Literal["clicks"]
    recording: str
    step: int
    clicks: list[Click] = Field(max_length=MAX_POINTS)

    def make(self, project: Project, clock_of: ClockOf) -> None:
        """Change the table of fixes, unless a run could not use it then."""
        replace_clicks(clock_of(self.recording).recording, self.step, self.clicks)


class ChangeZones(BaseModel):
    """Puts an outline on the floor in the place of another. Either may be missing."""

    kind: Literal["zones"]
    remove: list[Zone] = Field(max_length=1)
    add: list[Zone] = Field(max_length=1)

    def make(self, project: Project, clock_of: ClockOf) -> None:
        """Change the table of zones, unless the check would then refuse it."""
        add = [zone.model_copy(update={"name": _checked_name(zone.name)}) for zone in self.add]
        zones, rigs = (
            read_zones(project.zones),
            {e.name: e.rig for e in read_sheet(project.sheet)[0]},
        )
        is_lost = any(not is_among(zone, zones) for zone in self.remove)
        if is_lost and any(not is_among(zone, zones) for zone in add):
            raise RefusedError(f"{self.remove[0].name!r} has been changed elsewhere meanwhile.")
        kept = [zone for zone in zones if not is_among(zone, self.remove)]
        known, problems = (
            misdirected(project, own, {*rigs.values()}, rigs) for own in (zones, add)
        )
        problems = [f"{zone.name!r}: {flaw}" for zone in add if (flaw := zone.flaw())] + problems
        if new := [line for line in problems + conflicts(kept + add) if line not in known]:
            raise RefusedError(new[0])
        require_writable(project, project.zones)
        replace_zones(project.zones, self.remove, add)


Change = Paint | Define | Rename | NameMotif | ChangePrompt | ChangeClicks | ChangeZones
CHANGE: TypeAdapter[Change] = TypeAdapter(Annotated[Change, Field(discriminator="kind")])


def _scored_files(project: Project) -> list[Path]:
    """Return all recordings' files of scored bouts, without the user's own that lie beside them."""
    files = (
        file for file in named_like(project.scored("*")) if project.manifest(file.stem).exists()
    )
    return [file for file in files if not is_label_file(project, file)]


def _mark_of(row: Row) -> tuple[str, tuple[int, ...]]:
    action = row["action"].lower()
    return action, tuple(round(row.number(column)) for column in COORDINATES[action])
