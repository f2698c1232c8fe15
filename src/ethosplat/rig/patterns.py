"""Paths with ``{camera}`` and wildcards in them, as users write for videos and calibrations."""

import glob
import os
import re
from pathlib import Path

CAMERA = "{camera}"


def expand(pattern: str) -> str:
    """Return a path as typed, with forward slashes and ``~`` resolved where it names a home."""
    return Path(os.path.expanduser(pattern.replace("\\", "/"))).as_posix()  # noqa: PTH111


def as_glob(pattern: str) -> str:
    """Return a glob for every file that could match. Only ``*`` and ``?`` are wildcards."""
    return expand(pattern).replace("[", "[[]").replace(CAMERA, "?*")


def find(pattern: str, root: Path, known: tuple[str, ...] = ()) -> dict[str, list[Path]]:
    """Return the matching paths by camera name, in numeric order and relative as the pattern is.

    Where a ``*`` leaves the end of a name open, as in ``{camera}*.mp4``, a ``known`` name is
    preferred, and otherwise the shortest that does not split a word or a number.
    """
    readings = [_regex(pattern, name) for name in _names(known)]
    found: dict[str, list[Path]] = {}
    for text in sorted(glob.glob(as_glob(pattern), root_dir=root), key=natural):  # noqa: PTH207
        path = Path(text)
        if match := next(filter(None, (r.fullmatch(path.as_posix()) for r in readings)), None):
            found.setdefault(match["camera"], []).append(path)
    return found


def natural(text: str) -> list[str | int]:
    """Return a sort key that puts ``5.mp4`` before ``10.mp4``."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]+)", text))]


def _names(known: tuple[str, ...]) -> list[str]:
    """Return expressions for a camera's name, the most trusted first."""
    edge = r"(?:(?<![^\W_])|(?![^\W_]))"
    number_edge = r"(?:(?<![0-9])|(?![0-9]))"
    listed = [
        f"{number_edge}{re.escape(name)}{number_edge}"
        for name in sorted(known, key=len, reverse=True)
    ]
    return [*listed, f"{edge}[^/]+?{edge}", "[^/]+?"]


def _regex(pattern: str, name: str) -> re.Pattern[str]:
    parts = [
        re.escape(part).replace(r"\*", "[^/]*?").replace(r"\?", "[^/]")
        for part in expand(pattern).split(CAMERA)
    ]
    return re.compile(f"{parts[0]}(?P<camera>{name})" + "(?P=camera)".join(parts[1:]))
