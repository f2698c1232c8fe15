"""Test the classifier on left-out animals, beside its baselines."""

from ethosplat.behavior.validation import validate_cohort
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.files import write_json
from ethosplat.store.weights import load_info


def main(job: Job) -> None:
    """Take ``classifier= digest=``."""
    info = load_info(paths.classifier(job.model, job.args["classifier"]))
    results = validate_cohort(job.plan, info) if info["supervised"] else []
    write_json(job.plan.project.validation, results)


if __name__ == "__main__":
    run(main)
