"""Write the synthetic rig's calibration, or film one synthetic animal."""

from pathlib import Path

from ethosplat.stages.runner import Job, run
from ethosplat.synthetic.cohort import film_recording, write_rig


def main(job: Job) -> None:
    """Take ``folder=``, and either ``rig=1`` or ``index= steps= seed=``."""
    folder = Path(job.args["folder"])
    if "rig" in job.args:
        write_rig(folder)
    else:
        index, steps, seed = (int(job.args[key]) for key in ("index", "steps", "seed"))
        film_recording(folder, index, steps, seed)


if __name__ == "__main__":
    run(main)
