"""Names for floor frames, by which a zone stays on its spot when the floor is found anew.

A name holds a digest of the cameras' places, which stands for the calibration's frame, and up and
the floor's height in that frame. So it alone says where a zone lies, even if the results are gone.
"""

import numpy as np

from ethosplat.project.plan import Recording
from ethosplat.project.zones import Zone
from ethosplat.rig.camera import Camera
from ethosplat.store.files import digest, read_json
from ethosplat.track.floor import floor_frame

# Of the crop's extent: how far a zone's former floor may lie above or below the present one.
# Beyond that, the picture that it was drawn on was too distorted to trust.
_OFF_THE_FLOOR = 0.06
_DECIMALS = 2  # of a millimeter


def floor_name(recording: Recording, world_to_floor: np.ndarray) -> str:
    """Name the floor frame that a (4, 4) matrix maps the world of a recording's rig to."""
    cameras = read_json(recording.project.rig_file(recording.rig, "cameras.json")).values()
    places = sorted((Camera.from_dict(own).position.round(1) + 0.0).tolist() for own in cameras)
    up = "/".join(f"{value:z.5f}" for value in world_to_floor[2, :3])
    return f"floor/{digest(places)[:8]}/{up}/{-world_to_floor[2, 3]:z.2f}"


def moved_to(floor: str, zone: Zone, extent_mm: float) -> Zone | None:
    """Return a zone in another floor frame, or None if its place there is not known."""
    if zone.floor == floor:
        return zone
    (world, new), (former_world, old) = _parse(floor), _parse(zone.floor)
    if world != former_world or not np.isfinite(old).all():
        return None
    change = (new @ np.linalg.inv(old))[:3, [0, 1, 3]]

    def moved(points: object) -> np.ndarray:
        return np.asarray(points) @ change[:, :2].T + change[:, 2]

    outline = moved(zone.geometry().exterior.coords[:-1])
    if np.abs(outline[:, 2]).max() > _OFF_THE_FLOOR * extent_mm:
        return None
    # The axes turn a little, so a rectangle no longer follows them.
    shape, points = ("circle", moved(zone.points)) if zone.radius else ("polygon", outline)
    corners = tuple(map(tuple, points[:, :2].round(_DECIMALS).tolist()))
    return zone.model_copy(update={"shape": shape, "points": corners, "floor": floor})


def _parse(name: str) -> tuple[str, np.ndarray]:
    _, world, *numbers = name.split("/")
    up, height_mm = np.array(numbers[:3], float), float(numbers[3])
    with np.errstate(invalid="ignore"):
        return world, floor_frame(up / np.linalg.norm(up), height_mm)
