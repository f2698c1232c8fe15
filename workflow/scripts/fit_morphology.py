"""Fit the cohort's model of build and pose."""

from ethosplat.morphology.cohort import fit_cohort
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths


def main(job: Job) -> None:
    """Take ``digest=``."""
    model, provenance = fit_cohort(job.plan, job.device)
    model.save(paths.morphology(job.model, job.args["digest"]), provenance)


if __name__ == "__main__":
    run(main)
