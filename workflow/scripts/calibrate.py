"""Write a rig's cameras, by video name and in millimeters."""

from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.files import read_json, write_json


def main(job: Job) -> None:
    """Take ``rig=``."""
    rig = job.args["rig"]
    cameras = read_json(paths.rig_file(rig, "calibration.json"))["cameras"]
    write_json(paths.rig_file(rig, "cameras.json"), {camera["name"]: camera for camera in cameras})


if __name__ == "__main__":
    run(main)
