"""Embed the splats of one chunk of a recording."""

from ethosplat.embedding.basis import Basis
from ethosplat.embedding.features import BATCH_STEPS, Featurizer
from ethosplat.job import Job, run
from ethosplat.progress import Progress
from ethosplat.render.gaussians import Gaussians
from ethosplat.store import paths
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.weights import load_info


def main(job: Job) -> None:
    """Write the chunk's part of embedding.zarr."""
    name, basis_file = job.recording.name, paths.model_file(job.model, "basis.safetensors")
    basis, splats = Basis.load(basis_file), Store(paths.store(name, "splats"))
    featurize = Featurizer(basis.view_size, job.device)
    writer = StoreWriter(paths.part(name, "embedding", job.chunk), job.steps)
    progress = Progress(f"{name}: embedding", len(job.steps))
    for block in splats.blocks(Gaussians._fields, BATCH_STEPS, job.steps):
        features = featurize(
            Gaussians.from_arrays(block, job.device), splats.attributes["extent_mm"]
        )
        writer.append(embedding=basis(features))
        progress.advance(len(features))
    writer.finish(model=job.model, basis=load_info(basis_file)["basis"], view_size=basis.view_size)


if __name__ == "__main__":
    run(main)
