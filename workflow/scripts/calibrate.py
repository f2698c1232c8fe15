"""Write a rig's cameras, by video name and in millimeters."""

from pathlib import Path

from ethosplat.job import Job, run
from ethosplat.project.rigs import calibrated
from ethosplat.store import paths
from ethosplat.store.files import write_json


def main(job: Job) -> None:
    """Take ``rig=``."""
    rig = job.args["rig"]
    cameras = calibrated(job.plan.config.rigs[rig], Path())
    write_json(paths.rig_file(rig, "cameras.json"), {n: c.to_dict() for n, c in cameras.items()})


if __name__ == "__main__":
    run(main)
