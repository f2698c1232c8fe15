"""Embed the splats of one chunk of a recording."""

from ethosplat.embedding.basis import Basis
from ethosplat.embedding.embedder import Embedder
from ethosplat.progress import Progress
from ethosplat.render.gaussians import Gaussians
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.arrays import Store
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest
from ethosplat.store.weights import load_info

BATCH = 56


def main(job: Job) -> None:
    """Take ``recording= chunk=``."""
    name, basis_file = job.recording.name, paths.model_file(job.model, "basis.safetensors")
    chunk = job.recording.stored("embedding", job.chunk)
    source = digest(job.recording.stored("splats", job.chunk).source(), basis_file.read_bytes())
    if chunk.is_current(source):
        return
    basis, splats = Basis.load(basis_file), Store(paths.store(name, "splats"))
    embed = Embedder(basis, job.device)
    writer = ChunkWriter(chunk)
    progress = Progress(f"Embedding {name}, chunk {job.chunk}", len(job.steps))
    for block in splats.blocks(Gaussians._fields, BATCH, job.steps):
        embedding = embed.stored(block, splats.attributes["extent_mm"])
        writer.append(embedding=embedding)
        progress.advance(len(embedding))
    writer.finish(
        source,
        origin=digest(splats.attributes["origin"], basis_file.read_bytes()),
        basis=load_info(basis_file)["basis"],
        basis_digest=digest(basis_file.read_bytes()),
        view_size=basis.view_size,
        embedding_method="fast" if basis.distilled else "exact",
    )


if __name__ == "__main__":
    run(main)
