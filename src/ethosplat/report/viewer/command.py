"""The ``ethosplat view`` command."""

from contextlib import chdir, suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import typer
from typer import Option

from ethosplat.errors import InputError
from ethosplat.store import paths


def view(
    recording: Annotated[str | None, typer.Argument(help="The one to open first.")] = None,
    step: Annotated[int | None, Option(help="The step to open first, counted from 0.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 0,
    directory: Annotated[Path, Option("--directory", "-d", help="The project folder.")] = Path(),
) -> None:
    """Play any step's splats in a browser, beside the camera views. Serves 127.0.0.1 alone."""
    from ethosplat.project.wording import suggest

    results = directory / paths.RESULTS
    finished = directory.glob(str(paths.store("*", "splats") / "zarr.json"))
    names = sorted(file.parents[1].name for file in finished)
    if not names:
        raise InputError(
            f"{results} holds no splats. Run `ethosplat run`, or name a project by -d."
        )
    name = names[0] if recording is None else recording
    if name not in names:
        raise InputError(f"{results} holds no splats of `{name}`. {suggest(name, names)}")

    from ethosplat.report.viewer.server import HOST, Server
    from ethosplat.video.probe import keep_indexes_in

    with suppress(KeyboardInterrupt), chdir(directory), Server(names, port) as server:
        if paths.INDEXES.exists():
            keep_indexes_in(paths.INDEXES.resolve())
        steps = server.live(name).steps
        if step is not None and step not in steps:
            raise InputError(f"{name} has no step {step}. Choose from {steps[0]} to {steps[-1]}.")
        query = urlencode({"recording": name} | ({} if step is None else {"step": str(step)}))
        print(f"http://{HOST}:{server.server_port}/viewer.html?{query}")
        print("Open that address in a browser. Ctrl-C stops.", flush=True)
        server.serve_forever()
