"""Fit the cohort's behavior model."""

from functools import partial

from ethosplat.behavior.cohort import fit_cohort
from ethosplat.behavior.features import open_features, posture_kind
from ethosplat.stages.admission import label_digests
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths


def main(job: Job) -> None:
    """Find motifs, and fit a classifier to all labeled recordings."""
    plan = job.plan
    settings = plan.config.behavior_settings()
    features = partial(
        open_features,
        plan.project,
        window_s=settings["behavior.window_s"],
        kind=posture_kind(settings),
    )
    models, provenance = fit_cohort(plan, features)
    labels = label_digests({name: plan.annotations[name] for name in sorted(plan.recordings)})
    models.save(paths.classifier(job.model, job.args["digest"]), provenance | {"labels": labels})


if __name__ == "__main__":
    run(main)
