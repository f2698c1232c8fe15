"""SLEAP's analysis CSV, and sleap-io's tables with a row for each instance, frame or point."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ethosplat.errors import InputError
from ethosplat.io.poses.cells import as_numbers, frame_numbers, read_columns
from ethosplat.io.poses.source import PEEK_ROWS, Poses, Source, require_one_animal, side_by_side
from ethosplat.io.table import Header

_VALUES = ("x", "y", "score")
# Where a row is a frame, its instances' columns begin with `inst0.`, `inst1.` and so on.
_POINT = re.compile(r"(inst[0-9]+\.)?(.+)\.x", re.IGNORECASE)
_VIDEOS = ("video_path", "video_idx", "video")


def is_sleap(header: Header) -> bool:
    """Tell whether a header is that of one of these tables."""
    has_points = {"node", "x", "y"} <= set(header.names) or any(map(_POINT.fullmatch, header.names))
    return "frame_idx" in header.names and has_points


def open_sleap_csv(path: Path, header: Header, lines: list[str], several: bool) -> Source:
    """Open the table of one video, which begins with ``lines``."""
    place = {name: k for k, name in enumerate(header.names) if name}

    def table(names: list[str], rows: int | None) -> pd.DataFrame:
        columns = {place[name]: name for name in names if name in place}
        return read_columns(path, header, lines, columns, rows).rename(columns=columns)

    # Rows are in the order in which their frames were labeled or predicted.
    index = table(["frame_idx", "node", *_VIDEOS], None)
    if any(index[name].nunique() > 1 for name in _VIDEOS if name in index):
        raise InputError(f"{path} holds several videos. Export each one's table alone.")
    length = int(frame_numbers(path, index["frame_idx"]).max()) + 1
    points = [match for title in header.titles if (match := _POINT.fullmatch(title))]
    nodes = [match[2] for match in points] or index["node"].dropna().map(str).str.strip()
    names = list(dict.fromkeys(nodes))
    prefixes = list(dict.fromkeys((match[1] or "").lower() for match in points))
    stems = [f"{p}{' '.join(name.lower().split())}." for p in prefixes for name in names] or [""]
    wanted = [stem + value for stem in stems for value in _VALUES]
    if lacking := [name for name in wanted if name not in place and not name.endswith("score")]:
        raise InputError(f"{path} has no column `{lacking[0]}`. Export it again.")

    def read(rows: int | None = None) -> Poses:
        cells = table(["frame_idx", "node", *wanted], rows and rows * (1 if points else len(names)))
        frames = frame_numbers(path, cells["frame_idx"])
        values = as_numbers(path, cells.reindex(columns=wanted), frames).to_numpy(np.float32)
        if points:
            frames = frames.repeat(len(prefixes))
            return _poses(path, frames, values.reshape(len(frames), -1, 3), several)
        nodes = pd.Index(names).get_indexer(cells["node"].map(str).str.strip())
        return _poses(path, *_instances(frames, nodes, values, len(names)), several)

    read(PEEK_ROWS)
    return Source(path, names, 2, length, False, read)


def _instances(
    frames: np.ndarray, nodes: np.ndarray, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Gather (P, 3) points into (N, count, 3) instances. A node's next row begins another."""
    frames, values, nodes = frames[nodes >= 0], values[nodes >= 0], nodes[nodes >= 0]
    turns = pd.Series(nodes).groupby([frames, nodes]).cumcount().to_numpy()
    keys, rows = np.unique(np.column_stack([frames, turns]), axis=0, return_inverse=True)
    instances = np.full((len(keys), count, 3), np.nan, np.float32)
    instances[rows, nodes] = values
    return keys[:, 0], instances


def _poses(path: Path, frames: np.ndarray, instances: np.ndarray, several: bool) -> Poses:
    """Choose among (N, K, 3) instances. A correction has no score, and replaces predictions."""
    instances = np.where(np.isinf(instances), np.nan, instances)
    seen = np.isfinite(instances[..., 0]).any(1)
    if several:
        return side_by_side(frames[seen], instances[seen])
    corrected = seen & np.isnan(instances[..., 2]).all(1)
    rows = np.flatnonzero(corrected | (seen & ~np.isin(frames, frames[corrected])))
    numbers, firsts, counts = np.unique(frames[rows], return_index=True, return_counts=True)
    require_one_animal(path, counts)
    chosen = instances[rows[firsts[counts == 1]]]
    return Poses(numbers[counts == 1], chosen[..., :2], chosen[..., 2])
