"""One recording's trail, and its visits to each zone and object."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from ethosplat.place.floor_frames import floor_name, moved_to
from ethosplat.place.trail import Legs, Trail, legs_of
from ethosplat.place.visits import Visits, along_wall, investigation, near_wall, zone_visits
from ethosplat.project.plan import Recording
from ethosplat.project.zones import WALL, Zone, zones_of
from ethosplat.wording import listed

# Sizes are a mouse's, doubled or halved to suit the animal. The crop's extent differs a little from
# rig to rig, and finer steps would give one study's mice several meanings of "near the wall".
_MOUSE_EXTENT_MM = 160
_JITTER_MM = 5  # the least move that counts, and the margin around a zone's edge
_CELL_MM = 10  # the side of a cell of an occupancy map
_REACH_MM = {
    "object": 20,  # from the nose, as is usual in tests of object recognition
    "wall": 50,  # from the body's center, as is usual in the open field
    "zone": 0,
}
_VISIT_COLUMNS = ["name", "kind", "first_step", "last_step", "start_s", "stop_s", "inside_s"]


class Area(NamedTuple):
    """All outlines of one name in one recording, in its floor frame."""

    kind: str
    geometry: shapely.Geometry
    reach_mm: float


class Whereabouts:
    """Where one animal went. ``zones`` may hold those of other recordings too."""

    def __init__(self, recording: Recording, zones: Sequence[Zone]) -> None:
        self.recording, self._track = recording, recording.open("track")
        self.steps = self._track.steps
        self.extent_mm: float = recording.open("masks").attributes["extent_mm"]
        self.jitter_mm, self.cell_mm = self._scaled(_JITTER_MM), self._scaled(_CELL_MM)
        self._zones = zones_of(zones, recording.rig, recording.name)
        position = self._track.read("floor_position")[:, :2].astype(float)
        position[~self._track.read("valid")] = np.nan
        self.trail = Trail.of(position, self._track.read("time_s"), recording.fps)

    @cached_property
    def floor(self) -> str:
        """The name of its floor frame."""
        return floor_name(self.recording, np.array(self._track.attributes["world_to_floor"]))

    @cached_property
    def areas(self) -> dict[str, Area]:
        """Its zones, objects and wall by name, without those that are `displaced`."""
        parts: dict[str, list[Zone | None]] = {}
        for zone in self._zones:
            parts.setdefault(zone.name, []).append(moved_to(self.floor, zone, self.extent_mm))
        areas = {}
        for name, own in parts.items():
            if len(placed := [zone for zone in own if zone]) == len(own):
                kind, given = placed[0].kind, max(zone.reach or 0 for zone in placed)
                geometry = shapely.union_all([zone.geometry().buffer(0) for zone in placed])
                areas[name] = Area(kind, geometry, given or self.usual_reach_mm(kind))
        return areas

    @property
    def displaced(self) -> dict[str, str]:
        """The kind of each name that was drawn on a floor which cannot be related to this one."""
        return {zone.name: zone.kind for zone in self._zones if zone.name not in self.areas}

    def displacement(self) -> str:
        """Say what is `displaced`, and what to do."""
        return (
            f"{listed(self.displaced)} of rig {self.recording.rig} cannot be placed, as the "
            "calibration or the floor has changed too much since the drawing. Check each outline "
            f"under Zones in `ethosplat view`, or correct its row of "
            f"{self.recording.project.zones} and set its `floor` to {self.floor}."
        )

    @cached_property
    def legs(self) -> Legs:
        """The moves of its body's center."""
        return legs_of(self.trail, self.jitter_mm)

    @cached_property
    def nose(self) -> Trail:
        """Its nose's trail, which is all unknown if the nose could not be found."""
        position = self.recording.open("kinematics").read("nose")[:, :2].astype(float)
        position[~self.trail.seen] = np.nan
        return Trail.of(position, self.trail.time_s, self.trail.fps)

    @cached_property
    def visits(self) -> dict[str, Visits]:
        """Its visits to each zone, and its bouts at each object."""
        return {
            name: zone_visits(area.geometry, self.trail, self.jitter_mm)
            if area.kind == "zone"
            else investigation(area.geometry, self.trail, self.nose, area.reach_mm)
            for name, area in self.areas.items()
            if name != WALL
        }

    @cached_property
    def inside(self) -> dict[str, np.ndarray]:
        """By name, (T,) 1 if it is in the zone, at the object or near the wall, else 0, or NaN."""
        return {
            name: near_wall(area.geometry, self.trail, area.reach_mm)
            if name == WALL
            else self.visits[name].inside
            for name, area in self.areas.items()
        }

    @cached_property
    def along_wall(self) -> np.ndarray:
        """Which of its `legs` follow the wall, if there is one."""
        wall = self.areas[WALL]
        return along_wall(wall.geometry, self.trail, self.legs, wall.reach_mm)

    def visit_table(self) -> pd.DataFrame:
        """Return a row for each visit and bout, in order of time."""
        time_s, lasting, rows = self.trail.time_s, self.trail.lasting_s, []
        for name, visits in self.visits.items():
            so_far = np.append(0, np.nancumsum(visits.inside * lasting))
            for first, stop, entered in zip(*visits[1:], strict=True):
                steps, stop_s = self.steps[[first, stop - 1]], time_s[stop - 1] + lasting[stop - 1]
                times = np.round([time_s[first], stop_s, so_far[stop] - so_far[first]], 4)
                rows.append((name, self.areas[name].kind, *steps, *times, entered))
        table = pd.DataFrame(rows, columns=[*_VISIT_COLUMNS, "entered"])
        return table.sort_values("start_s", kind="stable", ignore_index=True)

    def usual_reach_mm(self, kind: str) -> float:
        """Return how close to an object or the wall counts as near, unless its row says."""
        return self._scaled(_REACH_MM[kind])

    def _scaled(self, mouse_mm: float) -> float:
        doublings = round(np.log2(self.extent_mm / _MOUSE_EXTENT_MM))
        return float(f"{mouse_mm * 2.0**doublings:.2g}")
