"""Carve one chunk's colored hulls in the body frame, and turn them into Gaussians."""

from typing import Any

import numpy as np
import torch

from ethosplat.carve.grid import SLOTS
from ethosplat.carve.hull import carve
from ethosplat.carve.views import Views
from ethosplat.compute import precision
from ethosplat.masks.rows import Rows, read_rows
from ethosplat.splat.model import load_network
from ethosplat.splat.rounding import round_splats
from ethosplat.splat.tail import add_tails
from ethosplat.stages.batches import write_batches
from ethosplat.stages.job import Job
from ethosplat.stages.records import Records
from ethosplat.store.arrays import Store
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest
from ethosplat.store.scratch import open_scratch


def main(job: Job, writer: ChunkWriter) -> dict[str, Any]:
    masks, track = job.open("masks"), job.open("track")
    network = load_network(job.file_of("train"), job.device)
    scale = {key: masks.attributes[key] for key in ("extent_mm", "voxel_mm")}
    voxel_mm = scale["voxel_mm"]

    def splat(rows: Rows, _: slice) -> Rows:
        hull = carve(Views.from_rows(rows).to(job.device), voxel_mm)
        heights = torch.from_numpy(rows["floor_position"][:, 2]).to(job.device)
        arrays = network(hull, heights, voxel_mm).to_arrays(hull.count.tolist(), SLOTS)
        if "tail" in rows:
            tails = np.concatenate([rows["tail"], rows["tail_color"]], -1)
            add_tails(arrays, tails, rows["body_to_world"], voxel_mm)
        return round_splats(arrays, voxel_mm) | {"hull": hull.binned().cpu().numpy()}

    blocks = read_rows(job.recording, masks, track, job.steps, job.threads, _kept_crops(job))
    write_batches(job, writer, "Splatting", splat, blocks)
    return scale | {"precision": [precision(job.device)]}


def _kept_crops(job: Job) -> Store | None:
    """Return the animal's cut-out crops, if the job that decoded them has left them."""
    recording = job.recording
    (decoder,) = job.related("separate") or job.related("masks")
    folder = job.project.scratch(recording.first_member, job.chunk)
    kept = open_scratch(folder, digest(Records().key(decoder)))
    return recording.own_slots(kept) if kept and recording.members else kept
