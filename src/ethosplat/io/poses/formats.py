"""Telling which tool wrote a keypoint file."""

import threading
from pathlib import Path

import h5py
import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.poses.dannce import open_dannce
from ethosplat.io.poses.sleap import open_analysis, open_points3d, open_slp
from ethosplat.io.poses.source import MAX_FILE_MB, MAX_KEYPOINTS, Poses, Source, reading
from ethosplat.io.table import opening

_ONE_AT_A_TIME = threading.Lock()  # PyTables must not be used from two threads.


def open_source(path: Path, several: bool = False) -> Source:
    """Read as little of a keypoint file as shows its names, its length and its likely faults.

    It must show one animal, unless it is opened for ``several``.
    """
    openers = {".csv": _open_csv, ".tsv": _open_csv, ".slp": open_slp, ".mat": open_dannce}
    if not (opener := (openers | {".h5": _open_h5, ".hdf5": _open_h5}).get(path.suffix.lower())):
        raise InputError(
            f"{path} is no known keypoint file. Give a .h5, .csv, .slp or .mat file of DeepLabCut, "
            "SLEAP, Anipose or DANNCE."
        )
    with opening(path, MAX_FILE_MB):
        path.open("rb").close()
    with _ONE_AT_A_TIME, reading(path):
        source = opener(path, several)
    if not 0 < len(source.names) <= MAX_KEYPOINTS:
        raise InputError(
            f"{path} has {len(source.names)} keypoints. Export from 1 to {MAX_KEYPOINTS}."
        )
    if len(set(source.names)) < len(source.names):
        raise InputError(f"{path} has two keypoints of one name. Rename one.")
    return source


def read_poses(source: Source) -> Poses:
    """Read a whole file."""
    with reading(source.path):
        poses = source.read()
    if len(np.unique(poses.frames)) < len(poses.frames):
        raise InputError(f"{source.path} has two rows for one frame. Export it again.")
    if poses.frames.max(initial=-1) >= source.length:
        raise InputError(f"{source.path} has its frames out of order. Sort its rows.")
    return poses


def _open_csv(path: Path, several: bool) -> Source:
    from ethosplat.io.poses.tabular import open_csv  # Every command would wait for pandas.

    with opening(path, MAX_FILE_MB):
        return open_csv(path, several)


def _open_h5(path: Path, several: bool) -> Source:
    with h5py.File(path) as file:
        keys = set(file)
        is_sleap = isinstance(file.get("tracks"), h5py.Dataset)
    if not is_sleap:
        from ethosplat.io.poses.tabular import open_deeplabcut

        return open_deeplabcut(path, several)
    return (open_analysis if "node_names" in keys else open_points3d)(path, several)
