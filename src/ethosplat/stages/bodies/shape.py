"""Sum up a sample of a recording's splats as tubes, by which whole postures are compared."""

from ethosplat.kinematics.shapes import sample_shapes
from ethosplat.stages.job import Job


def main(job: Job) -> None:
    sample_shapes(job.open("track"), job.open("splats")).save(job.writes[0])
