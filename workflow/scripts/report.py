"""Write the cohort's report."""

from ethosplat.report.pages.site import write_report
from ethosplat.stages.runner import Job, run


def main(job: Job) -> None:
    """Take the digests ``classifier= validation= gallery=``."""
    write_report(job.plan, job.args["classifier"])


if __name__ == "__main__":
    run(main)
