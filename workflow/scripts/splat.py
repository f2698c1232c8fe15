"""Carve one chunk's colored hulls in the body frame, and turn them into Gaussians."""

import torch

from ethosplat.carve.grid import SLOTS
from ethosplat.carve.hull import carve
from ethosplat.carve.views import Views
from ethosplat.masks.rows import read_rows
from ethosplat.progress import Progress
from ethosplat.splat.model import load_network
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths, scratch
from ethosplat.store.arrays import Store
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest
from ethosplat.track.trajectory import pose_bytes

# A small batch stays in a CPU's cache, and a large one keeps a GPU busy.
BATCH = {"cpu": 8, "cuda": 64}


def main(job: Job) -> None:
    """Write the splats of ``recording=`` and ``chunk=``. Unused slots and invalid steps are NaN."""
    recording, name, steps = job.recording, job.recording.name, job.steps
    masks, track = Store(paths.store(name, "masks")), Store(paths.store(name, "track"))
    weights, chunk = (
        paths.model_file(job.model, "splat.safetensors"),
        recording.stored("splats", job.chunk),
    )
    masked, waiting = recording.stored("masks", job.chunk).source(), paths.scratch(name, job.chunk)
    floor = track.attributes["world_to_floor"]
    source = digest(masked, pose_bytes(track, steps), floor, weights.read_bytes())
    if not chunk.is_current(source):
        network, writer = load_network(weights, job.device), ChunkWriter(chunk)
        scale = {key: masks.attributes[key] for key in ("extent_mm", "voxel_mm")}
        progress, batch = (
            Progress(f"Splatting {name}, chunk {job.chunk}", len(steps)),
            BATCH[job.device.type],
        )
        kept = scratch.open_scratch(waiting, masked)
        for block in read_rows(recording, masks, track, steps, job.threads, kept):
            views = Views.from_rows(block).to(job.device)
            heights = torch.from_numpy(block["floor_position"][:, 2]).to(job.device)
            for rows in (slice(k, k + batch) for k in range(0, len(heights), batch)):
                hull = carve(views.pick(rows), scale["voxel_mm"])
                gaussians = network(hull, heights[rows], scale["voxel_mm"])
                arrays = gaussians.to_arrays(hull.count.tolist(), SLOTS)
                writer.append(**arrays, hull=hull.binned().cpu().numpy())
            progress.advance(len(heights))
        writer.finish(
            source, **scale, origin=digest(masks.attributes["origin"], weights.read_bytes())
        )
    scratch.discard(waiting)


if __name__ == "__main__":
    run(main)
