"""The ``ethosplat`` command. Each part imports what it needs, so that all start quickly."""

from __future__ import annotations

import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ethosplat import __version__
from ethosplat.cli.calibrate import calibrate
from ethosplat.cli.export import export
from ethosplat.cli.fix import fix
from ethosplat.cli.follow import follow
from ethosplat.cli.labels import labels
from ethosplat.cli.launch import PIPELINE, dry_settings, is_dry, run_workflow
from ethosplat.cli.options import Folder
from ethosplat.cli.render import frame, render
from ethosplat.cli.similar import similar
from ethosplat.cli.status import describe, status
from ethosplat.cli.view import view
from ethosplat.devices import choose_device
from ethosplat.errors import InputError
from ethosplat.project.paths import Project

_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
_OPTIONAL = {
    "keypoints": "{detect: true}",
    "skinning": "{enabled: true, iterations: 600}",
    "morphology": "{enabled: true}",
}


app = typer.Typer(
    help="Multi-camera video of a lab animal to Gaussian splats, a pose embedding and behavior.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ethosplat {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def init(directory: Annotated[Path, typer.Argument(help="The new project's folder.")]) -> None:
    """Start a project: a commented config and an empty recording sheet."""
    from ethosplat.project.fixes import EMPTY_FIXES
    from ethosplat.project.reference import config_template
    from ethosplat.project.sheet import EMPTY_SHEET

    project = Project(directory)
    files = {
        project.config: config_template(),
        project.sheet: EMPTY_SHEET,
        project.fixes: EMPTY_FIXES,
    }
    for path in files:
        if path.exists():
            raise InputError(f"{path} already exists. Edit it, or choose another folder.")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    print(f"Fill in {project.config} and {project.sheet}, then run `ethosplat check`.")


app.command()(calibrate)


@app.command()
def check(directory: Folder = Path()) -> None:
    """List every problem with the inputs and the device at once, and estimate what a run takes."""
    if problems := _describe(Project(directory)) + _device_problems(Project(directory)):
        raise InputError("\n".join(problems))
    print("No problems found.")


@app.command(context_settings=_PASS_ON)
def prepare(context: typer.Context, directory: Folder = Path()) -> None:
    """Fetch weights, build environments and compile kernels. Takes the arguments of `run`."""
    project = _existing(directory)
    for marker in project.work.glob("compiled-*"):
        marker.unlink()
    raise typer.Exit(run_workflow(project, ["prepare", *context.args]))


@app.command(context_settings=_PASS_ON)
def run(context: typer.Context, directory: Folder = Path()) -> None:
    """Run the workflow, on all cores unless told otherwise. Other arguments go to Snakemake."""
    raise typer.Exit(_run(_existing(directory), context.args))


@app.command(context_settings=_PASS_ON)
def demo(
    context: typer.Context,
    directory: Folder = Path("demo"),
    everything: Annotated[
        bool, typer.Option("--everything", help="Add keypoints, skins, morphology and a pair.")
    ] = False,
) -> None:
    """Film a synthetic cohort and run the workflow on it. Other arguments go to Snakemake."""
    project, shipped = Project(directory), Project(PIPELINE)
    files = {project.config: shipped.config, project.sheet: shipped.sheet}
    if not _is_demo(project) and (own := next(filter(Path.exists, files), None)):
        raise InputError(f"{own} belongs to a project. Choose an empty folder.")
    for file, source in files.items():
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, file)
    if everything:
        text = project.config.read_text(encoding="utf-8")
        if new := [f"{key}: {own}\n" for key, own in _OPTIONAL.items() if f"\n{key}:" not in text]:
            project.config.write_text("".join([text, "\n", *new]), encoding="utf-8")
        from ethosplat.cli.demo_pair import add_pair

        add_pair(project)
    raise typer.Exit(_run(project, context.args))


for command in (status, render, frame, fix, labels, view, similar, follow, export):
    app.command()(command)


def _run(project: Project, arguments: list[str]) -> int:
    if is_dry(arguments) and (project.candidates.exists() or not _is_demo(project)):
        overrides, forced, narrowed = dry_settings(arguments)
        print(describe(project, overrides, forced), flush=True)
        if not narrowed:
            return 0
    return run_workflow(project, arguments)


def _is_demo(project: Project) -> bool:
    return project.config.exists() and b"\nsynthetic:" in project.config.read_bytes()


def _existing(directory: Path) -> Project:
    if not (project := Project(directory)).config.exists():
        raise InputError(f"{project.config} does not exist. Make it with `ethosplat init DIR`.")
    return project


def _describe(project: Project) -> list[str]:
    """Check a project, print what would run, and return the problems."""
    from ethosplat import pretrained
    from ethosplat.checks.frozen import needed_weights
    from ethosplat.project.skins import choose_skins
    from ethosplat.stages.checking import check_inputs
    from ethosplat.stages.estimate import describe_cost

    findings = check_inputs(project, write=project.work.exists())
    if (plan := findings.plan) is None:
        return findings.lines()
    for name, recording in plan.recordings.items():
        cameras = recording.input_cameras
        print(
            f"{name}: {len(recording.steps)} steps at {recording.fps:g} fps, {', '.join(cameras)}"
        )
        few = ["Two cameras cannot check each other's masks or depth."] * (len(cameras) == 2)
        few += ["Three cameras run, but accuracy needs four."] * (len(cameras) == 3)
        partners = [other for other in recording.members if other != name]
        few += [f"It was filmed together with {', '.join(partners)}."] * bool(partners)
        for note in [*few, *recording.notes]:
            print(f"  {note}")
    for line in describe_cost(plan.model_copy(update={"skins": choose_skins(plan)})):
        print(line)
    return findings.lines() + pretrained.unreachable(needed_weights(plan), project.root)


def _device_problems(project: Project) -> list[str]:
    from ethosplat.project.loading import load_config

    wanted = "cpu"
    with suppress(InputError):  # The config's faults have been listed.
        wanted = load_config(project).device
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
