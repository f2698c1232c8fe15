"""Compile the kernels for this machine's CPU and, if it passes the probe, its GPU."""

from ethosplat.compute import pick_device
from ethosplat.devices import choose_device
from ethosplat.stages.runner import Job, run
from ethosplat.stages.warmup import compile_kernels


def main(job: Job) -> None:
    """Take ``gpu=``: 1 if the jobs may use one."""
    wanted = job.device_name if job.args["gpu"] == "1" else "cpu"
    compile_kernels(pick_device(choose_device(wanted)))


if __name__ == "__main__":
    run(main)
