"""Draw a recording's pictures and movies."""

from ethosplat.job import Job, run
from ethosplat.report.pictures import draw_pictures


def main(job: Job) -> None:
    """Fill ``results/RECORDING/report/``."""
    draw_pictures(job.recording, job.device)


if __name__ == "__main__":
    run(main)
