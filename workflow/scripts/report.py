"""Write the cohort's report."""

from ethosplat.report.pages.site import write_report
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths


def main(job: Job) -> None:
    """Take the digests ``classifier= validation= gallery=``."""
    validation, gallery = (
        paths.validation(job.args["validation"]),
        paths.gallery(job.args["gallery"]),
    )
    write_report(job.plan, job.args["classifier"], validation, gallery)


if __name__ == "__main__":
    run(main)
