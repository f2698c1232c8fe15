"""Draw a recording's floor from above, without the animals."""

from contextlib import suppress

import numpy as np

from ethosplat.errors import RecordingError
from ethosplat.place.floor_frames import floor_name
from ethosplat.place.top_view import FloorMosaic, blank_view, load_top_view
from ethosplat.project.frames import cheap_steps, read_steps
from ethosplat.sampling import evenly, most_varied
from ethosplat.stages.job import Job
from ethosplat.store.arrays import Store

_CANDIDATES = 48  # steps, among which the animal's places are compared
_FEWEST = 10  # of them, which do if they are keyframes and so quick to decode
_FRAMES = 8  # of each camera, whose median is taken


def main(job: Job) -> None:
    recording, tracks = job.recording, [member.open("track") for member in job.members]
    to_floor = np.array(tracks[0].attributes["world_to_floor"])
    floor = floor_name(recording, to_floor)
    if recording.archived:  # A picture cannot be made again, so it stays.
        kept = filter(None, (load_top_view(file, floor) for file in job.writes))
        view = next(kept, None) or blank_view(floor)
    else:
        view = _mosaic(job, tracks, to_floor).finish(floor)
    for file in job.writes:
        view.save(file)


def _mosaic(job: Job, tracks: list[Store], to_floor: np.ndarray) -> FloorMosaic:
    recording = job.recording
    found = np.stack([track.read("valid") for track in tracks], 1)
    places = np.stack([track.read("floor_position") for track in tracks], 1)
    valid = np.logical_and.reduce(found, axis=1)
    rows = np.array(cheap_steps(recording, _CANDIDATES, _FEWEST)) - recording.start
    if valid.any():  # At other steps, the arena may hold a hand, or the animal may be anywhere.
        rows = rows[valid[rows]] if valid[rows].any() else evenly(np.flatnonzero(valid), _FRAMES)
        rows = np.sort(rows[most_varied(places[rows, :, :2].reshape(len(rows), -1), _FRAMES)])
    rows = evenly(rows, _FRAMES)
    centers = (places[rows] - to_floor[:3, 3]) @ to_floor[:3, :3]
    cameras, extent_mm = recording.cameras(), job.open("masks").attributes["extent_mm"]
    mosaic = FloorMosaic(cameras, to_floor, places[found, :2], extent_mm)
    for name, camera in zip(recording.input_cameras, cameras, strict=True):
        frames = zip(read_steps(recording, tracks[0].steps[rows], 1, [name]), centers, strict=True)
        with suppress(RecordingError):  # A picture can do without a camera that fails to decode.
            mosaic.add(camera, ((own.rgb(), at) for (own,), at in frames if not own.missing))
    return mosaic
