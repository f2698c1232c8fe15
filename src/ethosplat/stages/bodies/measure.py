"""Measure the body's height and volume from a recording's splats, and complete ``track.csv``."""

import numpy as np

from ethosplat.progress import Progress, log
from ethosplat.splat.body import measure_body
from ethosplat.splat.implant import implant_of, without_implant
from ethosplat.stages.job import Job
from ethosplat.store.arrays import StoreWriter
from ethosplat.track.table import write_table

_BLOCK = 224  # steps that are read at a time


def main(job: Job) -> None:
    track, splats = job.open("track"), job.open("splats")
    voxel_mm = splats.attributes["voxel_mm"]
    valid, heights = track.read("valid"), track.read("floor_position")[:, 2]
    if implant := implant_of(track, splats):
        log.info(f"{job.recording.name} wears a head implant, which its measures leave out.")

    progress = Progress(f"Measuring the body of {job.recording.name}", len(track.steps))
    blocks = []
    for block in splats.blocks(("means", "opacities"), _BLOCK):
        bodies = [
            measure_body(means, without_implant(means, opacities, voxel_mm, implant), voxel_mm)
            for means, opacities in zip(block["means"], block["opacities"], strict=True)
        ]
        blocks.append(np.array(bodies))
        progress.advance(len(blocks[-1]))
    volume, top = np.where(valid, np.concatenate(blocks).T, np.nan)

    store, table = job.writes
    writer = StoreWriter(store, track.steps)
    writer.append(height_mm=heights + top, volume_mm3=volume)
    writer.finish(**job.attributes, implant=implant is not None)
    write_table(table, track, job.open("body"))
