"""Learn an animal's skeleton, skin and colors from one of its recordings."""

from ethosplat.errors import InputError, RecordingError
from ethosplat.io.poses.rodent import BONES
from ethosplat.project import groups
from ethosplat.skinning.inputs import SkinInputs
from ethosplat.skinning.learning import learn_skin
from ethosplat.stages.failures import SKINLESS
from ethosplat.stages.runner import Job, log, run
from ethosplat.store import paths


def main(job: Job) -> None:
    """Take ``recording= digest=``."""
    recording, config = job.recording, job.plan.config
    inputs, settings = SkinInputs(paths.recording_file(recording.name, "")), config.skinning
    usual = () if job.plan.annotations[recording.name].keypoints else BONES
    count = len(recording.training_steps(config.model.train_share))
    try:
        skin, steps = learn_skin(inputs, count, settings, usual, config.model.seed, job.device)
    except InputError as error:
        problem = f"{error} Or name only the others in `skinning.recordings`."
        raise RecordingError([recording.name], problem) from None
    log.info("%d vertices on %d bones", len(skin.vertices), len(skin.skeleton.names))
    info = job.provenance("skinning", [recording]) | {"sample_steps": steps}
    info["animal"] = groups.values_of(job.plan, "animal")[recording.name]
    skin.save(paths.skin(recording.name, job.args["digest"]), info)


if __name__ == "__main__":
    run(main, SKINLESS)
