"""Test the classifier on left-out animals, beside its baselines."""

from ethosplat.behavior.validation import validate_cohort
from ethosplat.stages.job import Job
from ethosplat.store.files import write_json
from ethosplat.store.weights import load_info


def main(job: Job) -> None:
    info = load_info(job.file_of("fit_behavior"))
    results = validate_cohort(job.plan, info) if info["supervised"] else []
    write_json(job.project.validation, results)
