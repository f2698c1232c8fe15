"""Train a model's splat network on the samples of its rigs."""

from ethosplat.splat.model import fine_tune, read_sample, save_network
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.files import read_json


def main(job: Job) -> None:
    """Write ``splat.safetensors``, going on from a checkpoint if an earlier try left one."""
    config, recordings = job.plan.config, job.plan.training_recordings()
    rigs = sorted({recording.rig for recording in recordings})
    samples = [read_sample(paths.rig_file(rig, "sample.zarr")) for rig in rigs]
    checkpoint = paths.WORK / "checkpoints" / job.model / "splat.safetensors"
    network = fine_tune(samples, config.splat.iterations, config.model.seed, job.device, checkpoint)
    path = paths.model_file(job.model, "splat.safetensors")
    floors = [read_json(paths.rig_file(rig, "floor.json")) for rig in rigs]
    provenance = job.provenance("splat", recordings)
    save_network(path, network, provenance | {"floors": {f["calibration"]: f for f in floors}})
    checkpoint.unlink(missing_ok=True)


if __name__ == "__main__":
    run(main)
