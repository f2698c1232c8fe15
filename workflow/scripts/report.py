"""Write the cohort's page."""

from ethosplat.job import Job, run
from ethosplat.report.page import render_page
from ethosplat.store import paths
from ethosplat.store.files import replacing


def main(job: Job) -> None:
    """Write ``results/report.html``."""
    with replacing(paths.REPORT) as draft:
        draft.write_text(render_page(job.plan), encoding="utf-8")


if __name__ == "__main__":
    run(main)
