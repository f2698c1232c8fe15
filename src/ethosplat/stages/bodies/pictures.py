"""Draw a recording's pictures and movies."""

from ethosplat.project.labeling import timed_bouts
from ethosplat.report.figures.pictures import draw_pictures
from ethosplat.stages.job import Job


def main(job: Job) -> None:
    recording, notes = job.recording, job.plan.annotations[job.recording.name]
    draw_pictures(recording, timed_bouts(recording, notes), job.device)
