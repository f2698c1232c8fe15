"""Look for swapped videos, a lag or a bumped camera, on a few masked steps of one recording."""

from ethosplat.checks.screening import screen
from ethosplat.masks.methods import open_segmenter
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.files import write_json


def main(job: Job) -> None:
    """Take ``recording=``."""
    found = screen(open_segmenter(job.recording, job.plan.config, job.device, job.threads))
    write_json(paths.screening(job.recording.name), found)


if __name__ == "__main__":
    run(main)
