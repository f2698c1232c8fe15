"""Matching keypoint files with the videos whose frames they count."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.poses.finding import IN_3D, find_files
from ethosplat.io.poses.formats import open_source
from ethosplat.io.poses.source import Source, name_files
from ethosplat.project.footage import Footage
from ethosplat.project.paths import Project
from ethosplat.project.plan import Annotations, Recording
from ethosplat.rig.patterns import CAMERA
from ethosplat.store.files import digest
from ethosplat.video.probe import Cache
from ethosplat.wording import listed

_SLACK = 2  # Decoders disagree about a video's last frames.


class Piece(NamedTuple):
    """A keypoint file, and the frame of its camera's whole video at which it begins."""

    source: Source
    first: int


class KeypointFiles(NamedTuple):
    """A recording's keypoint files, ready to be read."""

    names: list[str]
    pieces: dict[str, list[Piece]]
    """By the camera whose frames they count. 3D files are under one."""
    in_3d: bool


def open_sources(
    project: Project, cell: str, cameras: list[str], several: bool = False
) -> dict[str, list[Source]]:
    """Open the cameras' files, or the 3D ones. An `InputError` has a line for each problem.

    A group's files may show ``several`` animals.
    """
    if not (found := find_files(project.root, cell, cameras)):
        raise InputError(f"No file matches {project / cell}. Correct the sheet's `keypoints`.")
    if CAMERA in cell and len(found.keys() & cameras) < 2 <= len(cameras):
        raise InputError(
            f"{project / cell} matches files for {listed(found)}, but triangulating needs two of "
            f"{listed(cameras)}. Add or rename files."
        )
    sources, problems = {}, []
    for camera in [name for name in (IN_3D, *cameras) if name in found]:
        try:
            sources[camera] = _open_pieces(found[camera], 3 if camera == IN_3D else 2, several)
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    return sources


def keypoint_source(recording: Recording, notes: Annotations) -> str:
    """Return the digest of what imported keypoints are read from, wherever the files lie."""
    assert recording.keypoint_files is not None
    _, contents = recording.keypoint_files
    return digest(contents, notes.scored_camera if IN_3D in contents else None)


def file_contents(
    project: Project, cell: str, cameras: list[str], cache: Cache
) -> dict[str, list[str]]:
    """Return the digests of each camera's files, or of the 3D ones and those that name them."""
    found = find_files(project.root, cell, cameras)
    if IN_3D in found:
        naming = dict.fromkeys(other for file in found[IN_3D] for other in name_files(file))
        found[IN_3D] += naming
    used = {name: own for name, own in found.items() if name in (IN_3D, *cameras)}
    return {name: [cache.content(f) for f in own if f.exists()] for name, own in used.items()}


def match(
    sources: dict[str, list[Source]], recording: Recording, scored_camera: str | None
) -> KeypointFiles:
    """Join opened files to a recording's videos, and to each other by the keypoints' names."""
    first, steps = next(iter(sources.values()))[0], np.array(recording.steps)
    if in_3d := IN_3D in sources:
        frames = [recording.videos[name].frames_at(steps) for name in recording.input_cameras]
        if not scored_camera and np.ptp(frames, axis=0).any():
            raise InputError(
                f"{first.path} counts frames, but the cameras are not frame for frame alike. Give "
                "2D files, or name the camera whose frames it counts in the sheet's "
                "`scored_camera`."
            )
        sources = {scored_camera or recording.input_cameras[0]: sources[IN_3D]}
    views = Counter(name for own in sources.values() for name in own[0].names)
    if not (names := [name for name, count in views.items() if in_3d or count >= 2]):
        raise InputError(
            f"{first.path} shares no keypoint with another camera's file. Give a keypoint the same "
            "name in all."
        )
    pieces = {name: _place(own, recording.videos[name], steps) for name, own in sources.items()}
    return KeypointFiles(names, pieces, in_3d)


def _open_pieces(files: list[Path], dimensions: int, several: bool) -> list[Source]:
    if len({re.sub(r"[0-9]+", "0", str(file)) for file in files}) > 1:
        raise InputError(
            f"{listed(files[:4])} all match, but the files for pieces of one video differ only in "
            "their numbers. Narrow the sheet's `keypoints`."
        )
    sources = [open_source(file, several) for file in files]
    for source in sources:
        if source.dimensions != dimensions:
            remedy = f"a pattern with {CAMERA}" if dimensions == 3 else f"it without {CAMERA}"
            raise InputError(
                f"{source.path} holds {source.dimensions}D keypoints. Give {remedy} in the "
                "sheet's `keypoints`."
            )
        if source.names != sources[0].names:
            raise InputError(f"{source.path} has other keypoints than {files[0]}. Use one model.")
    return sources


def _place(sources: list[Source], video: Footage, steps: np.ndarray) -> list[Piece]:
    lengths = [sum(video.frames)] if len(sources) == 1 else video.frames
    if len(sources) != len(lengths):
        raise InputError(
            f"{sources[0].path} is one of {len(sources)} files for a video in {len(lengths)} "
            "pieces. Give one for each piece, or one for all."
        )
    pieces, first, needed = [], 0, int(video.frames_at(steps).max()) + 1
    for source, length in zip(sources, lengths, strict=True):
        least = min(length, needed - first) - _SLACK if source.has_every_frame else 0
        if not least <= source.length <= length:
            raise InputError(
                f"{source.path} has {source.length} frames, but its video has {length}. Check "
                "that it is this recording's, and was made from the whole video."
            )
        pieces.append(Piece(source, first))
        first += length
    return pieces
