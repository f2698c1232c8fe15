"""Fit the cohort's model of build and pose."""

from ethosplat.morphology.cohort import fit_cohort
from ethosplat.stages.job import Job


def main(job: Job) -> None:
    model, provenance = fit_cohort(job.plan, job.device)
    model.save(job.writes[0], provenance)
