"""Decode one chunk, crop around the animal, mask it, and check the masks across views.

A group's member only copies the masks of the slots that hold it.
"""

from typing import Any

from ethosplat.stages.job import Job
from ethosplat.store.chunks import ChunkWriter

_BLOCK = 64  # steps that are copied at a time
_ATTRIBUTES = ("extent_mm", "voxel_mm", "mask_method", "precision")


def main(job: Job, writer: ChunkWriter) -> dict[str, Any]:
    if job.recording.members:
        own = job.recording.own_slots(job.recording.open("group"))
        for block in own.blocks(own.names, _BLOCK, job.steps):
            writer.append(**block)
        return {name: own.attributes[name] for name in _ATTRIBUTES if name in own.attributes}

    # These load PyTorch, which takes longer than the copying.
    from ethosplat.masks.rows import masked_blocks
    from ethosplat.stages.decoding import mask_chunk

    return mask_chunk(job, writer, masked_blocks, "crop")
