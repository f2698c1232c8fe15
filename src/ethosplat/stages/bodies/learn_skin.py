"""Learn an animal's skeleton, skin and colors from one of its recordings."""

from ethosplat.errors import InputError, RecordingError
from ethosplat.io.poses.rodent import BONES
from ethosplat.progress import log
from ethosplat.project import groups
from ethosplat.skinning.inputs import SkinInputs
from ethosplat.skinning.learning import learn_skin
from ethosplat.stages.job import Job


def main(job: Job) -> None:
    recording, config = job.recording, job.config
    inputs, settings = SkinInputs(job.project.folder(recording.name)), config.skinning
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
    skin.save(job.writes[0], info)
