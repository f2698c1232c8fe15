"""Measure the body's height and volume from a recording's splats, and complete ``track.csv``."""

import numpy as np

from ethosplat.progress import Progress
from ethosplat.splat.body import measure_body
from ethosplat.stages.job import Job
from ethosplat.store.arrays import StoreWriter
from ethosplat.track.table import write_table

_BLOCK = 224  # steps that are read at a time


def main(job: Job) -> None:
    track, splats = job.open("track"), job.open("splats")
    voxel_mm = splats.attributes["voxel_mm"]
    progress = Progress(f"Measuring the body of {job.recording.name}", len(track.steps))
    blocks = []
    for block in splats.blocks(("means", "opacities"), _BLOCK):
        steps = zip(block["means"], block["opacities"], strict=True)
        blocks.append(np.array([measure_body(*gaussians, voxel_mm) for gaussians in steps]))
        progress.advance(len(blocks[-1]))
    volume, top = np.where(track.read("valid"), np.concatenate(blocks).T, np.nan)

    store, table = job.writes
    writer = StoreWriter(store, track.steps)
    writer.append(height_mm=track.read("floor_position")[:, 2] + top, volume_mm3=volume)
    writer.finish(**job.attributes)
    write_table(table, track, job.open("body"))
