"""Write the cohort's report."""

from ethosplat.report.pages.site import write_report
from ethosplat.stages.job import Job


def main(job: Job) -> None:
    write_report(job.plan)
