"""Fit the animal's skeleton to a recording's keypoints."""

from ethosplat.errors import RecordingError
from ethosplat.skinning.angles import fit_motion
from ethosplat.skinning.inputs import SkinInputs
from ethosplat.skinning.results import write_motion
from ethosplat.skinning.skin import Skin
from ethosplat.stages.job import Job
from ethosplat.store.files import digest
from ethosplat.wording import listed


def main(job: Job) -> None:
    name, named = job.recording.name, job.plan.skins[job.recording.name]
    file, folder = job.project.skin(*named), job.project.folder(name)
    skin, inputs = Skin.load(file), SkinInputs(folder)
    skeleton = skin.skeleton
    if lacking := [own for own in skeleton.keypoints if own not in inputs.names]:
        raise RecordingError(
            [name],
            f"Its keypoints lack {listed(lacking)}, which its animal's skin was learned with. Use "
            f"the same names in all of an animal's recordings, or delete {file} to learn anew.",
        )
    points = inputs.points(skeleton.keypoints)
    motion = fit_motion(skeleton, points, inputs.frames, skin.unit_mm, job.recording.fps)
    about = job.attributes | {"skin": named, "skin_contents": digest(file.read_bytes())}
    write_motion(folder, skeleton, motion, inputs.track, about)
