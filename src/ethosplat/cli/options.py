"""What several commands take alike."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ethosplat.errors import InputError

Folder = Annotated[Path, Option("--directory", "-d", help="The project folder.")]
Name = Annotated[str, Argument(help="Its name in the sheet.")]
Step = Annotated[int, Option(help="Counted from 0.")]


def require_suffix(output: Path, kind: str) -> None:
    """Refuse an output whose name does not end as files of a kind, such as ``png``, do."""
    if output.suffix.lower() != f".{kind}":
        raise InputError(f"{output} is not a {kind.upper()} file's name. End it with .{kind}.")
