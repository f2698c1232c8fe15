"""The page that plays splats in 3D: offline with an excerpt, or served with every step.

This module stays quick to import, because the command line and the report's job both load it.
"""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    import numpy as np

    from ethosplat.report.figures.overlays import Footage

STATIC = Path(__file__).parent / "static"
CATALOG = "viewer/catalog.js"
EXCERPT = "excerpt.js"


def write_page(report_folder: Path, recording_names: Sequence[str]) -> None:
    """Put ``viewer.html`` and its assets into a report that has these recordings' excerpts."""
    copy_static(report_folder, "**/*.*")
    script = catalog(recording_names, recording_names, live=False)
    (report_folder / CATALOG).write_text(script, encoding="utf-8")


def copy_static(report_folder: Path, pattern: str) -> None:
    """Copy the files under `STATIC` that match a glob to the same places in a report."""
    # Contents alone are copied, since an installed package may be read-only.
    for file in STATIC.glob(pattern):
        copy = report_folder / file.relative_to(STATIC)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def write_excerpt(folder: Path, footage: Footage, crops: Mapping[int, list[np.ndarray]]) -> None:
    """Write `EXCERPT`: the whole recording's overview, and the steps that have crops.

    Parameters
    ----------
    folder
        The recording's folder of pictures.
    footage
        The recording, whose stores lie under the current folder.
    crops
        For each store row to include, its crop from each of ``footage.names``.
    """
    from ethosplat.report.viewer.excerpt import excerpt_script

    folder.mkdir(parents=True, exist_ok=True)
    (folder / EXCERPT).write_text(excerpt_script(footage, crops), encoding="utf-8")


def catalog(recordings: Sequence[str], reported: Sequence[str], live: bool) -> str:
    """Return the script that tells the page what it can show, and which have a report page."""
    contents = {"recordings": list(recordings), "reported": list(reported), "live": live}
    return f"const catalog = {json.dumps(contents)};\n"
