"""Compile the kernels for this machine's CPU and, if it is to be used, its GPU."""

from ethosplat.job import Job, run
from ethosplat.warmup import compile_kernels


def main(job: Job) -> None:
    """Take no arguments."""
    compile_kernels(job.device)


if __name__ == "__main__":
    run(main)
