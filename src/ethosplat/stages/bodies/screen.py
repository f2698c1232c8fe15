"""Look for swapped videos, a lag or a bumped camera, on a few masked steps of one recording."""

from ethosplat.checks.screening import screen
from ethosplat.masks.methods import open_segmenter
from ethosplat.stages.job import Job
from ethosplat.store.files import write_json


def main(job: Job) -> None:
    found = screen(open_segmenter(job.recording, job.config, job.device, job.threads))
    for file in job.writes:
        write_json(file, found)
