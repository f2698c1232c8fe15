"""Keypoints in tables: DeepLabCut's HDF5 and CSV, Lightning Pose's CSV, and Anipose's 3D CSV."""

import re
from collections import deque
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ethosplat.errors import InputError
from ethosplat.project.poses.source import MIN_CONFIDENCE, PEEK_ROWS, Poses, Source, only_animal
from ethosplat.project.table import HEADER_LINES, Header, is_empty, possible_headers, split

_ALIGNMENT = [f"m_{i}{j}" for i in range(3) for j in range(3)] + [f"center_{i}" for i in range(3)]


class _Layout(NamedTuple):
    """Which column holds each coordinate, and last the confidence, of each animal's keypoints."""

    names: list[str]
    columns: np.ndarray
    """(animals, K, dimensions + 1), and -1 where there is none."""

    def poses(self, path: Path, frames: np.ndarray, table: np.ndarray) -> Poses:
        values = table.astype(np.float32)[:, self.columns]
        values[(self.columns < 0) | np.isinf(values)] = np.nan
        values = only_animal(path, values)
        return Poses(frames, values[..., :-1], values[..., -1])

    def source(self, path: Path, length: int, read: Callable[[], Poses]) -> Source:
        return Source(path, self.names, self.columns.shape[-1] - 1, length, True, read)


def open_deeplabcut(path: Path) -> Source:
    """Open the HDF5 file that DeepLabCut writes for a video."""
    first, last = pd.read_hdf(path, stop=PEEK_ROWS), pd.read_hdf(path, start=-1)
    labels = {name: first.columns.get_level_values(name).tolist() for name in first.columns.names}
    layout = _layout(path, labels["bodyparts"], labels["coords"], labels.get("individuals"))

    def poses(table: pd.DataFrame) -> Poses:
        return layout.poses(path, _frame_numbers(path, table.index), table.to_numpy())

    poses(first)
    return layout.source(path, _length(path, last.index), lambda: poses(pd.read_hdf(path)))


def open_csv(path: Path) -> Source:
    """Open a CSV file of DeepLabCut, Lightning Pose or Anipose."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, HEADER_LINES))
        ends = deque((line for line in file if not is_empty(line)), 1)
    last_line = ends[0] if ends else next((s for s in reversed(lines) if not is_empty(s)), "")
    header, layout, frame_column = _read_header(path, lines)
    if len(last := split(last_line, header.separator)) <= max(frame_column, layout.columns.max()):
        raise InputError(f"{path} ends in the middle of a row. Copy or export it again.")
    if not header.below:
        raise InputError(f"{path} has no row below its header. Export it again.")
    commas = header.separator != "," and any("," in line for line in lines[header.line :])
    wanted = [*_ALIGNMENT, *(name for name in header.names if name.endswith("_ncams"))]
    used = {frame_column, *layout.columns[layout.columns >= 0].tolist()}
    used |= {k for k, name in enumerate(header.names) if name in wanted}

    def read(rows: int | None = None) -> Poses:
        table = pd.read_csv(
            path,
            sep=header.separator,
            decimal="," if commas else ".",
            header=None,
            names=range(len(header.names)),
            usecols=sorted(used),
            skiprows=header.line,
            nrows=rows,
            skipinitialspace=True,
            low_memory=False,
        ).dropna(how="all")
        frames = _frame_numbers(path, table[frame_column])
        numbers = table.apply(pd.to_numeric, errors="coerce")
        if (bad := numbers.isna() & table.notna()).any(axis=None):
            row, column = np.argwhere(bad.to_numpy())[0]
            raise InputError(
                f"{path} has {table.iat[row, column]!r} in frame {frames[row]}. Write plain "
                "numbers, all with one decimal mark, and leave missing ones empty."
            )
        values = numbers.reindex(columns=range(len(header.names))).to_numpy(float)
        poses = layout.poses(path, frames, values)
        return (
            _as_calibrated(poses, layout.names, header, values) if "fnum" in header.names else poses
        )

    read(PEEK_ROWS)
    return layout.source(path, _length(path, [last[frame_column].replace(",", ".")]), read)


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
        f"{path} has neither DeepLabCut's header rows `bodyparts` and `coords`, nor Anipose's "
        "columns such as `nose_x` and `fnum`. Give the file that the tool wrote."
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


def _frame_numbers(path: Path, cells: pd.Index | pd.Series | list[str]) -> np.ndarray:
    frames = pd.to_numeric(pd.Series(list(cells), dtype=object).map(str), errors="coerce").to_numpy(
        float
    )
    if (bad := ~((frames >= 0) & (frames < 1e12) & (frames == frames.round()))).any():
        raise InputError(
            f"{path} has a row for {list(cells)[bad.argmax()]!r:.80}, which is no frame number. "
            "Give the predictions for a video, with one row for each frame and no others."
        )
    return frames.astype(np.int64)


def _length(path: Path, last: pd.Index | list[str]) -> int:
    return int(_frame_numbers(path, last)[-1]) + 1


def _as_calibrated(poses: Poses, names: list[str], header: Header, table: np.ndarray) -> Poses:
    """Undo Anipose's change of axes, and drop the points that it only filled in."""
    columns, points = dict(zip(header.names, table.T, strict=True)), poses.points
    if all(name in columns for name in _ALIGNMENT):
        stated = np.array([columns[name][0] for name in _ALIGNMENT])
        points = (points + stated[9:]) @ np.linalg.inv(stated[:9].reshape(3, 3)).T
    for k, name in enumerate(names):
        if (views := columns.get(f"{name.lower()}_ncams")) is not None:
            points[~(views >= 2), k] = np.nan
    points[poses.confidence < MIN_CONFIDENCE] = np.nan
    return poses._replace(points=points)
