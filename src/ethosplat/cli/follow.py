"""``ethosplat follow``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ethosplat.cli.options import Folder, Name, require_suffix
from ethosplat.errors import InputError
from ethosplat.project.paths import Project

_MOST_VERTICES = 100  # which make five million rows of a half-hour recording


def follow(
    recording: Name,
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")],
    vertex: Annotated[
        list[int] | None, typer.Option(help="A number from the report's player. Repeat for more.")
    ] = None,
    pixel: Annotated[
        tuple[float, float] | None, typer.Option(help="Or X Y in `ethosplat frame`'s picture.")
    ] = None,
    step: Annotated[int | None, typer.Option(help="The pixel's step.")] = None,
    camera: Annotated[str | None, typer.Option(help="The pixel's camera.")] = None,
    directory: Folder = Path(),
) -> None:
    """Write the 3D path of points on the skin, in millimeters in the floor frame."""
    given = {part is not None for part in (pixel, step, camera)}
    if given != {not vertex}:
        raise InputError("Give either --vertex, or all of --pixel, --step and --camera.")
    if len(vertex or []) > _MOST_VERTICES:
        raise InputError(f"A table holds {_MOST_VERTICES} vertices. For more, use ethosplat.skin.")
    require_suffix(output, "csv")

    import numpy as np

    from ethosplat.project.naming import how_to_name, is_named
    from ethosplat.project.plan import Recording
    from ethosplat.skinning.animal import Animal, vertex_at
    from ethosplat.skinning.inputs import transform_points
    from ethosplat.store.tables import write_csv

    filmed = Recording.load(Project(directory), recording, camera)
    animal = Animal(filmed.project.folder(recording))
    if not is_named(filmed):
        print(how_to_name(filmed), file=sys.stderr)
    if pixel and camera and step is not None:
        track = filmed.open("track")
        to_world = np.linalg.inv(track.attributes["world_to_floor"])
        points = transform_points(to_world, animal.at(step))
        vertex = [vertex_at(filmed.cameras([camera])[0], points, animal.faces, pixel)]
        print(f"That is vertex {vertex[0]}.", file=sys.stderr)
    path = animal.path(list(dict.fromkeys(vertex or []))).astype(float).round(3)
    table = path.to_dataset("xyz").rename({axis: f"{axis}_mm" for axis in "xyz"}).to_dataframe()
    write_csv(output, table.reset_index()[["step", "time_s", "vertex", "x_mm", "y_mm", "z_mm"]])
