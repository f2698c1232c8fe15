"""End a run that had to leave recordings or stages out with an error."""

from ethosplat.errors import InputError
from ethosplat.stages.failures import forget_failures
from ethosplat.stages.provisional import withdraw
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths


def main(job: Job) -> None:
    """Name each excluded recording and its problems, and each skipped stage."""
    withdraw()
    forget_failures()
    finished = f"All else is finished: see {paths.REPORT}."
    raise InputError("\n".join([*job.plan.problems(), *job.plan.skipped.values(), finished]))


if __name__ == "__main__":
    run(main)
