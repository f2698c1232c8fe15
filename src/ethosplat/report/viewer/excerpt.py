"""The few steps of a recording that the offline page holds."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.viewer.contents import ARCHIVED
from ethosplat.report.viewer.group import GroupData
from ethosplat.report.viewer.packing import pack_views

MAX_BYTES = 6_000_000  # of one recording, so that a cohort's report can still be mailed


def write_excerpt(folder: Path, footage: CropViews, crops: Mapping[int, list[np.ndarray]]) -> None:
    """Write the recording's overview, and the rows that ``crops`` has, as ``excerpt.js``.

    It is a script, since ``file://`` pages cannot fetch JSON.
    If it would exceed `MAX_BYTES`, the clip is cut short. Scattered steps always stay.
    """
    contents, rows = GroupData(footage), sorted(map(int, crops))
    overview = contents.overview(rows)
    note = {"problem": ARCHIVED} if footage.recording.archived else {}
    steps = {}
    for row in rows:
        views = pack_views(contents.members.outline_crops(row, crops[row]), fine=False)
        steps[row] = contents.step(row, fine=False) | {"views": views} | note
    excess = len(json.dumps([overview, steps])) - MAX_BYTES
    clip = _clip(rows)
    while excess > 0 and len(clip) > 1:
        excess -= len(json.dumps(steps.pop(clip.pop())))
    excerpt = {"overview": overview, "start": clip[0], "steps": steps}
    script = f"const excerpt = {json.dumps(excerpt, allow_nan=False)};\n"
    (folder / "excerpt.js").write_text(script, encoding="utf-8")


def _clip(rows: list[int]) -> list[int]:
    """Return the longest stretch of rows that lie no farther apart than most do."""
    gaps = np.diff(rows, prepend=rows[0])
    breaks = np.flatnonzero(gaps > np.median(gaps))
    return max((part.tolist() for part in np.split(np.array(rows), breaks)), key=len)
