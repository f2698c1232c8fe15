"""Carve one chunk's colored hulls in the body frame, and turn them into Gaussians."""

from typing import Any

import numpy as np
import torch

from ethosplat.carve.grid import SLOTS
from ethosplat.carve.hull import carve
from ethosplat.carve.views import Views
from ethosplat.masks.rows import read_rows
from ethosplat.progress import Progress
from ethosplat.splat.model import load_network
from ethosplat.splat.tail import add_tails
from ethosplat.stages.job import Job
from ethosplat.stages.records import Records
from ethosplat.store.arrays import Store
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest
from ethosplat.store.scratch import open_scratch

# A small batch stays in a CPU's cache, and a large one keeps a GPU busy.
BATCH = {"cpu": 8, "cuda": 64}


def main(job: Job, writer: ChunkWriter) -> dict[str, Any]:
    recording, name, steps = job.recording, job.recording.name, job.steps
    masks, track = job.open("masks"), job.open("track")
    network = load_network(job.file_of("train"), job.device)
    scale = {key: masks.attributes[key] for key in ("extent_mm", "voxel_mm")}
    progress = Progress(f"Splatting {name}, chunk {job.chunk}", len(steps))
    batch = BATCH[job.device.type]
    for block in read_rows(recording, masks, track, steps, job.threads, _kept_crops(job)):
        views = Views.from_rows(block).to(job.device)
        heights = torch.from_numpy(block["floor_position"][:, 2]).to(job.device)
        for rows in (slice(k, k + batch) for k in range(0, len(heights), batch)):
            hull = carve(views.pick(rows), scale["voxel_mm"])
            gaussians = network(hull, heights[rows], scale["voxel_mm"])
            arrays = gaussians.to_arrays(hull.count.tolist(), SLOTS)
            if "tail" in block:
                tails = np.concatenate([block["tail"][rows], block["tail_color"][rows]], -1)
                add_tails(arrays, tails, block["body_to_world"][rows], scale["voxel_mm"])
            writer.append(**arrays, hull=hull.binned().cpu().numpy())
        progress.advance(len(heights))
    return scale


def _kept_crops(job: Job) -> Store | None:
    """Return the animal's cut-out crops, if the job that decoded them has left them."""
    recording = job.recording
    (decoder,) = job.related("separate") or job.related("masks")
    folder = job.project.scratch(recording.first_member, job.chunk)
    kept = open_scratch(folder, digest(Records().key(decoder)))
    return recording.own_slots(kept) if kept and recording.members else kept
