"""Noticing that input files have changed, without opening them."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from ethosplat import __version__
from ethosplat.store.files import digest


def surroundings() -> list[str | None]:
    """Return what else the check holds for: its own code, and where weights are kept."""
    code = digest(*(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))))
    return [__version__, code, *map(os.environ.get, ("HF_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"))]


def stamps(patterns: Iterable[str]) -> dict[str, list[int]]:
    """Return the size and modification time of every file that the glob patterns match."""
    files = [Path(name) for pattern in patterns for name in glob.glob(pattern)]  # noqa: PTH207
    return {str(f): [f.stat().st_size, f.stat().st_mtime_ns] for f in files if f.exists()}
