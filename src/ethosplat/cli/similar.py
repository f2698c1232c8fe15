"""``ethosplat similar``."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer

from ethosplat.cli.options import Folder, Name, Step, require_suffix
from ethosplat.project.paths import Project


def similar(
    recording: Name,
    step: Step,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=200)] = 13,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The contact sheet's PNG file, if not in results/."),
    ] = None,
    pose_code: Annotated[
        bool, typer.Option("--pose-code", help="Search by the morphology stage's pose code.")
    ] = False,
    sheet: Annotated[bool, typer.Option(help="Draw the contact sheet.")] = True,
    directory: Folder = Path(),
) -> None:
    """Print and draw the cohort's nearest poses to one step, each from another bout."""
    from ethosplat.behavior.similar import Match, find_similar
    from ethosplat.store.tables import as_text

    if output:
        require_suffix(output, "png")
    project = Project(directory)
    matches = find_similar(project, recording, step, count, pose_code)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(Match._fields)
    for m in matches[1:]:
        writer.writerow([*m[:2], f"{m.time_s:.3f}", as_text(m.behavior), f"{m.distance:.4g}"])
    sys.stdout.flush()
    if sheet:
        from ethosplat.render import drawing
        from ethosplat.report.figures.splats import contact_sheet

        output = output or project.folder(recording) / f"similar-{step}.png"
        output.parent.mkdir(parents=True, exist_ok=True)
        drawing.save(output, contact_sheet(project, matches))
        print(f"The contact sheet is {output}", file=sys.stderr)
