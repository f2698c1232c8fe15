"""The ``ethosplat`` command. Each part imports what it needs, so that all start quickly."""

from __future__ import annotations

import shutil
import sys
from contextlib import chdir, suppress
from pathlib import Path
from typing import Annotated

import typer

from ethosplat.cli.calibrate import calibrate
from ethosplat.cli.export import export
from ethosplat.cli.follow import follow
from ethosplat.cli.labels import labels
from ethosplat.cli.launch import PIPELINE, is_dry, run_workflow
from ethosplat.cli.render import frame, render
from ethosplat.cli.similar import similar
from ethosplat.cli.view import view
from ethosplat.devices import choose_device
from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.store import paths
from ethosplat.store.paths import CONFIG, SHEET

_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
_OPTIONAL = {
    "keypoints": "{detect: true}",
    "skinning": "{enabled: true, iterations: 600}",
    "morphology": "{enabled: true}",
}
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
    from ethosplat.project.fixes import EMPTY_FIXES
    from ethosplat.project.reference import config_template
    from ethosplat.project.sheet import EMPTY_SHEET

    files = {directory / CONFIG: config_template(), directory / SHEET: EMPTY_SHEET}
    files[Project(directory).fixes] = EMPTY_FIXES
    for path in files:
        if path.exists():
            raise InputError(f"{path} already exists. Edit it, or choose another folder.")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    print(f"Fill in {directory / CONFIG} and {directory / SHEET}, then run `ethosplat check`.")


app.command()(calibrate)


@app.command()
def check(directory: Folder = Path()) -> None:
    """List every problem with the inputs and the device at once, and estimate what a run takes."""
    if problems := _describe(directory) + _device_problems(directory):
        raise InputError("\n".join(problems))
    print("No problems found.")


@app.command(context_settings=_PASS_ON)
def prepare(context: typer.Context, directory: Folder = Path()) -> None:
    """Fetch weights, build environments and compile kernels. Takes the arguments of `run`."""
    _require_project(directory)
    for marker in (directory / paths.WORK).glob("compiled-*"):
        marker.unlink()
    raise typer.Exit(run_workflow(directory, ["prepare", *context.args]))


@app.command(context_settings=_PASS_ON)
def run(context: typer.Context, directory: Folder = Path()) -> None:
    """Run the workflow, on all cores unless told otherwise. Other arguments go to Snakemake."""
    _require_project(directory)
    if is_dry(context.args) and not _is_demo(directory):
        for problem in _describe(directory):
            print(problem)
    raise typer.Exit(run_workflow(directory, context.args))


@app.command(context_settings=_PASS_ON)
def demo(
    context: typer.Context,
    directory: Folder = Path("demo"),
    everything: Annotated[
        bool, typer.Option("--everything", help="Turn on keypoints, skins and morphology too.")
    ] = False,
) -> None:
    """Film a synthetic cohort and run the workflow on it. Other arguments go to Snakemake."""
    for name in (CONFIG, SHEET):
        if (directory / name).exists() and not _is_demo(directory):
            raise InputError(f"{directory / name} belongs to a project. Choose an empty folder.")
    for name in (CONFIG, SHEET):
        if not (directory / name).exists():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(PIPELINE / name, directory / name)
    if everything:
        text = (directory / CONFIG).read_text(encoding="utf-8")
        if new := [f"{key}: {own}\n" for key, own in _OPTIONAL.items() if f"\n{key}:" not in text]:
            (directory / CONFIG).write_text("".join([text, "\n", *new]), encoding="utf-8")
    raise typer.Exit(run_workflow(directory, context.args))


for command in (render, frame, labels, view, similar, follow, export):
    app.command()(command)


def _is_demo(directory: Path) -> bool:
    config = directory / CONFIG
    return config.exists() and b"\nsynthetic:" in config.read_bytes()


def _require_project(directory: Path) -> None:
    if not (directory / CONFIG).exists():
        raise InputError(f"{directory / CONFIG} does not exist. Make it with `ethosplat init DIR`.")


def _describe(directory: Path) -> list[str]:
    """Check a project, print what would run, and return the problems."""
    from ethosplat import pretrained
    from ethosplat.checks.frozen import needed_weights
    from ethosplat.checks.project import check_project
    from ethosplat.stages.estimate import describe_cost

    findings = check_project(Project(directory), write=(directory / paths.WORK).exists())
    if (plan := findings.plan) is None:
        return findings.lines()
    for name, recording in plan.recordings.items():
        cameras = recording.input_cameras
        print(
            f"{name}: {len(recording.steps)} steps at {recording.fps:g} fps, {', '.join(cameras)}"
        )
        few = ["Three cameras run, but accuracy needs four."] * (len(cameras) == 3)
        for note in [*few, *recording.notes]:
            print(f"  {note}")
    for line in describe_cost(directory, plan):
        print(line)
    with chdir(directory):  # Weights may be in a folder of the project.
        return findings.lines() + pretrained.unreachable(
            needed_weights(plan.project, plan), plan.project.root
        )


def _device_problems(directory: Path) -> list[str]:
    from ethosplat.project.loading import load_config

    wanted = "cpu"
    with suppress(InputError):  # The config's faults have been listed.
        wanted = load_config(Project(directory)).device
    try:
        choose_device(wanted)
    except InputError as error:
        return [str(error)]
    return []


def main() -> None:
    """Run the command, showing input and file errors without a traceback."""
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(str(error))
