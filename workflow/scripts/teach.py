"""Measure a rig's animal, and let SAM2 teach the networks that find and outline it."""

from ethosplat.checks.depths import depths_of
from ethosplat.masks.methods import train_segmenter
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths


def main(job: Job) -> None:
    """Take ``rig=``."""
    rig, config = job.args["rig"], job.plan.config
    recordings, path = job.plan.training_recordings(rig), paths.segmenter(job.model, rig)
    info = job.provenance("masks", recordings)
    info["bits"] = depths_of(r for r in job.plan.recordings.values() if r.rig == rig)
    train_segmenter(path, recordings, config, job.device, job.threads, info)


if __name__ == "__main__":
    run(main)
