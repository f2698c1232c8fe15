"""What the jobs that mask a chunk of video share, for one animal and for a group."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from typing import Any

from ethosplat.masks.methods import open_segmenter
from ethosplat.masks.rows import Rows
from ethosplat.masks.segmenter import Segmenter
from ethosplat.progress import Progress
from ethosplat.side_by_side import side_by_side
from ethosplat.stages.job import Job
from ethosplat.stages.records import Records
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest, read_json
from ethosplat.store.scratch import ScratchWriter
from ethosplat.threads import limit_threads
from ethosplat.wording import listed

Blocks = Callable[[Segmenter, range, Mapping[str, Any]], Iterator[Rows]]


def mask_chunk(job: Job, writer: ChunkWriter, blocks: Blocks, crops: str) -> dict[str, Any]:
    """Write a chunk's ``blocks``, and return its store's attributes.

    The variable named ``crops`` goes to scratch, where it waits for the splats.
    """
    limit_threads(job.threads)  # The libraries that compute may only now have been loaded.
    recording, config = job.recording, job.config
    segmenter = open_segmenter(recording, config, job.device, job.threads)
    views = len(recording.input_cameras) * len(recording.filmed)
    folder = job.project.scratch(recording.name, job.chunk)
    cutouts = ScratchWriter(
        folder, job.steps, views * config.masks.crop_size**2 * 3, config.scratch_gb
    )
    progress = Progress(f"Masking {listed(recording.filmed)}, chunk {job.chunk}", len(job.steps))
    # SAM2's tracker takes one step after another, so there PyTorch gets the threads.
    with nullcontext() if config.masks.method == "sam2" else side_by_side(job.threads):
        for block in blocks(segmenter, job.steps, read_json(job.file_of("survey"))):
            cutouts.append(**{crops: (cut := block.pop(crops))})
            writer.append(**block)
            progress.advance(len(cut))
    cutouts.finish(digest(Records().key(job)))
    scale = {"extent_mm": segmenter.scale.extent_mm, "voxel_mm": segmenter.scale.voxel_mm}
    return scale | {"mask_method": config.masks.method, "precision": segmenter.precisions()}
