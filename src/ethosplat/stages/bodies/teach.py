"""Measure a rig's animal, and let SAM2 teach the networks that find and outline it."""

from ethosplat.checks.depths import depths_of
from ethosplat.masks.methods import train_segmenter
from ethosplat.stages.job import Job


def main(job: Job) -> None:
    recordings = job.plan.training_recordings(job.rig, with_frames=True)
    for k, own in enumerate(recordings):
        clicks = [click for name in own.members for click in job.plan.recordings[name].clicks]
        recordings[k] = own.model_copy(update={"clicks": clicks})
    info = job.provenance("masks", recordings)
    info["bits"] = depths_of(job.plan.recordings[name] for name in job.recordings)
    train_segmenter(job.writes[0], recordings, job.config, job.device, job.threads, info)
