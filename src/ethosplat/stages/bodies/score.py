"""Score one recording's splats."""

from ethosplat.splat.score import score_recording
from ethosplat.stages.job import Job
from ethosplat.store.files import write_json


def main(job: Job) -> None:
    metrics = score_recording(job.recording, job.config, job.device)
    write_json(job.writes[0], metrics)
