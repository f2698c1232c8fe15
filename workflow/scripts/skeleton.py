"""Fit the animal's skeleton to a recording's keypoints."""

from ethosplat.errors import RecordingError
from ethosplat.skinning.angles import fit_motion
from ethosplat.skinning.inputs import SkinInputs
from ethosplat.skinning.results import write_motion
from ethosplat.skinning.skin import Skin
from ethosplat.stages.failures import SKINLESS
from ethosplat.stages.runner import Job, run
from ethosplat.store import outdated, paths
from ethosplat.store.files import digest
from ethosplat.wording import listed


def main(job: Job) -> None:
    """Take ``recording=``, and its skin's ``teacher= digest=``."""
    name, named = job.recording.name, [job.args["teacher"], job.args["digest"]]
    file, folder = paths.skin(*named), paths.recording_file(name, "")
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
    outdated.retire(name, "animation")
    write_motion(folder, skeleton, motion, inputs.track, about)


if __name__ == "__main__":
    run(main, SKINLESS)
