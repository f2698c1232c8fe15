"""Carve one chunk's colored hulls in the body frame, and turn them into Gaussians."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from ethosplat.carve.grid import SLOTS
from ethosplat.carve.hull import carve
from ethosplat.carve.views import Views
from ethosplat.compute import precision
from ethosplat.masks.rows import Rows, read_rows
from ethosplat.progress import Progress
from ethosplat.side_by_side import in_order, side_by_side
from ethosplat.splat.model import load_network
from ethosplat.splat.network import SplatNetwork
from ethosplat.splat.rounding import round_splats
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
    blocks = read_rows(recording, masks, track, steps, job.threads, _kept_crops(job))
    batches = (own for block in blocks for own in _split(block, BATCH[job.device.type]))
    with side_by_side(job.threads):
        for arrays in in_order(partial(_splats, network, scale["voxel_mm"], job.device), batches):
            writer.append(**arrays)
            progress.advance(len(arrays["hull"]))
    return scale | {"precision": [precision(job.device)]}


def _split(block: Rows, length: int) -> Iterator[Rows]:
    for first in range(0, len(block["valid"]), length):
        yield {name: values[first : first + length] for name, values in block.items()}


def _splats(network: SplatNetwork, voxel_mm: float, device: torch.device, rows: Rows) -> Rows:
    hull = carve(Views.from_rows(rows).to(device), voxel_mm)
    heights = torch.from_numpy(rows["floor_position"][:, 2]).to(device)
    arrays = network(hull, heights, voxel_mm).to_arrays(hull.count.tolist(), SLOTS)
    if "tail" in rows:
        tails = np.concatenate([rows["tail"], rows["tail_color"]], -1)
        add_tails(arrays, tails, rows["body_to_world"], voxel_mm)
    return round_splats(arrays, voxel_mm) | {"hull": hull.binned().cpu().numpy()}


def _kept_crops(job: Job) -> Store | None:
    """Return the animal's cut-out crops, if the job that decoded them has left them."""
    recording = job.recording
    (decoder,) = job.related("separate") or job.related("masks")
    folder = job.project.scratch(recording.first_member, job.chunk)
    kept = open_scratch(folder, digest(Records().key(decoder)))
    return recording.own_slots(kept) if kept and recording.members else kept
