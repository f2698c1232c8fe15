"""Find a rig's floor, and keep a sample of its steps for training."""

from ethosplat.masks.survey import survey
from ethosplat.stages.job import Job
from ethosplat.stages.records import Records
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.files import read_json, write_json
from ethosplat.store.weights import load_info


def main(job: Job) -> None:
    file, recordings = job.writes[0], job.plan.training_recordings(job.rig, with_frames=True)
    found = survey(recordings, job.config, job.device, job.threads)
    writer = StoreWriter(file.with_name("sample.zarr"), range(len(found.sample["mask"])))
    writer.append(**found.sample)
    writer.finish(extent_mm=found.scale.extent_mm, voxel_mm=found.scale.voxel_mm)
    # A model keeps the floors that it was trained on, so a copy of it gives the same results.
    network = job.project.splat_network(job.model)
    floors = [found.floor | {"calibration": job.calibration}]
    if network.exists():
        if Records().is_intact(job, file):  # A new sample is no reason to mask everything again.
            floors.append(read_json(file))
        floors += load_info(network)["floors"].values()
    write_json(file, [floor for floor in floors if floor["calibration"] == job.calibration][-1])
