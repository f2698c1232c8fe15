"""Join the parts that a recording's chunk jobs wrote into one store."""

from ethosplat.job import Job, run
from ethosplat.store import paths
from ethosplat.store.arrays import join


def main(job: Job) -> None:
    """Take ``recording= store=``."""
    recording, name = job.recording, job.args["store"]
    chunks = range(recording.chunk_count(job.plan.config.chunk_steps))
    parts = [paths.part(recording.name, name, chunk) for chunk in chunks]
    join(parts, paths.store(recording.name, name), job.attributes)


if __name__ == "__main__":
    run(main)
