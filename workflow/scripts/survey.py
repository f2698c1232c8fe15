"""Find a rig's floor, and keep a sample of its steps for training."""

from ethosplat.job import Job, run
from ethosplat.masks.survey import survey
from ethosplat.store import paths
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.files import write_json


def main(job: Job) -> None:
    """Take ``rig=``."""
    rig = job.args["rig"]
    found = survey(job.plan.training_recordings(rig), job.plan.config, job.device, job.threads)
    writer = StoreWriter(paths.rig_file(rig, "sample.zarr"), range(len(found.sample["mask"])))
    writer.append(**found.sample)
    writer.finish(extent_mm=found.scale.extent_mm, voxel_mm=found.scale.voxel_mm)
    write_json(paths.rig_file(rig, "floor.json"), found.floor)


if __name__ == "__main__":
    run(main)
