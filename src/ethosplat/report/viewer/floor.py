"""What the viewer shows under Zones: a recording's floor, its path, and the outlines on it."""

import base64
import io
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from ethosplat.errors import InputError
from ethosplat.place.floor_frames import moved_to
from ethosplat.place.top_view import load_top_view, rig_view
from ethosplat.place.whereabouts import Whereabouts
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan, Recording
from ethosplat.project.sheet import read_sheet
from ethosplat.project.zone_file import read_zones
from ethosplat.project.zones import Zone
from ethosplat.report.viewer.packing import pack_table

_PRECISION = 1e-3  # of the crop's extent, to which the path is sent


def describe_floor(recording: Recording) -> dict[str, Any]:
    """Return a recording's picture of the floor, or else its rig's, and the animal's places."""
    project, animal = recording.project, Whereabouts(recording, [])
    names = [recording.name]
    with suppress(InputError):
        names = [e.name for e in read_sheet(project.sheet)[0] if e.rig == recording.rig] or names
    own = load_top_view(project.floor_picture(recording.name), animal.floor)
    picture: dict[str, Any] | None = None
    if view := own or rig_view([project.floor_picture(name) for name in names], animal.floor):
        Image.fromarray(view.image).save(file := io.BytesIO(), "png", compress_level=1)
        picture = {"url": f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"}
        picture |= {"bounds": view.bounds, "borrowed": not own}
    places = pack_table(np.nan_to_num(animal.trail.position), [_PRECISION * animal.extent_mm] * 2)
    return {
        "floor": animal.floor,
        "rig": recording.rig,
        "recordings": names,
        "picture": picture,
        "places": places,
        "extent": animal.extent_mm,
        "reach": {kind: animal.usual_reach_mm(kind) for kind in ("object", "wall")},
    }


def zone_state(project: Project, name: str) -> dict[str, Any]:
    """Return a recording's zones as they are ``stored``, and as ``placed`` on its present floor."""
    zones, applied, listed = read_zones(project.zones), list[Zone](), []
    with suppress(OSError, ValueError):
        applied = Plan.load(project).zones
    if zones:
        recording = Recording.load(project, name)
        animal = Whereabouts(recording, [])
        for zone in (zone for zone in zones if zone.covers(recording.rig, name)):
            moved = moved_to(animal.floor, zone, animal.extent_mm)
            listed.append({"stored": zone.model_dump(), "placed": moved and moved.model_dump()})
    names = sorted({zone.name for zone in zones})
    return {"zones": listed, "zoneNames": names, "zonesChanged": zones != applied}
