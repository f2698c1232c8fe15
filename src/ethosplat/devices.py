"""Whether jobs use the GPU. It is tried in other processes, which may crash or hang.

This imports only the standard library, and starts nothing on a machine without a GPU.
"""

import logging
import shutil
import signal
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from ethosplat.errors import InputError

log = logging.getLogger("ethosplat.progress")

NO_GSPLAT = "gsplat is not installed. In ethosplat's folder, run: pip install '.[cuda]'."
# The probe's steps, and the seconds after which each counts as hung.
_STEPS = {
    "start": 120,  # Loading PyTorch from a slow network disk.
    "build": 5400,  # gsplat's first build, on one core.
    "compare": 300,  # Seconds of work, after numba's and Triton's first builds.
}
_PATIENCE_S = 30  # A build that lasts longer is the first one, and is announced.
_PROBE = [sys.executable, "-P", "-m", "ethosplat.gpuprobe"]


def has_gpu() -> bool:
    """Tell whether this machine has NVIDIA's driver."""
    return shutil.which("nvidia-smi") is not None or Path("/dev/nvidiactl").exists()


def choose_device(wanted: str) -> str:
    """Resolve ``auto``, ``cpu`` or ``cuda`` for this machine, to one of the last two.

    A GPU that fails the probe is an error for ``cuda``, and one logged line for ``auto``.
    """
    if wanted == "cpu" or (wanted == "auto" and not has_gpu()):
        return "cpu"
    if (problem := _gpu_problem()) is None:
        log.warning("Using the GPU, whose results match the CPU's.")
        return "cuda"
    if wanted == "cuda":
        raise _refusal(problem)
    log.warning(f"Using the CPU and not the GPU: {problem}")
    return "cpu"


def choose_for_cluster(wanted: str) -> str:
    """Resolve the setting for nodes that cannot be seen from here. One of them probes later."""
    if wanted == "cuda" and not find_spec("gsplat"):
        raise _refusal(NO_GSPLAT)
    if wanted == "auto":
        log.warning(
            "Using the CPU: `device: auto` cannot see what the cluster's nodes have. "
            "For their GPUs, use `--profile slurm-gpu`."
        )
    return "cuda" if wanted == "cuda" else "cpu"


def _refusal(problem: str) -> InputError:
    return InputError(
        f"`device` is cuda, but the GPU cannot be used: {problem} To go on without it, set "
        "`device: auto` in config/config.yaml, or on a cluster use `--profile slurm`."
    )


def _gpu_problem() -> str | None:
    """Return why the GPU cannot be used and the remedy, as one line."""
    if not has_gpu():
        return (
            "this machine has no GPU with an NVIDIA driver. On a cluster's login node, leave "
            "`device` out of the config and run with `--profile slurm-gpu`."
        )
    if not find_spec("gsplat"):
        return NO_GSPLAT
    return next(filter(None, map(_run_step, _STEPS)), None)


def _run_step(step: str) -> str | None:
    # A pipe would stay open for as long as any compiler that the step has started.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen([*_PROBE, step], stdout=output, stderr=subprocess.DEVNULL)
        try:
            if step == "build" and not _ends(process, _PATIENCE_S):
                log.warning("Building gsplat's kernels for this GPU. That takes minutes, once.")
            ended = _ends(process, _STEPS[step])
        finally:
            process.kill()  # With no wait, since one that is stuck in the driver never ends.
        output.seek(0)
        last = "".join(output.read().splitlines()[-1:])
    remedy = "Check the driver with `nvidia-smi`, and see `python -m ethosplat.gpucheck`."
    if not ended:
        return f"its probe hung for {_STEPS[step]} s in the step `{step}`. {remedy}"
    if process.returncode < 0:
        cause = signal.strsignal(-process.returncode)
        return f"its probe crashed ({cause}) in the step `{step}`. {remedy}"
    if process.returncode:
        return last or f"its probe failed in the step `{step}`. {remedy}"
    return None


def _ends(process: subprocess.Popen, seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True
