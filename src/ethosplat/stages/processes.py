"""What jobs' processes start with, and starting the fork server of a run on one machine."""

import hashlib
import os
import shlex
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ethosplat.project.paths import Project
from ethosplat.stages.forking import address
from ethosplat.stages.runs import Run

# Libraries read these as they load.
_SETTINGS = {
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
_PACKAGE = Path(__file__).resolve().parents[1]
_servers: dict[str, subprocess.Popen] = {}  # This process has at most one, by its command.


def _linked_package(project: Project) -> Path:
    """Return a folder with only our package, so that conda takes no library from the host."""
    name = hashlib.sha256(bytes(_PACKAGE)).hexdigest()[:12]
    folder = project.root.resolve() / ".snakemake/ethosplat" / name
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / "ethosplat").symlink_to(_PACKAGE)
    return folder


def python_of_jobs(project: Project, in_conda: bool = False) -> list[str]:
    """Return the arguments with which ``env`` starts a job's Python."""
    settings = _SETTINGS | {"PYTHONPATH": _linked_package(project)}
    python = "python" if in_conda else sys.executable
    return [*(f"{name}={value}" for name, value in settings.items()), python]


def start_server(run: Run, activated: Callable[[str], str] | None = None) -> None:
    """Start a run's fork server, unless it has one. Without one, each job loads all by itself.

    ``activated`` turns a shell command into one that runs in the jobs' conda environment.
    """
    words = ["exec", "env", *(f"{pool}_NUM_THREADS=1" for pool in _POOLS)]
    words += [*python_of_jobs(run.project, bool(activated)), "-P", "-m"]
    command = (activated or str)(shlex.join([*words, "ethosplat.stages.forkserver"]))
    if command in _servers or sys.platform != "linux":  # macOS's libraries forbid a fork.
        return
    stop_server()
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address(run.name))
        listener.listen(socket.SOMAXCONN)
        _servers[command] = subprocess.Popen(
            ["bash", "-c", f"{command} {listener.fileno()}"],
            cwd=run.project.root,
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
        )


def warm_up() -> None:
    """Have the server compile kernels beside the first jobs, or later ones each would."""
    for server in _servers.values():
        assert server.stdin
        with suppress(BrokenPipeError):
            os.write(server.stdin.fileno(), b"\n")


def stop_server() -> None:
    """End the fork server, if there is one, with any jobs that are left."""
    while _servers:
        _servers.popitem()[1].communicate()
