"""Fit the cohort's behavior model."""

from functools import partial

from ethosplat.behavior.cohort import fit_cohort
from ethosplat.behavior.features import open_features
from ethosplat.job import Job, run
from ethosplat.project.admission import label_digests
from ethosplat.project.timing import timed_bouts
from ethosplat.store import paths


def main(job: Job) -> None:
    """Fit a classifier to all labeled recordings, or find motifs if there are none."""
    plan = job.plan
    notes = {name: plan.annotations[name] for name in sorted(plan.recordings)}
    labels = {n: timed_bouts(plan.recordings[n], own) for n, own in notes.items() if own.labels}
    features = partial(open_features, window_s=plan.config.behavior.window_s)
    model, provenance = fit_cohort(plan, labels, features)
    model.save(
        paths.classifier(job.model, job.args["digest"]),
        provenance | {"labels": label_digests(notes)},
    )


if __name__ == "__main__":
    run(main)
