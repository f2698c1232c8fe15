"""The ``ethosplat render`` and ``ethosplat frame`` commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ethosplat.errors import InputError
from ethosplat.project.paths import Project

if TYPE_CHECKING:
    import numpy as np

Folder = Annotated[Path, typer.Option("--directory", "-d", help="The project folder.")]
Name = Annotated[str, typer.Argument(help="Its name in the sheet.")]
Step = Annotated[int, typer.Option(help="Counted from 0.")]
CameraName = Annotated[str, typer.Option(help="A video name. Held-out cameras work too.")]
Png = Annotated[Path, typer.Option("--output", "-o", help="The PNG file to write.")]


def render(
    recording: Name, step: Step, camera: CameraName, output: Png, directory: Folder = Path()
) -> None:
    """Draw one step's splat in a camera's real frame, as RGBA."""
    from ethosplat.splat.realframe import render_step

    _save(output, render_step(directory, recording, step, camera))


def frame(
    recording: Name, step: Step, camera: CameraName, output: Png, directory: Folder = Path()
) -> None:
    """Save what a camera saw at one step, to read a click or box off it."""
    from ethosplat.project.frames import one_frame

    _save(output, one_frame(Project(directory), recording, step, camera))


def _save(output: Path, image: np.ndarray) -> None:
    from PIL import Image

    if output.suffix.lower() != ".png":
        raise InputError(f"{output} is not a PNG file's name. End it with .png.")
    output.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(output)
