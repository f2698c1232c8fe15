"""Score one recording's splats."""

from ethosplat.splat.score import score_recording
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.files import write_json


def main(job: Job) -> None:
    """Take ``recording=``."""
    metrics = score_recording(job.recording, job.plan.config, job.device)
    write_json(paths.recording_file(job.recording.name, "metrics.json"), metrics)


if __name__ == "__main__":
    run(main)
