"""Score one recording's splats."""

from ethosplat.splat.score import score_recording
from ethosplat.stages.job import Job
from ethosplat.store.files import move_aside, write_json


def main(job: Job) -> None:
    metrics = score_recording(job.recording, job.config, job.device, job.threads)
    if job.lacks_video:  # Scores that are outdated or edited cannot be made again either.
        folder = job.writes[0].parent
        move_aside(job.writes, folder, job.project.outdated / folder.name)
    write_json(job.writes[0], metrics)
