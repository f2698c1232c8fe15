"""Embed the splats of one chunk of a recording."""

from typing import Any

from ethosplat.embedding.basis import Basis
from ethosplat.embedding.embedder import Embedder
from ethosplat.progress import Progress
from ethosplat.stages.job import Job
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest
from ethosplat.store.weights import load_info
from ethosplat.threads import limit_threads

BATCH = 56


def main(job: Job, writer: ChunkWriter) -> dict[str, Any]:
    name, basis_file = job.recording.name, job.project.basis(job.model)
    basis, splats = Basis.load(basis_file), job.open("splats")
    embed = Embedder(basis, job.device_name)
    limit_threads(job.threads)  # An older basis has only now loaded PyTorch.
    progress = Progress(f"Embedding {name}, chunk {job.chunk}", len(job.steps))
    for block in splats.blocks(embed.reads, BATCH, job.steps):
        embedding = embed.stored(block, splats.attributes["extent_mm"])
        writer.append(embedding=embedding)
        progress.advance(len(embedding))
    info = load_info(basis_file)
    return {key: info[key] for key in ("basis", "view_size") if key in info} | {
        "basis_digest": digest(basis_file.read_bytes()),
        "embedding_method": basis.method,
    }
