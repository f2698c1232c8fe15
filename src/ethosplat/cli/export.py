"""The ``ethosplat export`` command."""

import sys
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ethosplat.cli.options import Folder
from ethosplat.errors import InputError
from ethosplat.project.paths import Project


class Format(StrEnum):
    """What can be written."""

    PLY = "ply"
    NWB = "nwb"
    MOVEMENT = "movement"
    CSV = "csv"
    MEASURES = "measures"


class Frame(StrEnum):
    """Where positions are measured from."""

    WORLD = "world"
    FLOOR = "floor"
    BODY = "body"


_NEEDS = {Format.NWB: ("pynwb", "ndx_pose"), Format.MOVEMENT: ("movement",)}
_STEP = "For ply: one step, START:STOP (STOP is left out), START:STOP:EVERY, or all."
_OUTPUT = "A folder, or a file if only one is written. By default exports/FORMAT in the project."


def export(
    kind: Annotated[
        Format,
        Argument(
            metavar="FORMAT", help="ply, nwb, movement, csv or measures.", case_sensitive=False
        ),
    ],
    recordings: Annotated[
        list[str] | None, Argument(metavar="RECORDING", help="By default all finished ones.")
    ] = None,
    directory: Folder = Path(),
    output: Annotated[Path | None, Option("--output", "-o", help=_OUTPUT)] = None,
    step: Annotated[str | None, Option(help=_STEP)] = None,
    frame: Annotated[Frame, Option(help="For ply and movement: the axes.")] = Frame.WORLD,
    bins: Annotated[bool, Option("--bins", help="For measures: in time bins.")] = False,
    bin_s: Annotated[
        float | None, Option(help="For measures: in time bins of so many seconds.")
    ] = None,
    wide: Annotated[bool, Option("--wide", help="For measures: a column for each.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing files.")] = False,
) -> None:
    """Write results as splat PLY, NWB, movement datasets, or CSV of steps or of measures."""
    from ethosplat.export.destination import Destination
    from ethosplat.export.source import choose

    if step is not None and kind != Format.PLY:
        raise InputError(f"--step is for ply, and {kind} holds every step. Leave it out.")
    if (bins or wide or bin_s is not None) and kind != Format.MEASURES:
        raise InputError(
            f"--bins, --bin-s and --wide are for measures, not {kind}. Leave them out."
        )
    if frame != Frame.WORLD and kind in (Format.NWB, Format.CSV, Format.MEASURES):
        raise InputError(f"--frame is for ply and movement, and {kind} has its own. Leave it out.")
    if missing := [name for name in _NEEDS.get(kind, ()) if find_spec(name) is None]:
        raise InputError(
            f"Exporting {kind} needs {' and '.join(missing)}. In a clone of ethosplat, run "
            "`pip install '.[export]'`."
        )
    sources, notes = choose(Project(directory), recordings or [])
    for note in notes:
        print(note, file=sys.stderr)
    suffix = {Format.MOVEMENT: ".nc", Format.MEASURES: ".csv"}.get(kind, f".{kind}")
    with Destination(directory / "exports" / kind, output, suffix, overwrite) as destination:
        if kind == Format.CSV:
            from ethosplat.export.tidy import export_tables

            export_tables(sources, destination)
        elif kind == Format.MEASURES:
            from ethosplat.export.measures import export_measures

            export_measures(sources, destination, bins if bin_s is None else bin_s, wide)
        elif kind == Format.PLY:
            from ethosplat.export.ply import export_splats

            export_splats(sources, destination, step, frame)
        elif kind == Format.NWB:
            from ethosplat.export.nwb import write_nwb

            destination.write_each({source.name: source for source in sources}, write_nwb)
        else:
            from ethosplat.export.poses import write_poses

            sessions = {source.session: source for source in sources}
            destination.write_each(sessions, lambda source, path: write_poses(source, path, frame))
