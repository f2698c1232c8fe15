"""``ethosplat fix``."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ethosplat.cli.options import Folder, Name, Step, require_suffix
from ethosplat.errors import InputError
from ethosplat.project.paths import Project

if TYPE_CHECKING:
    from ethosplat.io.table import Row
    from ethosplat.masks.windows import WindowMask
    from ethosplat.project.plan import Recording
    from ethosplat.project.prompts import Fix

_MOST_LATER = 12  # steps in one picture


def fix(
    recording: Name,
    step: Step,
    camera: Annotated[str, Option(help="An input camera's video name.")],
    click: Annotated[
        list[str] | None, Option(metavar="X,Y", help="A pixel on the animal. Repeat for more.")
    ] = None,
    avoid: Annotated[
        list[str] | None, Option(metavar="X,Y", help="A pixel that is not on it. Repeat for more.")
    ] = None,
    box: Annotated[
        list[str] | None, Option(metavar="X,Y,X2,Y2", help="Its top left and bottom right.")
    ] = None,
    stop: Annotated[int | None, Option(help="The first step that the fix leaves out.")] = None,
    later: Annotated[
        int, Option(min=0, max=_MOST_LATER, help="Track the stretch, and show so many more steps.")
    ] = 0,
    add: Annotated[bool, Option("--add", help="Add the points to config/fixes.csv.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The PNG file. By default, in results/work.")
    ] = None,
    directory: Folder = Path(),
) -> None:
    """Show the mask that points give, with those in config/fixes.csv for the same frame.

    In a group, one click with no --stop only says which animal this is, and shows whom it hits.
    """
    from ethosplat.project.fixes import add_fixes, all_listed_rows, fixes_of, names_only, with_fixes
    from ethosplat.rig.patterns import composed

    project, name, camera = Project(directory), composed(recording), composed(camera)
    if output:
        require_suffix(output, "png")
    place = {"recording": name, "camera": camera, "start": str(step)}
    place["stop"] = "" if stop is None else str(stop)
    given = {"box": box, "click": click, "avoid": avoid}
    new = [_row(place, action, text) for action, texts in given.items() for text in texts or []]
    if not new and (add or stop is not None):
        raise InputError("--add and --stop go with a --click, --avoid or --box.")
    filmed = _filmed(project, name, camera, step)
    saved = with_fixes(filmed, rows := all_listed_rows(filmed))[0]
    rows[name] = rows.get(name, []) + new
    tried, problems = with_fixes(filmed, rows)
    if problems:
        raise InputError("\n".join(problems))
    if tried.frames_at([step], [camera])[0, 0] < 0:
        raise InputError(
            f"{camera} has no frame at step {step}, or it is excluded. Choose another."
        )
    prompted = [f for f in fixes_of(filmed, rows[name])[0] if f.prompt and f.camera == camera]
    shown = next((own for own in prompted if own.start == step), None)
    if later and not (shown and shown.stop > step + 1):
        raise InputError("--later shows a stretch. Give points and a --stop, or fill in a `stop`.")

    from ethosplat.masks.clicks import unmet
    from ethosplat.masks.preview import save_preview

    outlining = [own for own in prompted if not (filmed.members and names_only(own, rows[name]))]
    if shown and shown not in outlining:
        from ethosplat.cli.clicks import whom_it_hits

        (pictured, *notes), masks = whom_it_hits(tried, rows, step), []
    else:
        pictured, notes = tried, _notes(outlining, shown, step)
        masks = _masks(tried, shown, later) if shown else []
    output = output or project.preview(name, camera, step)
    save_preview(output, pictured, camera, step, shown.prompt if shown else None, masks)
    if masks and filmed.members and shown and shown.prompt and shown.prompt.is_lone_click:
        notes.append(f"Besides its outline, this says that the animal is {name}.")
    if masks and shown and shown.prompt:
        notes += [
            f"SAM2 does not follow the point {x:g},{y:g}. Move it, or add another on that part."
            for x, y in unmet(shown.prompt, masks[0][1])
        ]
    if add and tried == saved:
        notes.append(f"{project.fixes} already says this.")
    elif add:
        add_fixes(project.fixes, new)
        notes.append(f"Added to {project.fixes}. `ethosplat run` applies it.")
    elif new:
        notes.append("To keep these points, give the same command with --add.")
    print(output)
    for note in notes:
        print(note, file=sys.stderr)


def _row(place: dict[str, str], action: str, text: str) -> Row:
    from ethosplat.io.table import Row
    from ethosplat.project.fixes import COORDINATES

    columns, values = COORDINATES[action], [value.strip() for value in text.split(",")]
    if len(values) != len(columns) or not all(re.fullmatch("[0-9]{1,6}", v) for v in values):
        raise InputError(f"--{action} is {text!r}. Give whole pixels, as {','.join(columns)}.")
    cells = place | {"action": action} | dict(zip(columns, values, strict=True))
    return Row(f"--{action} {text}", cells, frozenset())


def _filmed(project: Project, name: str, camera: str, step: int) -> Recording:
    """Return a recording as the last run found it or, before any run, as the check does."""
    from ethosplat.project.manifests import last_manifest
    from ethosplat.wording import suggest

    if not (recording := last_manifest(project, name)):
        from ethosplat.checks.project import check_project

        findings = check_project(project, write=project.work.exists())
        if not findings.plan or name in findings.excluded:
            raise InputError("\n".join(findings.lines()))
        if not (recording := (known := findings.plan.recordings).get(name)):
            raise InputError(f"{project.sheet} has no recording `{name}`. {suggest(name, known)}")
    if camera not in (cameras := recording.input_cameras):
        raise InputError(f"{name} has no input camera `{camera}`. {suggest(camera, cameras)}")
    if not 0 <= step < recording.length:
        raise InputError(f"{name} has steps 0 to {recording.length - 1}. Choose one as --step.")
    return recording


def _masks(recording: Recording, shown: Fix, later: int) -> list[tuple[int, WindowMask]]:
    """Return the masks that a run would get at the fix's first step, and at some later ones."""
    from ethosplat.checks.trials import trial_corrector
    from ethosplat.sampling import evenly

    corrector = trial_corrector(recording)
    steps = range(shown.start, shown.stop if later else shown.start + 1)
    filmed = [s for s in steps if recording.frames_at([s], [str(shown.camera)])[0, 0] >= 0]
    wanted, masks = evenly(filmed, later + 1).tolist(), corrector.masks(shown, steps.stop)
    with typer.progressbar(
        masks, len(filmed), "Tracking", hidden=not later, file=sys.stderr
    ) as bar:
        return [(step, mask) for step, mask in bar if step in wanted]


def _notes(prompted: list[Fix], shown: Fix | None, step: int) -> list[str]:
    """Say which of a camera's other fixes decide the steps that are asked about."""
    if shown is None:
        return ["No points mark this frame. Give a --click or a --box."] + [
            f"The fix from step {other.start} reaches it. See that one with --step {other.start}."
            for other in prompted
            if other.start < step < other.stop
        ]
    return [
        f"Steps {first} to {stop - 1} go to the fix from step {other.start}, whose rows come later."
        for other in prompted[prompted.index(shown) + 1 :]
        if (first := max(step, other.start)) < (stop := min(shown.stop, other.stop))
    ]
