"""Find a rig's floor, and keep a sample of its steps for training."""

from ethosplat.masks.survey import survey
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.files import write_json
from ethosplat.store.weights import load_info


def main(job: Job) -> None:
    """Take ``rig=``."""
    rig = job.args["rig"]
    recordings = job.plan.training_recordings(rig)
    found = survey(recordings, job.plan.config, job.device, job.threads)
    writer = StoreWriter(paths.rig_file(rig, "sample.zarr"), range(len(found.sample["mask"])))
    writer.append(**found.sample)
    writer.finish(extent_mm=found.scale.extent_mm, voxel_mm=found.scale.voxel_mm)
    # A model keeps the floors that it was trained on, so a copy of it gives the same results.
    network, calibration = (
        paths.model_file(job.model, "splat.safetensors"),
        recordings[0].calibration,
    )
    floors = load_info(network)["floors"] if network.exists() else {}
    floor = floors.get(calibration, found.floor | {"calibration": calibration})
    write_json(paths.rig_file(rig, "floor.json"), floor)


if __name__ == "__main__":
    run(main)
