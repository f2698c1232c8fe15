"""Decode one chunk, crop around the animal, mask it, and check the masks across views."""

import numpy as np

from ethosplat.masks.masking import Masker
from ethosplat.masks.rows import company_of, row_of, stacked
from ethosplat.progress import Progress
from ethosplat.stages.handover import origin, setup
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest, read_json
from ethosplat.store.scratch import ScratchWriter
from ethosplat.track.other_bodies import Arena


def main(job: Job) -> None:
    """Take ``recording= chunk=``. Unmasked crops never reach the disk."""
    recording, config = job.recording, job.plan.config
    name, chunk = recording.name, recording.stored("masks", job.chunk)
    floor = read_json(paths.rig_file(recording.rig, "floor.json"))
    up = floor["up"]
    segmenter = paths.segmenter(job.model, recording.rig).read_bytes()
    source = digest(read_json(paths.spec(name, job.chunk)), up, segmenter)
    if chunk.is_current(source):
        return
    masker, writer = Masker(recording, config, job.device, job.threads), ChunkWriter(chunk)
    eyes = masker.eyes
    arena = Arena(eyes.cameras, eyes.thumbnail_sizes, eyes.scale, np.array(floor["world_to_floor"]))
    step_bytes = len(recording.input_cameras) * config.masks.crop_size**2 * 3
    cutouts = ScratchWriter(
        paths.scratch(name, job.chunk), job.steps, step_bytes, config.scratch_gb
    )
    progress, rows = Progress(f"Masking {name}, chunk {job.chunk}", len(job.steps)), []
    for shot, verdict in masker.consecutive(job.steps):
        company = company_of(shot, verdict, masker.lookout, arena)
        rows.append(row_of(shot, verdict, np.array(up)) | company)
        if len(rows) == 16 or shot.step == job.steps[-1]:
            block, rows = stacked(rows), []
            cutouts.append(crop=block.pop("crop"))
            writer.append(**block)
        progress.advance()
    cutouts.finish(source)
    writer.finish(
        source,
        mask_method=config.masks.method,
        extent_mm=masker.scale.extent_mm,
        voxel_mm=masker.scale.voxel_mm,
        setup=setup(recording.calibration, config),
        origin=digest(origin(recording, config), up, segmenter),
    )


if __name__ == "__main__":
    run(main)
