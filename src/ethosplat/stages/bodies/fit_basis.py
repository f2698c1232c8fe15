"""Fit the model's embedding basis, or take the shipped one if the cohort is too short."""

import logging

from ethosplat.embedding.basis import MIN_STEPS, SHIPPED, Basis
from ethosplat.embedding.distances import STRIDES
from ethosplat.embedding.fitting import Source, choose_rows, fit_basis, read_batches
from ethosplat.embedding.nuisances import encode, require_named
from ethosplat.errors import InputError
from ethosplat.stages.job import Job
from ethosplat.track.validity import any_valid, nothing_to_learn


def main(job: Job) -> None:
    config, recordings = job.config, job.plan.training_recordings()
    names = [recording.name for recording in recordings]
    if not any_valid(job.plan.project, names):
        raise nothing_to_learn(job.plan.project, names)
    require_named(job.plan, names)
    nuisances = [encode(job.plan, column, names) for column in config.embedding.nuisances]
    sources = [
        Source(
            job.project.store(recording.name, "splats"),
            job.project.store(recording.name, "track"),
            recording.training_steps(config.model.train_share),
            recording.rig_label,
            [values[number] for values in nuisances],
        )
        for number, recording in enumerate(recordings)
    ]
    chosen = choose_rows(sources, config.embedding.sample_steps)
    steps, stride = sum(map(len, chosen)), STRIDES[config.embedding.method]
    basis = fit_basis(read_batches(sources, chosen), stride)
    info = job.provenance("embedding", recordings) | {"basis": "fitted", "sample_steps": steps}
    if basis is None and nuisances:
        raise InputError(
            f"Removing `embedding.nuisances` takes {MIN_STEPS} valid training steps, and the "
            f"sample has at most {steps}. Add video, or remove the setting."
        )
    if basis is None:
        basis, info["basis"] = Basis.load(SHIPPED), "shipped"
        logging.getLogger("ethosplat.progress").warning(
            f"Fitting an embedding basis takes {MIN_STEPS} valid training steps, and the sample "
            f"has at most {steps}. Using the shipped basis, from synthetic mice."
        )
    basis.save(job.project.basis(job.model), info)
