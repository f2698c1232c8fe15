"""Decode one chunk, crop around the animal, mask it, and check the masks across views."""

from ethosplat.masks.methods import open_segmenter
from ethosplat.masks.rows import masked_blocks
from ethosplat.progress import Progress
from ethosplat.stages.handover import origin, setup
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest, read_json
from ethosplat.store.scratch import ScratchWriter


def main(job: Job) -> None:
    """Take ``recording= chunk=``. Unmasked crops never reach the disk."""
    recording, config = job.recording, job.plan.config
    name, chunk = recording.name, recording.stored("masks", job.chunk)
    floor = read_json(paths.rig_file(recording.rig, "floor.json"))
    up = floor["up"]
    weights = paths.segmenter(job.model, recording.rig).read_bytes()
    source = digest(read_json(paths.spec(name, job.chunk)), up, weights)
    if chunk.is_current(source):
        return
    segmenter = open_segmenter(recording, config, job.device, job.threads)
    writer = ChunkWriter(chunk)
    step_bytes = len(recording.input_cameras) * config.masks.crop_size**2 * 3
    cutouts = ScratchWriter(
        paths.scratch(name, job.chunk), job.steps, step_bytes, config.scratch_gb
    )
    progress = Progress(f"Masking {name}, chunk {job.chunk}", len(job.steps))
    for block in masked_blocks(segmenter, job.steps, floor):
        cutouts.append(crop=block.pop("crop"))
        writer.append(**block)
        progress.advance(len(block["mask"]))
    cutouts.finish(source)
    writer.finish(
        source,
        mask_method=config.masks.method,
        extent_mm=segmenter.scale.extent_mm,
        voxel_mm=segmenter.scale.voxel_mm,
        setup=setup(recording.calibration, config),
        origin=digest(origin(recording, config), up, weights),
    )


if __name__ == "__main__":
    run(main)
