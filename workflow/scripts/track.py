"""Find a recording's valid steps, and the body's center and heading in each."""

import numpy as np

from ethosplat.carve.scale import Scale
from ethosplat.carve.track import build_track, track_table
from ethosplat.job import Job, run
from ethosplat.store import paths
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.files import read_json
from ethosplat.store.schema import REASONS
from ethosplat.store.weights import load_info
from ethosplat.video.probe import frame_times


def main(job: Job) -> None:
    """Take ``recording=``."""
    recording = job.recording
    masks = Store(paths.store(recording.name, "masks"))
    floor = read_json(paths.rig_file(recording.rig, "floor.json"))
    scale = Scale(**load_info(paths.segmenter(job.model, recording.rig))["scale"])
    times = masks.steps / recording.fps
    if not recording.fps_from_sheet:
        times = frame_times(recording.videos[recording.input_cameras[0]].files)[masks.steps]
    small = {n: masks.read(n) for n in ("shape_summary", "view_used", "agreement", "crop_center")}
    track = build_track(small, times, recording.fps, scale, np.array(floor["world_to_floor"]))

    table = track_table(masks.steps, track)
    table.to_csv(paths.recording_file(recording.name, "track.csv"), index=False)
    writer = StoreWriter(paths.store(recording.name, "track"), masks.steps)
    writer.append(**track)
    writer.finish(
        **job.attributes, reasons=REASONS, up=floor["up"], world_to_floor=floor["world_to_floor"]
    )


if __name__ == "__main__":
    run(main)
