"""A recording's video files: found by camera, put in order and measured."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from ethosplat.checks.numbering import frame_numbers
from ethosplat.errors import InputError
from ethosplat.project.footage import Footage
from ethosplat.project.paths import Project
from ethosplat.rig.patterns import CAMERA, find
from ethosplat.video.indexing import MAX_FRAMES, Index, reading
from ethosplat.video.pieces import are_alike, chapter_of, refuse_gap
from ethosplat.video.probe import Cache, frame_times
from ethosplat.video.stills import is_picture, is_series, members, series_of
from ethosplat.wording import listed, size_text


@dataclass
class FoundVideos:
    """What one pattern of the sheet holds, by camera."""

    footage: dict[str, Footage] = field(default_factory=dict)
    rates: dict[str, float | None] = field(default_factory=dict)
    """Mean frames per second, or None where the files do not say."""
    times: dict[str, np.ndarray] = field(default_factory=dict)
    """Each frame's seconds, as the files store them."""
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    """Each frame's number by its name, for the cameras that saved stills."""
    names: list[str] = field(default_factory=list)
    """Every name that the pattern found, ignored ones too."""
    unknown: dict[str, Path] = field(default_factory=dict)
    """The first file of each name that is no camera of the rig."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_videos(
    project: Project,
    cache: Cache,
    pattern: str,
    cameras: Collection[str] | None,
    ignore: Collection[str] = (),
    fps: float | None = None,
    timed_elsewhere: bool = False,
) -> FoundVideos:
    """Find and measure the videos of ``cameras``, or of every name that matches if None.

    ``fps`` is the true rate, if it is known. With ``timed_elsewhere``, times in the names of
    pieces only order them.
    """
    found = find(pattern, project.root, (*(cameras or ()), *ignore))
    result = FoundVideos(names=list(found))
    if not found:
        result.problems.append(
            f"No file matches {project / pattern}. Correct the sheet's path."
            + _other_case(project, pattern)
        )
        return result
    for name in sorted({*found, *(cameras or ())} - {*ignore}):
        if name not in found:
            result.problems.append(
                f"{name} is missing: no file matches {project / pattern.replace(CAMERA, name)}. "
                "Restore it, or join the camera to its video's name in the rig's `cameras`. To do "
                f"without it, write {name} in the sheet's column `ignore`, or for all recordings "
                "in the rig's `ignore`."
            )
        elif cameras is not None and name not in cameras:
            result.unknown[name] = project / found[name][0]
        else:
            try:
                _measure(result, name, project, cache, found[name], fps, timed_elsewhere)
            except InputError as error:
                result.problems += [f"{name}: {line}" for line in str(error).splitlines()]
    owners: dict[Path, str] = {}
    for name in result.footage:
        file = (project / found[name][0]).resolve()
        if owners.setdefault(file, name) != name:
            result.problems.append(f"{owners[file]} and {name} are both {file}. Correct the link.")
    return result


def _other_case(project: Project, pattern: str) -> str:
    stem, dot, suffix = pattern.rpartition(".")
    if (
        dot
        and "/" not in suffix
        and CAMERA in stem
        and find(f"{stem}.{suffix.swapcase()}", project.root)
    ):
        return f" Letter case counts, and the files end in `.{suffix.swapcase()}`."
    return ""


def _measure(
    result: FoundVideos,
    name: str,
    project: Project,
    cache: Cache,
    files: list[Path],
    fps: float | None,
    timed: bool,
) -> None:
    """Add one camera to what was found."""
    if odd := next((f for f in files if re.search("[\ud800-\udfff]", str(f))), None):
        raise InputError(f"The name {bytes(odd)!r} is not UTF-8. Rename it.")
    if not are_alike(files):
        raise InputError(
            f"{listed(project / file for file in _unlike(files))} all match, but pieces of one "
            "video differ only in their numbers. Narrow the sheet's pattern, or move the other "
            "files away."
        )
    groups = _as_pieces(project, cache, files)
    stamps = [stamp([project / file for file in group]) for group in groups.values()]
    paths = [project / piece for piece in groups]
    contents, indexes = _index_all(paths, cache)
    frames = np.array([own.info.frames for own in indexes])
    seconds = frames / [fps or own.info.fps for own in indexes]
    has_rate = all(own.has_rate for own in indexes)
    stills = any(map(is_series, groups))
    named = [path.parent if stills else path for path in paths]
    refuse_gap(named, frames.tolist(), seconds if not timed and (fps or has_rate) else None)
    if stills:
        result.numbers[name] = frame_numbers([[project / f for f in g] for g in groups.values()])
    elif (chapter := chapter_of(files[0]) or 1) > 1:
        result.notes.append(
            f"{name} begins with GoPro chapter {chapter}. Those before are missing."
        )
    rate = sum(frames.tolist()) / sum(own.info.frames / own.info.fps for own in indexes)
    result.rates[name] = round(rate, 6) if has_rate else None
    result.times[name] = frame_times(own.info for own in indexes)
    result.footage[name] = Footage(
        files=list(groups),
        frames=frames.tolist(),
        size=indexes[0].info.size,
        stamps=stamps,
        contents=contents,
        bits=max(own.bits for own in indexes) or None,
    )


def _unlike(files: list[Path]) -> list[Path]:
    """Return a file of each of the first few shapes of name."""
    return list({re.sub("[0-9]+", "0", str(file)): file for file in files}.values())[:4]


def _as_pieces(project: Project, cache: Cache, files: list[Path]) -> dict[Path, list[Path]]:
    """Return the files of each piece: a video, a stack, or the stills of one folder."""
    if len(files) > MAX_FRAMES:
        raise InputError(
            f"{len(files):,} files match, and the limit is {MAX_FRAMES:,}. Split them."
        )
    if not is_picture(files[0]) or any(cache.index(project / f).info.frames > 1 for f in files[:2]):
        return {file: [file] for file in files}
    pieces = {}
    for _, group in groupby(files, key=lambda file: file.parent):
        stills = list(group)
        if len(_unlike(stills)) > 1:
            raise InputError(f"{listed(_unlike(stills))} are not numbered alike. Rename them.")
        pieces[piece := series_of(stills)] = stills
        own = {file.name for file in stills}
        if others := [file for file in members(project / piece) if file.name not in own]:
            raise InputError(
                f"{others[0]} is numbered like the stills that the sheet's pattern matches. Match "
                "them all, and choose frames with `start` and `stop`. Or move the others away."
            )
    return pieces


def stamp(paths: list[Path]) -> tuple[int, int]:
    """Return the bytes of some files, and when the last was changed."""
    size = changed = 0
    for path in paths:
        with reading(path):
            status = path.stat()
        if not status.st_size and is_picture(path):
            raise InputError(
                f"{path} is empty. Copy it again, or remove it to leave that frame out."
            )
        size, changed = size + status.st_size, max(changed, status.st_mtime_ns)
    return size, changed


def _index_all(paths: list[Path], cache: Cache) -> tuple[list[str], list[Index]]:
    contents, indexes, problems = [], [], []
    for path in paths:
        try:
            contents.append(cache.content(path))
            indexes.append(cache.index(path, contents[-1]))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    for path, own in zip(paths, indexes, strict=True):
        if own.info.size != indexes[0].info.size:
            raise InputError(
                f"{path} is {size_text(own.info.size)}, but {paths[0]} is "
                f"{size_text(indexes[0].info.size)}. Make them separate recordings."
            )
    return contents, indexes
