"""Zones, objects and the arena's wall: outlines on the floor, and whose they are."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated, Literal

import shapely
from pydantic import BaseModel, ConfigDict, Field

from ethosplat.wording import suggest

WALL = "wall"
LONGEST_NAME = 100  # characters
MOST_CORNERS = 1000  # of a polygon
MOST_NAMES = 50  # in a project, since each adds three or four measures
FARTHEST_MM = 1e6  # from the origin, which is beyond any arena
FLOOR_NAME = r"floor/[0-9a-f]{8}(/-?[01]\.[0-9]{5}){3}/-?[0-9]{1,7}\.[0-9]{2}"
_POINTS = {"circle": 1, "rectangle": 2}
_CIRCLE_SEGMENTS = 32  # to a quarter, which misses the radius by 0.03%

Coordinate = Annotated[float, Field(ge=-FARTHEST_MM, le=FARTHEST_MM)]
Length = Annotated[float, Field(gt=0, le=FARTHEST_MM)]


class Zone(BaseModel):
    """One outline, in millimeters of the floor frame that `floor` names."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(min_length=1, max_length=LONGEST_NAME)
    kind: Literal["zone", "object", "wall"]
    shape: Literal["circle", "rectangle", "polygon"]
    points: tuple[tuple[Coordinate, Coordinate], ...] = Field(min_length=1, max_length=MOST_CORNERS)
    """A circle's center, two opposite corners of a rectangle, or a polygon's corners in order."""
    radius: Length | None = None
    reach: Length | None = None
    """How close to an object or the wall counts as near it, if not the default."""
    rig: str = ""
    recordings: tuple[str, ...] = ()
    """Those that it is for, if not the whole rig."""
    floor: str = Field(pattern=f"^{FLOOR_NAME}$")

    def geometry(self) -> shapely.Polygon:
        """Return the area that it encloses."""
        if self.shape == "circle":
            return shapely.Point(self.points[0]).buffer(self.radius, _CIRCLE_SEGMENTS)
        if self.shape == "rectangle":
            return shapely.box(*shapely.MultiPoint(self.points).bounds)
        return shapely.Polygon(self.points)

    def flaw(self) -> str | None:
        """Say what is wrong with it, if anything."""
        if not self.name or len(self.points) != _POINTS.get(self.shape, len(self.points)):
            return f"it lacks a name, or has the wrong number of points for a {self.shape}."
        if (self.radius and self.shape != "circle") or (self.reach and self.kind == "zone"):
            return "only a circle has a `radius`, and only an object or the wall a `reach`."
        if (self.name.casefold() == WALL) != (self.kind == WALL):
            return f"only the kind `{WALL}` has the name {WALL!r}. Change one of the two."
        if self.shape == "circle":
            return None if self.radius else "a circle needs a `radius`."
        if self.shape == "polygon" and len(set(self.points)) < 3:
            return "a polygon needs three corners or more, each in a row of its own."
        if self.geometry().is_valid:
            return None
        if self.shape == "rectangle":
            return "the rectangle has no width or no height. Give two opposite corners."
        return "the polygon crosses itself, or is flat. Give its corners in order around it."

    def covers(self, rig: str, recording: str) -> bool:
        """Tell whether it is for a recording of a rig."""
        return recording in self.recordings if self.recordings else self.rig in ("", rig)


def zones_of(zones: Iterable[Zone], rig: str, recording: str) -> list[Zone]:
    """Return a recording's zones. Its own replace those of the same name for the whole rig."""
    covering = [zone for zone in zones if zone.covers(rig, recording)]
    own = {zone.name for zone in covering if zone.recordings}
    return [zone for zone in covering if zone.recordings or zone.name not in own]


def conflicts(zones: Sequence[Zone]) -> list[str]:
    """Find names that would mean two things."""
    kinds, scopes, problems = dict[str, str](), dict[tuple[str, str], set[str]](), []
    for zone in zones:
        name = zone.name.casefold()
        if (kind := kinds.setdefault(name, zone.kind)) != zone.kind:
            problems.append(f"{zone.name!r} is both of kind {kind} and {zone.kind}. Rename one.")
        listed = set(zone.recordings)
        for recording in zone.recordings:
            if scopes.setdefault((name, recording), listed) != listed:
                problems.append(
                    f"{zone.name!r} has two places in {recording}. Take that recording out of one, "
                    "or list the same recordings for both if they are parts of one outline."
                )
    if len(kinds) > MOST_NAMES:
        problems.append(f"There are over {MOST_NAMES} names, the limit. Remove or merge some.")
    return list(dict.fromkeys(problems))


def scope_problems(
    zones: Iterable[Zone], rigs: Collection[str], recordings: Mapping[str, str]
) -> list[str]:
    """Find zones for rigs or recordings that do not exist. ``recordings`` gives each one's rig."""
    problems = []
    for zone in zones:
        start = f"{zone.name!r} is for"
        if zone.rig and zone.rig not in rigs:
            problems.append(f"{start} the unknown rig `{zone.rig}`. {suggest(zone.rig, rigs)}")
            continue
        if not (zone.rig or zone.recordings) and len(set(recordings.values())) > 1:
            problems.append(f"{start} no rig, and there are several. Fill in its `rig`.")
        for name in zone.recordings:
            if name not in recordings:
                advice = suggest(name, recordings)
                problems.append(f"{start} the unknown recording `{name}`. {advice}")
            elif zone.rig not in ("", recordings[name]):
                problems.append(f"{start} rig `{zone.rig}`, but {name} is not. Correct its row.")
    return list(dict.fromkeys(problems))
