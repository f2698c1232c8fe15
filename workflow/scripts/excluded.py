"""End a run that had to leave recordings out with an error."""

from ethosplat.errors import InputError
from ethosplat.job import Job, run
from ethosplat.store import paths


def main(job: Job) -> None:
    """Name each excluded recording and its problems."""
    lines = [f"Recording {name}: {p}" for name, found in job.plan.excluded.items() for p in found]
    raise InputError("\n".join([*lines, f"All other recordings are finished: see {paths.REPORT}."]))


if __name__ == "__main__":
    run(main)
