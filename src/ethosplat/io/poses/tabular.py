"""Keypoints in tables: DeepLabCut's HDF5, and the CSV of it, Lightning Pose, SLEAP, Anipose."""

import re
from collections import deque
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ethosplat.errors import InputError
from ethosplat.io.poses.cells import as_numbers, frame_numbers, read_columns
from ethosplat.io.poses.sleap_csv import is_sleap, open_sleap_csv
from ethosplat.io.poses.source import MIN_CONFIDENCE, PEEK_ROWS, Poses, Source, only_animal
from ethosplat.io.table import HEADER_LINES, Header, is_empty, possible_headers, split

_ALIGNMENT = [f"m_{i}{j}" for i in range(3) for j in range(3)] + [f"center_{i}" for i in range(3)]


class _Layout(NamedTuple):
    """Which column holds each coordinate, and last the confidence, of each animal's keypoints."""

    names: list[str]
    columns: np.ndarray
    """(animals, K, dimensions + 1), and -1 where there is none."""

    def poses(self, path: Path, frames: np.ndarray, table: np.ndarray, several: bool) -> Poses:
        values = table.astype(np.float32)[:, self.columns]
        values[(self.columns < 0) | np.isinf(values)] = np.nan
        # DeepLabCut 3 writes -1 throughout for an individual or a part that it did not find.
        values[(values[..., :-1] == -1).all(-1) | (values[..., -1] == -1)] = np.nan
        if not several:
            values = only_animal(path, values, ~(values[..., -1] < MIN_CONFIDENCE))
        return Poses(frames, values[..., :-1], values[..., -1])

    def source(self, path: Path, length: int, read: Callable[[], Poses]) -> Source:
        return Source(path, self.names, self.columns.shape[-1] - 1, length, True, read)


def open_deeplabcut(path: Path, several: bool) -> Source:
    """Open the HDF5 file that DeepLabCut writes for a video."""
    first, last = pd.read_hdf(path, stop=PEEK_ROWS), pd.read_hdf(path, start=-1)
    labels = {name: first.columns.get_level_values(name).tolist() for name in first.columns.names}
    layout = _layout(path, labels["bodyparts"], labels["coords"], labels.get("individuals"))

    def poses(table: pd.DataFrame) -> Poses:
        return layout.poses(path, frame_numbers(path, table.index), table.to_numpy(), several)

    poses(first)
    return layout.source(path, _length(path, last.index), lambda: poses(pd.read_hdf(path)))


def open_csv(path: Path, several: bool) -> Source:
    """Open a CSV file of DeepLabCut, Lightning Pose, SLEAP or Anipose."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, HEADER_LINES))
        ends = deque((line for line in file if not is_empty(line)), 1)
    last_line = ends[0] if ends else next((s for s in reversed(lines) if not is_empty(s)), "")
    if sleap := next(filter(is_sleap, possible_headers(lines)), None):
        _require_rows(path, sleap, last_line, len(np.trim_zeros(list(map(len, sleap.names)), "b")))
        return open_sleap_csv(path, sleap, lines, several)
    header, layout, frame_column = _read_header(path, lines)
    last = _require_rows(path, header, last_line, max(frame_column, layout.columns.max()) + 1)
    wanted = [*_ALIGNMENT, *(name for name in header.names if name.endswith("_ncams"))]
    used = {frame_column, *layout.columns[layout.columns >= 0].tolist()}
    used |= {k for k, name in enumerate(header.names) if name in wanted}

    def read(rows: int | None = None) -> Poses:
        table = read_columns(path, header, lines, used, rows)
        frames = frame_numbers(path, table[frame_column])
        numbers = as_numbers(path, table, frames)
        values = numbers.reindex(columns=range(len(header.names))).to_numpy(float)
        poses = layout.poses(path, frames, values, several)
        return (
            _as_calibrated(poses, layout.names, header, values) if "fnum" in header.names else poses
        )

    read(PEEK_ROWS)
    return layout.source(path, _length(path, [last[frame_column].replace(",", ".")]), read)


def _require_rows(path: Path, header: Header, last_line: str, columns: int) -> list[str]:
    """Return the last row's cells, unless it has too few or the table has no row."""
    if len(last := split(last_line, header.separator)) < columns:
        raise InputError(f"{path} ends in the middle of a row. Copy or export it again.")
    if not header.below:
        raise InputError(f"{path} has no row below its header. Export it again.")
    return last


def _read_header(path: Path, lines: list[str]) -> tuple[Header, _Layout, int]:
    """Return the header's last line, the layout, and the column of frame numbers."""
    above: dict[str, list[str]] = {}
    for header in possible_headers(lines):
        first = next((k for k, name in enumerate(header.names) if name), 0)
        level = header.names[first]
        if level in ("individuals", "bodyparts") and len(header.names) > 2:
            above[level] = header.titles
        elif level == "coords" and "bodyparts" in above and len(header.names) > 2:
            layout = _layout(path, above["bodyparts"], header.names, above.get("individuals"))
            return header, layout, first
        elif "fnum" in header.names and len(header.names) > 3:
            ends = r"(?i)(.+)_([xyz]|score)|.*"
            found = [re.fullmatch(ends, title).groups("") for title in header.titles]  # type: ignore[union-attr]
            layout = _layout(path, [part for part, _ in found], [end for _, end in found], None)
            return header, layout, header.names.index("fnum")
    raise InputError(
        f"{path} has neither DeepLabCut's header rows `bodyparts` and `coords`, nor SLEAP's "
        "`frame_idx` with columns such as `nose.x`, nor Anipose's `fnum` with `nose_x`. Give an "
        "export of one of them, or lay the table out as one."
    )


def _layout(path: Path, parts: list[str], coords: list[str], animals: list[str] | None) -> _Layout:
    coords = [coord.lower().replace("score", "likelihood") for coord in coords]
    keys = list(zip(animals or [""] * len(parts), map(str, parts), coords, strict=False))
    placed = [key[:2] for key in keys if key[2] == "x"]
    # DeepLabCut gives the arena's landmarks to an individual named `single`.
    placed = [key for key in placed if key[0] != "single"] or placed
    if not placed or len(set(placed)) < len(placed):
        raise InputError(f"{path} must have one `x` column for each keypoint. Export it again.")
    individuals, names = (list(dict.fromkeys(words)) for words in zip(*placed, strict=True))
    wanted = [*("xyz" if "z" in coords else "xy"), "likelihood"]
    where = {key: k for k, key in enumerate(keys)}
    if lacking := [(*key, c) for key in placed for c in wanted[:-1] if (*key, c) not in where]:
        raise InputError(f"{path} has no `{lacking[0][2]}` for {lacking[0][1]}. Export it again.")
    columns = [[[where.get((i, n, c), -1) for c in wanted] for n in names] for i in individuals]
    return _Layout(names, np.array(columns))


def _length(path: Path, last: pd.Index | list[str]) -> int:
    return int(frame_numbers(path, last)[-1]) + 1


def _as_calibrated(poses: Poses, names: list[str], header: Header, table: np.ndarray) -> Poses:
    """Undo Anipose's change of axes, and drop the points that it only filled in."""
    columns, points = dict(zip(header.names, table.T, strict=True)), poses.points
    if all(name in columns for name in _ALIGNMENT):
        stated = np.array([columns[name][0] for name in _ALIGNMENT])
        points = (points + stated[9:]) @ np.linalg.inv(stated[:9].reshape(3, 3)).T
    for k, name in enumerate(names):
        if (views := columns.get(f"{name.lower()}_ncams")) is not None:
            points[~(views >= 2), ..., k, :] = np.nan
    points[poses.confidence < MIN_CONFIDENCE] = np.nan
    return poses._replace(points=points)
