"""Write the plan of the recordings that passed both the check and the screen."""

from ethosplat import progress
from ethosplat.errors import InputError
from ethosplat.stages.admission import admit
from ethosplat.stages.failures import forget_failures
from ethosplat.stages.runner import Job, run


def main(job: Job) -> None:
    """Name the recordings that the screen excludes."""
    try:
        plan = admit(job.plan)
    except InputError:
        forget_failures()
        raise
    for line in plan.problems()[len(job.plan.problems()) :]:
        progress.log.warning(line)


if __name__ == "__main__":
    run(main)
