"""The ``ethosplat labels`` command."""

import csv
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ethosplat.errors import InputError

_FILE = "A scoring tool's export, or a table of bouts or frames."
_FILTER = 'Which video, subject, scorer or column to read, as in "subject=m7".'


def labels(
    file: Annotated[Path, Argument(help=_FILE)],
    fps: Annotated[
        float | None, Option(help="The video's rate, if the file counts frames.")
    ] = None,
    label_filter: Annotated[list[str] | None, Option("--filter", help=_FILTER)] = None,
) -> None:
    """Print the bouts that a label file holds, as start,stop,behavior in seconds."""
    from ethosplat.io.labels.choosing import choose, describe, example
    from ethosplat.io.labels.reading import join, read_parts
    from ethosplat.store.tables import as_text

    if fps is not None and not 0.001 <= fps <= 10_000:
        raise InputError(f"--fps is {fps:g}. Give frames per second, from 0.001 to 10000.")
    parts, choices, notes = choose(file, read_parts(file), " ".join(label_filter or []))
    found = join(file, parts)
    if choices:
        notes.append(
            f"{file} holds labels of more than one {describe(choices)}. All are printed together. "
            f'Choose with --filter "{example(choices)}", and for a run in the sheet\'s '
            "`label_filter`."
        )
    if stays_frames := found.in_frames and not fps:
        notes.append(f"{file} counts frames, so frames are printed. Give --fps for seconds.")
    elif fps and not found.in_frames:
        notes.append(f"{file} has times of its own, so --fps is not used.")
    rate = fps if found.in_frames and fps else 1
    edges = ["start_frame", "stop_frame"] if stays_frames else ["start", "stop"]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*edges, "behavior"])
    for start, stop, behavior in found.bouts:
        writer.writerow([_plain(start / rate), _plain(stop / rate), as_text(behavior)])
    for note in notes:
        print(note, file=sys.stderr)


def _plain(number: float) -> str:
    return f"{number:.6f}".rstrip("0").rstrip(".")
