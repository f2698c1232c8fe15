"""SLEAP's ``.slp`` and analysis files, and sleap-anipose's ``points3d.h5``."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.poses.source import (
    PEEK_ROWS,
    Poses,
    Source,
    borrowed_names,
    only_animal,
    require_one_animal,
    side_by_side,
)


def open_slp(path: Path, several: bool) -> Source:
    """Open the predictions for one video, proofread or not."""
    from sleap_io import load_slp

    def load() -> Any:
        return load_slp(path.absolute(), open_videos=False, lazy=True)

    labels = load()
    if len(labels.videos) != 1 or len(labels.skeletons) != 1:
        raise InputError(
            f"{path} has {len(labels.videos)} videos and {len(labels.skeletons)} skeletons. Give "
            "a file with one of each, such as the analysis HDF5 that SLEAP exports for a video."
        )
    names, frames = labels.skeleton.node_names, labels.labeled_frames
    some = range(0, len(frames), len(frames) // PEEK_ROWS + 1)
    _poses(path, (frames[k] for k in some), len(names), several)
    with h5py.File(path) as file:
        length = int(file["frames"]["frame_idx"].astype(np.int64).max(initial=-1)) + 1

    def read() -> Poses:
        return _poses(path, load().labeled_frames, len(names), several)

    return Source(path, names, 2, length, False, read)


def open_analysis(path: Path, several: bool) -> Source:
    """Open an analysis HDF5 file."""
    with h5py.File(path) as file:
        occupied = file["track_occupancy"][()]
        # SLEAP's first exporter could be told to turn all its arrays around.
        turned = "dims" not in file["tracks"].attrs and not file.attrs.get("transpose", True)
    names, counts = _node_names(path), occupied.sum(0 if turned else 1)
    if not several:
        require_one_animal(path, counts)

    def read() -> Poses:
        from sleap_io import Video, load_analysis_h5

        unopened = Video("video.mp4", open_backend=False)
        frames = load_analysis_h5(str(path), unopened).labeled_frames
        return _poses(path, frames, len(names), several)

    return Source(path, names, 2, len(counts), False, read)


def open_points3d(path: Path, several: bool) -> Source:
    """Open (frames, tracks, nodes, 3) points. Their names are in the analysis files nearby."""
    with h5py.File(path) as file:
        shape, first = file["tracks"].shape, int(file["frames"][0]) if "frames" in file else 0
    if len(shape) != 4 or shape[-1] != 3:
        raise InputError(
            f"{path} has `tracks` of shape {shape}, and no `node_names`. Give SLEAP's analysis "
            "file, or sleap-anipose's points3d.h5."
        )

    def read(rows: int | None = None) -> Poses:
        with h5py.File(path) as file:
            points = file["tracks"][:rows].astype(np.float32)
        points = points if several else only_animal(path, points)
        return Poses(first + np.arange(len(points)), points, np.full(points.shape[:-1], np.nan))

    read(PEEK_ROWS)
    names = borrowed_names(path, shape[2], _node_names)
    return Source(path, names, 3, first + shape[0], False, read)


def _node_names(path: Path) -> list[str]:
    with h5py.File(path) as file:
        return [name.decode() for name in file["node_names"]]


def _poses(path: Path, frames: Iterable[Any], count: int, several: bool) -> Poses:
    """Take each frame's one animal, whose correction by hand replaces the prediction, or all."""
    numbers, counts, rows = [], [], []
    for frame in frames:
        corrected, predicted = frame.user_instances, frame.predicted_instances
        animals = corrected + predicted if several else corrected or predicted
        counts.append(len(animals))
        for animal in animals if several or len(animals) == 1 else ():
            points = animal.points
            scores = points["score"] if "score" in points.dtype.names else np.full(count, np.nan)
            numbers.append(frame.frame_idx)
            rows.append(np.column_stack([animal.numpy(), scores]))
    values = np.array(rows, np.float32).reshape(-1, count, 3)
    if several:
        return side_by_side(np.array(numbers, np.int64), values)
    require_one_animal(path, np.array(counts))
    return Poses(np.array(numbers, np.int64), values[..., :2], values[..., 2])
