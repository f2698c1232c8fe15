"""The ``ethosplat`` command."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from ethosplat.errors import InputError
from ethosplat.project.check import check_project
from ethosplat.project.loading import CONFIG
from ethosplat.project.reference import config_template
from ethosplat.project.sheet import EMPTY_SHEET, SHEET
from ethosplat.store import paths

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the workflow inside the package. A clone has it at the top.
PIPELINE = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]

_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
Folder = Annotated[Path, typer.Option("--directory", "-d", help="The project folder.")]

app = typer.Typer(
    help="Multi-camera video of a lab animal to Gaussian splats, a pose embedding and behavior.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.command()
def init(directory: Annotated[Path, typer.Argument(help="The new project's folder.")]) -> None:
    """Start a project: a commented config and an empty recording sheet."""
    files = {directory / CONFIG: config_template(), directory / SHEET: EMPTY_SHEET}
    for path in files:
        if path.exists():
            raise InputError(f"{path} already exists. Edit it, or choose another folder.")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    print(f"Fill in {directory / CONFIG} and {directory / SHEET}, then run `ethosplat check`.")


@app.command()
def check(directory: Folder = Path()) -> None:
    """List every problem with the inputs at once."""
    findings = check_project(directory)
    if findings.plan is None or findings.excluded:
        raise InputError("\n".join(findings.lines()))
    for name, recording in findings.plan.recordings.items():
        cameras = recording.input_cameras
        print(
            f"{name}: {len(recording.steps)} steps at {recording.fps:g} fps, {', '.join(cameras)}"
        )
        if len(cameras) == 3:
            print("  Three cameras run, but accuracy needs four.")
    print("No problems found.")


@app.command(context_settings=_PASS_ON)
def run(context: typer.Context, directory: Folder = Path()) -> None:
    """Run the workflow, on all cores unless told otherwise. Other arguments go to Snakemake."""
    if not (directory / CONFIG).exists():
        raise InputError(f"{directory / CONFIG} does not exist. Make it with `ethosplat init DIR`.")
    _snakemake(directory, context.args)


@app.command(context_settings=_PASS_ON)
def demo(context: typer.Context, directory: Folder = Path("demo")) -> None:
    """Film a synthetic cohort and run the workflow on it. Other arguments go to Snakemake."""
    for name in (CONFIG, SHEET):
        if (directory / name).exists() and not _is_demo(directory):
            raise InputError(f"{directory / name} belongs to a project. Choose an empty folder.")
    for name in (CONFIG, SHEET):
        if not (directory / name).exists():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(PIPELINE / name, directory / name)
    _snakemake(directory, context.args)


@app.command()
def render(
    recording: Annotated[str, typer.Argument(help="Its name in the sheet.")],
    step: Annotated[int, typer.Option(help="The frame number, from 0.")],
    camera: Annotated[str, typer.Option(help="A video name. Held-out cameras work too.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The PNG file to write.")],
    directory: Folder = Path(),
) -> None:
    """Draw one step's splat in a camera's real frame, as RGBA."""
    from PIL import Image

    from ethosplat.splat.realframe import render_step

    if output.suffix.lower() != ".png":
        raise InputError(f"{output} is not a PNG file's name. End it with .png.")
    image = Image.fromarray(render_step(directory, recording, step, camera))
    output.parent.mkdir(parents=True, exist_ok=True)
    image.save(output)


def _is_demo(directory: Path) -> bool:
    config = directory / CONFIG
    return config.exists() and b"\nsynthetic:" in config.read_bytes()


def _snakemake(directory: Path, arguments: list[str]) -> None:
    command = [sys.executable, "-m", "snakemake", *arguments]
    command += ["--snakefile", str(PIPELINE / "Snakefile"), "--directory", str(directory)]
    sizing = ("-c", "--cores", "-j", "--jobs", "--profile", "-e", "--executor")
    if not any(a.split("=")[0] in sizing or a[:2] in sizing for a in arguments):
        command += ["--cores", "all"]
    report = directory / paths.REPORT
    before = report.exists() and report.stat().st_mtime_ns
    status = subprocess.call(command)
    if report.exists() and report.stat().st_mtime_ns != before:
        print(f"Open {report}")
    raise typer.Exit(status)


def main() -> None:
    """Run the command, showing input and file errors without a traceback."""
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(str(error))
