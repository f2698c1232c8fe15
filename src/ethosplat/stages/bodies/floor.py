"""Draw a recording's floor from above, without the animal."""

from contextlib import suppress

import numpy as np

from ethosplat.errors import RecordingError
from ethosplat.place.floor_frames import floor_name
from ethosplat.place.top_view import FloorMosaic, blank_view, load_top_view
from ethosplat.project.frames import cheap_steps, read_steps
from ethosplat.sampling import evenly, most_varied
from ethosplat.stages.job import Job

_CANDIDATES = 48  # steps, among which the animal's places are compared
_FEWEST = 10  # of them, which do if they are keyframes and so quick to decode
_FRAMES = 8  # of each camera, whose median is taken


def main(job: Job) -> None:
    recording, track, (file,) = job.recording, job.open("track"), job.writes
    to_floor = np.array(track.attributes["world_to_floor"])
    floor = floor_name(recording, to_floor)
    if recording.archived:  # A picture cannot be made again, so it stays.
        (load_top_view(file, floor) or blank_view(floor)).save(file)
        return
    valid, places = track.read("valid"), track.read("floor_position")
    rows = np.array(cheap_steps(recording, _CANDIDATES, _FEWEST)) - recording.start
    if valid.any():  # At other steps, the arena may hold a hand, or the animal may be anywhere.
        rows = rows[valid[rows]] if valid[rows].any() else evenly(np.flatnonzero(valid), _FRAMES)
        rows = np.sort(rows[most_varied(places[rows, :2], _FRAMES)])
    rows = evenly(rows, _FRAMES)
    centers = (places[rows] - to_floor[:3, 3]) @ to_floor[:3, :3]
    cameras, extent_mm = recording.cameras(), job.open("masks").attributes["extent_mm"]
    mosaic = FloorMosaic(cameras, to_floor, places[valid, :2], extent_mm)
    for name, camera in zip(recording.input_cameras, cameras, strict=True):
        frames = zip(read_steps(recording, track.steps[rows], 1, [name]), centers, strict=True)
        with suppress(RecordingError):  # A picture can do without a camera that fails to decode.
            mosaic.add(camera, ((own.rgb(), at) for (own,), at in frames if not own.missing))
    mosaic.finish(floor).save(file)
