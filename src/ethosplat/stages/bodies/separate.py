"""Decode one chunk of a group's videos, follow each body, and give each its own masks."""

from typing import Any

from ethosplat.masks.group.rows import separated_blocks
from ethosplat.stages.decoding import mask_chunk
from ethosplat.stages.job import Job
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.schema import SLOT


def main(job: Job, writer: ChunkWriter) -> dict[str, Any]:
    return mask_chunk(job, writer, separated_blocks, SLOT + "crop")
