"""Embed the splats of one chunk of a recording."""

from ethosplat.embedding.basis import Basis
from ethosplat.embedding.embedder import Embedder
from ethosplat.job import Job, run
from ethosplat.progress import Progress
from ethosplat.render.gaussians import Gaussians
from ethosplat.store import paths
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.weights import load_info

BATCH = 56


def main(job: Job) -> None:
    """Write the chunk's part of embedding.zarr."""
    name, basis_file = job.recording.name, paths.model_file(job.model, "basis.safetensors")
    basis, splats = Basis.load(basis_file), Store(paths.store(name, "splats"))
    embed = Embedder(basis, job.device)
    writer = StoreWriter(paths.part(name, "embedding", job.chunk), job.steps)
    progress = Progress(f"{name}: embedding", len(job.steps))
    for block in splats.blocks(Gaussians._fields, BATCH, job.steps):
        embedding = embed.stored(block, splats.attributes["extent_mm"])
        writer.append(embedding=embedding)
        progress.advance(len(embedding))
    writer.finish(
        model=job.model,
        basis=load_info(basis_file)["basis"],
        view_size=basis.view_size,
        embedding_method="fast" if basis.apprentice else "exact",
    )


if __name__ == "__main__":
    run(main)
