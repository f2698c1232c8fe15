"""A recording's video files: found by camera, put in order and measured."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.plan import Footage
from ethosplat.project.wording import listed
from ethosplat.rig.patterns import CAMERA, find
from ethosplat.video.probe import index, reading


@dataclass
class Survey:
    """What one pattern of the sheet holds, by camera."""

    footage: dict[str, Footage] = field(default_factory=dict)
    rates: dict[str, float | None] = field(default_factory=dict)
    """Mean frames per second, or None where the files do not say."""
    unknown: dict[str, Path] = field(default_factory=dict)
    """The first file of each name that is no camera of the rig."""
    problems: list[str] = field(default_factory=list)


def survey(
    project: Path,
    pattern: str,
    cameras: Collection[str] | None,
    ignore: Collection[str] = (),
) -> Survey:
    """Find and measure the videos of ``cameras``, or of every name that matches if None."""
    found = find(pattern, project, (*(cameras or ()), *ignore))
    result = Survey()
    if not found:
        result.problems.append(f"No file matches {project / pattern}. Correct the sheet's path.")
        return result
    for name in sorted({*found, *(cameras or ())} - {*ignore}):
        if name not in found:
            result.problems.append(
                f"{name} is missing: no file matches {project / pattern.replace(CAMERA, name)}. "
                "Restore it, join the camera to its video's name in the rig's `cameras`, or add "
                "it to the rig's `ignore` to do without it."
            )
        elif cameras is not None and name not in cameras:
            result.unknown[name] = project / found[name][0]
        else:
            try:
                result.footage[name], result.rates[name] = _measure(project, found[name])
            except InputError as error:
                result.problems += [f"{name}: {line}" for line in str(error).splitlines()]
    owners: dict[Path, str] = {}
    for name, footage in result.footage.items():
        file = (project / footage.files[0]).resolve()
        if owners.setdefault(file, name) != name:
            result.problems.append(f"{owners[file]} and {name} are both {file}. Correct the link.")
    return result


def _measure(project: Path, files: list[Path]) -> tuple[Footage, float | None]:
    paths = [project / file for file in files]
    if len({re.sub(r"[0-9]+", "0", str(file)) for file in files}) > 1:
        raise InputError(
            f"{listed(paths[:4])} all match, but pieces of one video differ only in their "
            "numbers. Narrow the sheet's pattern, or move the other files away."
        )
    stamps = []
    for path in paths:
        with reading(path):
            status = path.stat()
        stamps.append((status.st_size, status.st_mtime_ns))
    infos, problems, has_rate = [], [], True
    for path in paths:
        try:
            infos.append(index(path).info)
            has_rate &= index(path).has_rate
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    for path, info in zip(paths, infos, strict=True):
        if info.size != infos[0].size:
            raise InputError(
                f"{path} is {size_text(info.size)}, but {paths[0]} is "
                f"{size_text(infos[0].size)}. Make them separate recordings."
            )
    frames = [info.frames for info in infos]
    _refuse_gap(paths, frames)
    rate = round(sum(frames) / sum(info.frames / info.fps for info in infos), 6)
    footage = Footage(files=files, frames=frames, size=infos[0].size, stamps=stamps)
    return footage, rate if has_rate else None


def _refuse_gap(paths: list[Path], frames: list[int]) -> None:
    """Find a lost piece, where names count pieces or give each piece's first frame."""
    columns = zip(*(re.findall(r"[0-9]+", str(path)) for path in paths), strict=True)
    varying = [[int(text) for text in column] for column in columns if len(set(column)) > 1]
    if len(varying) != 1:
        return
    jumps = np.diff(varying[0])
    fits = max(jumps == frames[:-1], jumps == 1, key=np.sum)
    if not fits.all() and (fits.any() or varying[0][0] <= 1):
        gap = int(fits.argmin())
        raise InputError(
            f"A piece is missing between {paths[gap]} ({frames[gap]} frames) and "
            f"{paths[gap + 1]}. Restore it or, if none is lost, number the pieces 0, 1, 2."
        )


def size_text(size: tuple[int, int]) -> str:
    """Write an image size for a message."""
    return f"{size[0]}x{size[1]}"
