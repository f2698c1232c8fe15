"""Train a model's splat network on the samples of its rigs."""

from ethosplat.splat.model import fine_tune, read_sample, save_network
from ethosplat.stages.job import Job
from ethosplat.store.files import read_json


def main(job: Job) -> None:
    config, recordings = job.config, job.plan.training_recordings()
    rigs = sorted({recording.rig for recording in recordings})
    samples = [read_sample(job.project.rig_file(rig, "sample.zarr")) for rig in rigs]
    checkpoint = job.project.work / "checkpoints" / job.model / "splat.safetensors"
    network = fine_tune(samples, config.splat.iterations, config.model.seed, job.device, checkpoint)
    path = job.project.splat_network(job.model)
    floors = [read_json(job.project.rig_file(rig, "floor.json")) for rig in rigs]
    provenance = job.provenance("splat", recordings)
    save_network(path, network, provenance | {"floors": {f["calibration"]: f for f in floors}})
    checkpoint.unlink(missing_ok=True)
