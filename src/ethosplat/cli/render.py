"""The ``ethosplat render`` and ``ethosplat frame`` commands."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ethosplat.cli.options import Folder, Name, Step, require_suffix
from ethosplat.errors import InputError
from ethosplat.project.paths import Project

if TYPE_CHECKING:
    import numpy as np

    from ethosplat.project.plan import Recording

CameraName = Annotated[str, Option(help="A video name. Held-out cameras work too.")]
Png = Annotated[Path, Option("--output", "-o", help="The PNG file to write.")]

_STILL_FPS = 30  # of the turntable of one step
_SIZE = 384  # pixels, twice the crops from which splats are made


def render(
    recording: Name,
    output: Annotated[Path, Option("--output", "-o", help="A PNG picture or an MP4 movie.")],
    step: Annotated[int | None, Option(help="One step, counted from 0.")] = None,
    camera: Annotated[
        list[str] | None,
        Option(help="A video name, held out or not. A movie takes several, and by default all."),
    ] = None,
    start: Annotated[int | None, Option(help="A movie's first step.")] = None,
    stop: Annotated[int | None, Option(help="The first step that a movie leaves out.")] = None,
    turntable: Annotated[
        bool, Option("--turntable", help="Circle the animal, in place of showing the video.")
    ] = False,
    fps: Annotated[
        float | None, Option(min=0.1, max=1000, help="Steps shown a second. By default, real time.")
    ] = None,
    size: Annotated[
        int | None,
        Option(min=128, max=1024, help=f"A movie's pixels per view. By default {_SIZE}."),
    ] = None,
    together: Annotated[
        bool, Option("--together", help="Draw the other animals of its group too.")
    ] = False,
    directory: Folder = Path(),
) -> None:
    """Draw one step's splat in a camera's real frame as RGBA, or make a movie of many."""
    from ethosplat.project.naming import how_to_name, is_named
    from ethosplat.project.plan import Recording
    from ethosplat.rig.patterns import composed

    project, names = Project(directory), [composed(name) for name in camera or []]
    found = Recording.load(project, recording)
    for name in names:
        Recording.load(project, recording, name)  # It refuses a camera that the recording lacks.
    if together and not found.members:
        raise InputError(f"{recording} was filmed alone. Leave out --together.")
    if not (together or is_named(found)):
        print(how_to_name(found), file=sys.stderr)
    if output.suffix.lower() == ".mp4":
        if turntable and names:
            raise InputError("A turntable has its own camera. Leave out --camera or --turntable.")
        if step is not None and not (turntable and start is None and stop is None):
            raise InputError("For a movie, give --start and --stop, or --step with --turntable.")
        span = (start, stop) if step is None else step
        _movie(found, output, span, None if turntable else names, fps, size or _SIZE, together)
        return
    if output.suffix.lower() != ".png":
        raise InputError(f"{output} is no picture or movie. End it with .png or .mp4.")
    if turntable or {start, stop, fps, size} != {None}:
        raise InputError("--start, --stop, --turntable, --fps and --size need an .mp4 as -o.")
    if step is None or len(names) != 1:
        raise InputError("A picture needs --step and one --camera.")
    _save(output, _picture(found, step, names[0], together))


def _picture(recording: Recording, step: int, camera: str, together: bool) -> np.ndarray:
    from ethosplat.api.splat import load_splat

    folder, partners = recording.project.folder, []
    own = load_splat(folder(recording.name), step)
    for name in recording.members if together else ():
        try:
            partners += [load_splat(folder(name), step)] if name != recording.name else []
        except InputError as error:
            print(f"{name} is not drawn. {error}", file=sys.stderr)
    return own.render(recording.cameras([camera])[0], partners)


def _movie(
    recording: Recording,
    output: Path,
    span: int | tuple[int | None, int | None],
    names: list[str] | None,
    fps: float | None,
    size: int,
    together: bool,
) -> None:
    """Film a start and stop, or one step standing still. With no ``names``, on a turntable."""
    from ethosplat.api.splat import load_splat
    from ethosplat.report.figures.movies import TURN_S, Movies
    from ethosplat.video.writer import write_movie

    movies = Movies(recording, size, together)
    if isinstance(span, int):
        load_splat(recording.project.folder(recording.name), span)  # It refuses an invalid step.
        fps = fps or _STILL_FPS
        count = round(TURN_S * fps)
        frames = movies.turntable([span] * count, fps)
    else:
        whole, fps = movies.steps, fps or recording.fps
        start, stop = whole.start if span[0] is None else span[0], span[1]
        steps = range(start, whole.stop if stop is None else stop)
        if not whole.start <= steps.start < steps.stop <= whole.stop:
            raise InputError(
                f"{recording.name} has steps {whole[0]} to {whole[-1]}. Give a --start among them, "
                f"and a later --stop of at most {whole.stop}."
            )
        count = len(steps)
        if names is None:
            frames = movies.turntable(steps, fps)
        else:
            frames = movies.beside_video(steps, names or recording.all_cameras)
    with typer.progressbar(frames, count, label=str(output), file=sys.stderr) as shown:
        write_movie(output, shown, fps)


def frame(
    recording: Name, step: Step, camera: CameraName, output: Png, directory: Folder = Path()
) -> None:
    """Save what a camera saw at one step, to read a click or box off it."""
    from ethosplat.project.frames import one_frame

    _save(output, one_frame(Project(directory), recording, step, camera))


def _save(output: Path, image: np.ndarray) -> None:
    from PIL import Image

    require_suffix(output, "png")
    output.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(output)
