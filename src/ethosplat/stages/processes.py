"""What jobs' processes start with, and starting the fork server of a run on one machine."""

import shlex
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from ethosplat.stages.forking import address
from ethosplat.stages.runs import Run

# Libraries read these as they load.
SETTINGS = {
    # Idle threads spin briefly. Sleeping at once halves the speed of small networks, and
    # spinning for long starves the jobs beside them.
    "GOMP_SPINCOUNT": "30000",
    "KMP_BLOCKTIME": "1",
    # Keep freed memory, or every large tensor is paged in afresh.
    "MALLOC_MMAP_THRESHOLD_": "268435456",
    "MALLOC_TRIM_THRESHOLD_": "536870912",
}
# With these, no library starts a pool of threads as it loads. Each job then asks for its own.
_POOLS = ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")
_server: subprocess.Popen | None = None


def start_server(run: Run, python: list[str], activated: Callable[[str], str] = str) -> None:
    """Start a run's fork server, unless it has one. Without one, each job loads all by itself.

    ``activated`` turns a shell command into one that runs in the jobs' conda environment.
    """
    global _server
    if _server or sys.platform != "linux":  # Elsewhere the system's libraries forbid a fork.
        return
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address(run.name))
        listener.listen(socket.SOMAXCONN)
        settings = {f"{pool}_NUM_THREADS": "1" for pool in _POOLS} | SETTINGS
        words = [*(f"{name}={value}" for name, value in settings.items()), *python]
        words += ["-P", "-m", "ethosplat.stages.forkserver", str(listener.fileno())]
        _server = subprocess.Popen(
            ["bash", "-c", activated(shlex.join(["exec", "env", *words]))],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
        )


def stop_server() -> None:
    """End the fork server, if there is one, with any jobs that are left."""
    global _server
    if _server:
        _server.communicate()
        _server = None
