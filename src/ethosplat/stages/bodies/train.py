"""Train a model's splat network on the samples of its rigs."""

from ethosplat.splat.model import fine_tune, read_sample, save_network, teaching_samples
from ethosplat.stages.job import Job
from ethosplat.store.files import read_json


def main(job: Job) -> None:
    config, recordings = job.config, job.plan.training_recordings()
    files = [survey.writes[0] for survey in sorted(job.reads["survey"], key=lambda own: own.rig)]
    samples = [read_sample(file.with_name("sample.zarr")) for file in files]
    checkpoint = job.project.work / "checkpoints" / job.model / "splat.safetensors"
    iterations, seed = config.splat.iterations, config.model.seed
    network = fine_tune(samples if iterations else [], iterations, seed, job.device, checkpoint)
    floors = {floor["calibration"]: floor for floor in map(read_json, files)}
    about = {"floors": floors, "fine_tuned": bool(teaching_samples(samples))}
    save_network(job.writes[0], network, job.provenance("splat", recordings) | about)
    checkpoint.unlink(missing_ok=True)
