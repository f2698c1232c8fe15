"""Make a store readable, once its recording's chunk jobs have filled it."""

from ethosplat.stages.runner import Job, run
from ethosplat.store.chunks import seal


def main(job: Job) -> None:
    """Take ``recording= store=``."""
    recording, name = job.recording, job.args["store"]
    seal([recording.stored(name, k) for k in range(recording.chunk_count)], job.attributes)


if __name__ == "__main__":
    run(main)
