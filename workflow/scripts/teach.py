"""Measure a rig's animal, and let SAM2 teach the networks that find and outline it."""

from ethosplat.checks.depths import depths_of
from ethosplat.masks import imported
from ethosplat.masks.keyframes import gather
from ethosplat.masks.student import save_student
from ethosplat.masks.teaching import teach
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths


def main(job: Job) -> None:
    """Take ``rig=``."""
    rig, config = job.args["rig"], job.plan.config
    recordings, path = job.plan.training_recordings(rig), paths.segmenter(job.model, rig)
    info = job.provenance("masks", recordings) | {"cameras": recordings[0].input_cameras}
    info["bits"] = depths_of(r for r in job.plan.recordings.values() if r.rig == rig)
    if config.masks.method == "import":
        save_student(path, imported.measure(recordings, config, job.threads), {}, info)
        return
    lessons = gather(recordings, config, job.device, job.threads)
    networks = teach(lessons.keyframes, config.masks.iterations, config.model.seed, job.device)
    save_student(path, lessons.scale, networks, info | {"thumbnail_width": lessons.thumbnail_width})


if __name__ == "__main__":
    run(main)
