"""Draw a recording's pictures and movies."""

from ethosplat.project.labeling import timed_bouts
from ethosplat.project.naming import is_named
from ethosplat.report.figures.pictures import draw_pictures
from ethosplat.stages.job import Job


def main(job: Job) -> None:
    recording, notes = job.recording, job.plan.annotations[job.recording.name]
    scored = timed_bouts(recording, notes) if is_named(recording) else []
    draw_pictures(recording, scored, job.device, job.threads)
