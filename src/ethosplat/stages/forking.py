"""Having a job forked from its run's fork server, which has loaded the libraries already.

Snakemake still starts a process for each job. That one hands over its arguments, environment,
folder and streams, and ends as the job does. It starts quickly, since this imports so little.
"""

import json
import os
import signal
import socket
import struct
import sys
from typing import NoReturn

STREAMS = (0, 1, 2)
INTERRUPT = b"!"  # Sent after the request, it stands for Ctrl-C.


def address(run: str) -> str:
    """Name a run's socket. It is no file, so the project's path and disk play no part."""
    return f"\0ethosplat-{run}"


def is_own(connection: socket.socket) -> bool:
    """Tell whether the other end is a process of this user. Anyone can reach such a socket."""
    layout = struct.Struct("iII")  # Process, user and group.
    peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, layout.size)
    return layout.unpack(peer)[1] == os.geteuid()


def run_forked(run: str) -> None:
    """Have this process's job forked, and end as it does. Return if the run has no server here."""
    with socket.socket(socket.AF_UNIX) as server:
        if sys.platform != "linux" or server.connect_ex(address(run)) or not is_own(server):
            return
        folder = os.getcwd()  # noqa: PTH109  Loading pathlib would slow every start.
        request = {"argv": sys.argv, "environment": dict(os.environ), "folder": folder}

        def pass_on(*_: object) -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second one kills the job.
            server.send(INTERRUPT)

        try:
            socket.send_fds(server, [b" "], STREAMS)
            server.sendall(json.dumps(request).encode() + b"\n")
            if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
                signal.signal(signal.SIGINT, pass_on)
            status = int(server.recv(16))
        except (ConnectionError, ValueError):
            sys.exit("The process that starts this run's jobs has ended.")
    exit_as(status)


def exit_as(status: int) -> NoReturn:
    """End this process at once with an exit status, or by the signal that a negative one names."""
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)
