"""Decode one chunk of a recording into animal-centered crops."""

from ethosplat.job import Job, run
from ethosplat.masks.following import Follower, stacked
from ethosplat.progress import Progress
from ethosplat.store import paths
from ethosplat.store.arrays import StoreWriter


def main(job: Job) -> None:
    """Take ``recording= chunk=``."""
    recording = job.recording
    writer = StoreWriter(paths.part(recording.name, "crops", job.chunk), job.steps)
    progress = Progress(f"Cropping {recording.name}, chunk {job.chunk}", len(job.steps))
    for rows in Follower(recording, job.plan.config, job.device, job.threads).follow(job.steps):
        writer.append(**stacked([rows]))
        progress.advance()
    writer.finish()


if __name__ == "__main__":
    run(main)
