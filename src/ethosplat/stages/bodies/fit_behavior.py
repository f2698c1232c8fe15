"""Fit the cohort's behavior model."""

from functools import partial

from ethosplat.behavior.cohort import fit_cohort
from ethosplat.behavior.features import open_features, posture_kind
from ethosplat.stages.classifier import taught_by
from ethosplat.stages.job import Job


def main(job: Job) -> None:
    plan = job.plan
    settings = plan.config.behavior_settings()
    features = partial(
        open_features,
        plan.project,
        window_s=settings["behavior.window_s"],
        kind=posture_kind(settings),
    )
    models, provenance = fit_cohort(plan, features)
    models.save(job.writes[0], provenance | taught_by(plan))
