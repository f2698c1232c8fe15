"""Fit the cohort's behavior model."""

from functools import partial

from ethosplat.behavior.cohort import fit_cohort
from ethosplat.behavior.features import open_features
from ethosplat.job import Job, run
from ethosplat.project.labels import read_labels
from ethosplat.store import paths


def main(job: Job) -> None:
    """Fit a classifier to all labeled recordings, or find motifs if there are none."""
    plan = job.plan
    files = {name: plan.annotations[name].labels for name in sorted(plan.recordings)}
    labels = {name: read_labels(file) for name, file in files.items() if file}
    features = partial(open_features, window_s=plan.config.behavior.window_s)
    model, provenance = fit_cohort(plan, labels, features)
    model.save(paths.classifier(job.model, job.args["digest"]), provenance)


if __name__ == "__main__":
    run(main)
