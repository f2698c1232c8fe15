"""Noticing that input files have changed, without opening them."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from ethosplat import __version__
from ethosplat.store.files import digest

_MAX_LISTED = 1000  # files of a pattern. Every job of a cluster reads the list.


def surroundings() -> list[str | None]:
    """Return what else the check holds for: its own code, and where weights are kept."""
    code = digest(
        *(file.read_bytes() for file in sorted(Path(__file__).parents[1].glob("checks/*.py")))
    )
    return [__version__, code, *map(os.environ.get, ("HF_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"))]


def stamps(patterns: Iterable[str]) -> dict[str, list[int]]:
    """Return the size and modification time of every file that the glob patterns match.

    A pattern that matches very many has one entry: a digest of theirs, and the latest time.
    """
    found: dict[str, list[int]] = {}
    for pattern in patterns:
        files = [Path(name) for name in glob.glob(pattern)]  # noqa: PTH207
        own = {str(f): [(s := f.stat()).st_size, s.st_mtime_ns] for f in files if f.exists()}
        if len(own) > _MAX_LISTED:
            own = {pattern: [int(digest(own), 16), max(time for _, time in own.values())]}
        found |= own
    return found
