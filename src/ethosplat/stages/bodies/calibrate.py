"""Write a rig's cameras, by video name and in millimeters."""

from ethosplat.stages.job import Job
from ethosplat.store.files import read_json, write_json


def main(job: Job) -> None:
    rig = job.rig
    cameras = read_json(job.project.rig_file(rig, "calibration.json"))["cameras"]
    write_json(
        job.project.rig_file(rig, "cameras.json"), {camera["name"]: camera for camera in cameras}
    )
