"""Decode one chunk, crop around the animal, mask it, and check the masks across views."""

from typing import Any

from ethosplat.masks.methods import open_segmenter
from ethosplat.masks.rows import masked_blocks
from ethosplat.progress import Progress
from ethosplat.stages.job import Job
from ethosplat.stages.records import Records
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest, read_json
from ethosplat.store.scratch import ScratchWriter


def main(job: Job, writer: ChunkWriter) -> dict[str, Any]:
    recording, config, name = job.recording, job.config, job.recording.name
    segmenter = open_segmenter(recording, config, job.device, job.threads)
    step_bytes = len(recording.input_cameras) * config.masks.crop_size**2 * 3
    folder = job.project.scratch(name, job.chunk)
    cutouts = ScratchWriter(folder, job.steps, step_bytes, config.scratch_gb)
    progress = Progress(f"Masking {name}, chunk {job.chunk}", len(job.steps))
    for block in masked_blocks(segmenter, job.steps, read_json(job.file_of("survey"))):
        cutouts.append(crop=block.pop("crop"))
        writer.append(**block)
        progress.advance(len(block["mask"]))
    cutouts.finish(digest(Records().key(job)))
    scale = {"extent_mm": segmenter.scale.extent_mm, "voxel_mm": segmenter.scale.voxel_mm}
    return scale | {"mask_method": config.masks.method}
