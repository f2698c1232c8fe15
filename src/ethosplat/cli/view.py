"""The ``ethosplat view`` command."""

import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import typer
from typer import Option

from ethosplat.cli.options import Folder
from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.report.viewer.access import Access, print_privately


def view(
    recording: Annotated[str | None, typer.Argument(help="The one to open first.")] = None,
    step: Annotated[int | None, Option(help="The step to open first, counted from 0.")] = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="Without it, the project's own. 0 takes any free one."),
    ] = None,
    directory: Folder = Path(),
) -> None:
    """Play splats and cameras in a browser, score behavior and fix masks. The address is secret."""
    from ethosplat.store.arrays import is_finished
    from ethosplat.wording import suggest

    project = Project(directory)
    results, stores = project.results, project.results.glob("*/splats.zarr")
    names = sorted(store.parent.name for store in stores if is_finished(store))
    if not names:
        raise InputError(
            f"{results} holds no splats. Run `ethosplat run`, or name a project by -d."
        )
    name = names[0] if recording is None else recording
    if name not in names:
        raise InputError(f"{results} holds no splats of `{name}`. {suggest(name, names)}")

    from ethosplat.report.viewer.server import HOST, Server

    access = Access(directory)
    ports = access.ports() if port is None else [port]
    with suppress(KeyboardInterrupt), Server(project, names, ports, access) as server:
        steps = server.live(name).steps
        if step is not None and step not in steps:
            raise InputError(f"{name} has no step {step}. Choose from {steps[0]} to {steps[-1]}.")
        query = urlencode({"recording": name} | ({} if step is None else {"step": str(step)}))
        used = server.server_port
        print_privately(
            f"http://{HOST}:{used}/{server.secret}/viewer.html?{query}#key={server.key}"
        )
        if port is None and used != ports[0]:
            print(
                f"This project's own port, {ports[0]}, is taken, so this is another address. "
                f"Unless your own `ethosplat view` holds it, open no kept link to {ports[0]}: "
                "its secret would go to that program."
            )
        if "SSH_CONNECTION" in os.environ:
            tunnel = f"ssh -N -L {used}:{HOST}:{used} {socket.gethostname()}"
            print(f"A browser on another computer needs a tunnel from there, such as: {tunnel}")
        print(
            "Paste the address into a browser, and keep it private. Its part from # on allows "
            "scoring, so leave that out of a link for someone who is only to look. Ctrl-C stops.",
            flush=True,
        )
        server.serve_forever()
