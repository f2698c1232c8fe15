"""Draw a recording's pictures and movies."""

from ethosplat.job import Job, run
from ethosplat.project.timing import timed_bouts
from ethosplat.report.pictures import draw_pictures


def main(job: Job) -> None:
    """Fill ``results/RECORDING/report/``."""
    recording, notes = job.recording, job.plan.annotations[job.recording.name]
    draw_pictures(recording, timed_bouts(recording, notes) if notes.labels else [], job.device)


if __name__ == "__main__":
    run(main)
