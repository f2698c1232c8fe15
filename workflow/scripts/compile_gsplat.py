"""Build gsplat's CUDA kernels."""

from ethosplat.job import Job, run
from ethosplat.render.cuda import compile_kernels


def main(job: Job) -> None:
    """Do nothing if `auto` finds no usable GPU after all."""
    if job.device.type == "cuda":
        compile_kernels()


if __name__ == "__main__":
    run(main)
