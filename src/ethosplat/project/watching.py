"""Noticing that input files have changed, without opening them."""

import glob
from collections.abc import Iterable, Mapping
from pathlib import Path


def hub_settings(environment: Mapping[str, str]) -> list[str | None]:
    """Return the variables that say where downloaded weights are kept."""
    return [environment.get(name) for name in ("HF_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME")]


def stamps(patterns: Iterable[str]) -> dict[str, list[int]]:
    """Return the size and modification time of every file that the glob patterns match."""
    files = [Path(name) for pattern in patterns for name in glob.glob(pattern)]  # noqa: PTH207
    return {str(f): [f.stat().st_size, f.stat().st_mtime_ns] for f in files if f.exists()}
