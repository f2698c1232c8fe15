"""Turn one chunk's hulls into Gaussians."""

import torch

from ethosplat.carve.grid import SLOTS
from ethosplat.carve.hull import Hull
from ethosplat.job import Job, run
from ethosplat.progress import Progress
from ethosplat.splat.model import load_network
from ethosplat.store import paths
from ethosplat.store.arrays import Store, StoreWriter

# A small batch stays in a CPU's cache, and a large one keeps a GPU busy.
BATCH = {"cpu": 8, "cuda": 64}


def main(job: Job) -> None:
    """Write the splats of ``recording=`` and ``chunk=``. Unused slots and invalid steps are NaN."""
    name, batch = job.recording.name, BATCH[job.device.type]
    network = load_network(paths.model_file(job.model, "splat.safetensors"), job.device)
    hulls, track = Store(paths.part(name, "hulls", job.chunk)), Store(paths.store(name, "track"))
    scale = {key: hulls.attributes[key] for key in ("extent_mm", "voxel_mm")}
    heights = torch.from_numpy(track.read("floor_position", track.rows(job.steps))[:, 2])
    writer = StoreWriter(paths.part(name, "splats", job.chunk), job.steps)
    progress = Progress(f"splatting {name}", len(job.steps))
    for rows, height in zip(hulls.blocks(hulls.names, batch), heights.split(batch), strict=True):
        hull = Hull.from_rows(rows).to(job.device)
        gaussians = network(hull, height.to(job.device), scale["voxel_mm"])
        writer.append(**gaussians.to_arrays(hull.count.tolist(), SLOTS))
        progress.advance(len(height))
    writer.finish(**scale, model=job.model)


if __name__ == "__main__":
    run(main)
