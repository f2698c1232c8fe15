"""Train a rig's keypoint detector on the synthetic rodent, made to look like the rig's animal."""

from ethosplat.errors import InputError
from ethosplat.keypoints.likeness import LEAST_LIKENESS, likeness
from ethosplat.keypoints.sample import read_target
from ethosplat.keypoints.training import make_training_set, train_detector
from ethosplat.report.figures.keypoints import draw_examples
from ethosplat.stages.job import Job


def main(job: Job) -> None:
    rig, config = job.rig, job.config
    target = read_target(job.file_of("survey").with_name("sample.zarr"))
    if (fit := likeness(target)) < LEAST_LIKENESS:
        raise InputError(
            f"The animal of rig `{rig}` is too unlike the synthetic rodent to take its keypoints: "
            f"the best fit has an IoU of {fit:.2f}, and {LEAST_LIKENESS} is needed. Remove "
            f"`keypoints.detect` from {job.project.config}, or name another tool's keypoints in "
            "the sheet. If it is a rodent, look for wrong masks in the report that you then get."
        )
    settings, seed, digest = config.keypoints, config.model.seed, config.detector_digest
    training_set = make_training_set(target, settings.method, settings.iterations, seed, job.device)
    detector = train_detector(training_set, settings.iterations, seed, job.device)
    draw_examples(training_set, target, job.project.detector_examples(job.model, rig, digest))
    info = job.provenance("keypoints", job.plan.training_recordings(rig))
    info |= {"likeness": fit, "folded_share": training_set.folded_share}
    detector.save(job.writes[0], info)
