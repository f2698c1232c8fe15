"""The ``ethosplat calibrate`` command."""

import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ethosplat.cli.options import require_suffix
from ethosplat.errors import InputError

_PATTERN = 'Videos or stills, in quotes: "board/{camera}.mp4" or "board/{camera}/*.png".'
_MIRRORED = "A camera that shows a checkerboard's mirror image. Repeat it for several."


def calibrate(
    pattern: Annotated[str, typer.Argument(help=_PATTERN)],
    squares: Annotated[str, Option(help="The board's squares across and down, as in 8x11.")],
    square_mm: Annotated[float, Option(help="A square's side, measured on the print.")],
    marker_mm: Annotated[float | None, Option(help="A ChArUco marker's side.")] = None,
    dictionary: Annotated[str | None, Option(help="Its family, such as DICT_4X4_50.")] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The Anipose file to write. A PNG goes beside it.")
    ] = Path("calibration.toml"),
    fisheye: Annotated[bool, Option("--fisheye", help="Fit the fisheye lens model.")] = False,
    mirrored: Annotated[list[str] | None, Option(help=_MIRRORED)] = None,
    frames: Annotated[int, Option(min=5, help="How many frames to search at first.")] = 150,
    max_error: Annotated[
        float, Option(min=0.01, help="The pixels within which 3 in 4 corners must reproject.")
    ] = 2.0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing outputs.")] = False,
) -> None:
    """Calibrate a rig from synchronized pictures of a ChArUco board or a checkerboard."""
    from ethosplat.board import summary
    from ethosplat.board.description import Board
    from ethosplat.board.observations import search
    from ethosplat.board.solving import solve
    from ethosplat.board.sources import flipped, open_sources
    from ethosplat.progress import log
    from ethosplat.rig.anipose import write_anipose

    require_suffix(output, "toml")
    picture = output.with_suffix(".png")
    for path in (output, picture):
        if path.exists() and not overwrite:
            raise InputError(f"{path} already exists. Choose another --output, or add --overwrite.")
    board = Board.parse(squares, square_mm, marker_mm, dictionary)
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)

    sources = open_sources(pattern)
    for name in set(mirrored or ()):
        if name not in sources:
            raise InputError(f"--mirrored is `{name}`. Give one of {', '.join(sources)}.")
        sources[name] = flipped(sources[name])
    calibration = solve(search(sources, board, frames), fisheye, max_error)
    write_anipose(output, calibration.scene.cameras, {"units": "mm", "board": str(board)})
    summary.draw(calibration, picture)
    print(*summary.table(calibration), sep="\n")
    print(f"Wrote {output}, for a rig with `units: mm`. Look at {picture}.")
