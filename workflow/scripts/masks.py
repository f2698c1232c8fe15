"""Mask one chunk of crops, and check the masks across views."""

import numpy as np

from ethosplat.carve.summary import summarize
from ethosplat.job import Job, run
from ethosplat.masks.crops import cut_out
from ethosplat.masks.masking import Masker
from ethosplat.progress import Progress
from ethosplat.store import paths
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.files import read_json


def main(job: Job) -> None:
    """Take ``recording= chunk=``."""
    recording, config = job.recording, job.plan.config
    crops = Store(paths.part(recording.name, "crops", job.chunk))
    up = np.array(read_json(paths.rig_file(recording.rig, "floor.json"))["up"])
    masker = Masker(recording.rig, config, job.device)
    writer = StoreWriter(paths.part(recording.name, "masks", job.chunk), job.steps)
    cutouts = StoreWriter(paths.part(recording.name, "cutouts", job.chunk), job.steps)
    progress = Progress(f"Masking {recording.name}, chunk {job.chunk}", len(job.steps))
    for block in crops.blocks(["step", *crops.names], 64):
        masks, verdicts = masker.checked(block)
        writer.append(
            mask=masks,
            view_used=np.array([verdict.used for _, verdict in verdicts]),
            agreement=np.array([verdict.agreement for _, verdict in verdicts]),
            shape_summary=np.array([summarize(v.occupied, stage, up) for stage, v in verdicts]),
            **{name: block[name] for name in ("crop_center", "viewmat", "intrinsics")},
        )
        cutouts.append(crop=cut_out(block["crop"], masks))
        progress.advance(len(masks))
    cutouts.finish()
    writer.finish(
        mask_method=config.masks.method,
        extent_mm=masker.scale.extent_mm,
        voxel_mm=masker.scale.voxel_mm,
    )


if __name__ == "__main__":
    run(main)
