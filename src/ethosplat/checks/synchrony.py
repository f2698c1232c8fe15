"""The check of a recording's timing: frame counts, dropped frames, offsets and rates."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from ethosplat import __version__
from ethosplat.checks.videos import FoundVideos, stamp
from ethosplat.errors import InputError
from ethosplat.io.timetables import Column
from ethosplat.project.clocks import (
    SAME_RATE,
    FrameTiming,
    as_runs,
    count_periods,
    line_up,
    mean_rate,
    rate_changes,
)
from ethosplat.project.footage import Footage
from ethosplat.project.paths import Project
from ethosplat.project.sheet import Entry
from ethosplat.project.timestamps import Log, logged_as, read_log, read_pieces
from ethosplat.rig.patterns import CAMERA, find, matching
from ethosplat.store.files import digest
from ethosplat.video.indexing import MAX_FRAMES
from ethosplat.video.pieces import are_alike, chapter_of
from ethosplat.video.probe import Cache
from ethosplat.wording import listed, suggest

_RATE_SPREAD = 1.02  # the fastest camera's rate over the slowest's, if they filmed in step
_OTHER_UNIT = 1.5  # times the video's rate, from which timestamps may count other ticks


class Timeline(NamedTuple):
    """A recording's videos with their place in time, its steps, and what to tell the user."""

    footage: dict[str, Footage]
    length: int
    fps: float
    nominal_fps: float | None
    notes: list[str]


def synchronize(
    project: Project, cache: Cache, entry: Entry, videos: FoundVideos, problems: list[str]
) -> Timeline | None:
    """Line the cameras up, or add to ``problems``."""
    footage, where, before = dict(videos.footage), project / entry.videos, len(problems)
    if not footage:
        return None
    if (longest := max(sum(video.frames) for video in footage.values())) > MAX_FRAMES:
        problems.append(
            f"{where} has {longest:,} frames, and the limit is {MAX_FRAMES:,}. Split it."
        )
        return None
    if not videos.problems:
        problems += [
            f"The sheet's `offsets` names {name}, which has no video. {suggest(name, footage)}"
            for name in entry.offsets.keys() - footage.keys()
        ]
    problems += _lost_first_pieces(project, footage, entry.offsets)
    logs = _read_logs(project, cache, entry, videos, footage, problems) if entry.timestamps else {}
    if len(problems) > before:
        return None
    times = {name: log.times for name, log in logs.items()} or videos.times
    timing = _frame_timing(times, logs, videos)
    try:
        steps, length = line_up(timing, entry.offsets, where)
    except InputError as error:
        problems.append(str(error))
        return None
    if entry.start >= length or (entry.stop or 0) > length:
        column = "start" if entry.start >= length else "stop"
        problems.append(
            f"The sheet's `{column}` is {getattr(entry, column)}, but {where} has {length} frames. "
            "Lower it, or leave it empty."
        )
    rates = _rates(videos, times, timing.numbers, bool(logs))
    if not entry.fps:
        problems += _unit_problems(logs, rates, videos.rates)
    fps = entry.fps or _common_rate(where, rates, problems)
    if not fps or len(problems) > before:
        return None
    for name, video in footage.items():
        offset = entry.offsets.get(name, int(steps[name][0]) or None)
        update = {"runs": as_runs(steps[name]), "offset": offset}
        footage[name] = video.model_copy(update=update)
    notes = [note for name, own in steps.items() for note in _gap_notes(name, own, length)]
    notes += videos.notes
    fullest = max(times, key=lambda name: len(times[name]))
    if not entry.fps and len(changes := rate_changes(times[fullest])) > 1:
        each = listed(f"{rate:.3g} from about step {steps[fullest][k]}" for k, rate in changes[:6])
        notes.append(f"The frame rate changes: {each}. Times and speeds follow the timestamps.")
    if logs:
        notes += _pause_notes(times[fullest], steps[fullest], fps, bool(entry.fps))
    nominal = _nominal_rate(videos, fps) if logs and not entry.fps else None
    return Timeline(footage, length, fps, nominal, notes)


def _nominal_rate(videos: FoundVideos, logged_fps: float) -> float | None:
    """Return the rate that the videos alone give, if their timestamps give nearly the same."""
    rates = _rates(videos, videos.times, videos.numbers, logged=False)
    fps = _common_rate(Path(), rates, [])
    return fps if fps and abs(fps / logged_fps - 1) < SAME_RATE else None


def _rates(
    videos: FoundVideos,
    times: Mapping[str, np.ndarray],
    numbers: Mapping[str, np.ndarray],
    logged: bool,
) -> dict[str, float | None]:
    """Return each camera's mean rate, counting the frames that it dropped."""
    return videos.rates | {
        name: mean_rate(own, numbers.get(name))
        for name, own in times.items()
        if len(own) > 1 and (logged or videos.rates[name])
    }


def _lost_first_pieces(
    project: Project, footage: Mapping[str, Footage], offsets: Mapping[str, int]
) -> list[str]:
    """Find cameras whose pieces are numbered like another's, but for its first ones."""
    marks = {
        name: [chapter_of(f) or re.findall("[0-9]+", str(f).replace(name, "")) for f in video.files]
        for name, video in footage.items()
    }
    fullest = max(marks, key=lambda name: len(marks[name]))
    whole = footage[fullest]
    return [
        f"{name} begins with {project / footage[name].files[0]}, but {fullest} has "
        f"{project / whole.files[0]} before that. Restore the missing piece, or do without its "
        f"frames by adding `{name}={sum(whole.frames[:lost])}` to the sheet's `offsets`."
        for name, own in marks.items()
        if (lost := len(marks[fullest]) - len(own))
        and own == marks[fullest][lost:]
        and sum(footage[name].frames) < sum(whole.frames) - whole.frames[0] / 2
        and not offsets.get(name)
    ]


def _read_logs(
    project: Project,
    cache: Cache,
    entry: Entry,
    videos: FoundVideos,
    footage: dict[str, Footage],
    problems: list[str],
) -> dict[str, Log]:
    """Read each camera's timestamps, and enter their files in ``footage``."""
    pattern, logs, read = entry.timestamps, {}, functools.cache(functools.partial(_table, cache))
    found = find(pattern, project.root, tuple(videos.names)) if CAMERA in pattern else {}
    for name, video in footage.items():
        files = found.get(name, []) if CAMERA in pattern else matching(pattern, project.root)
        paths = tuple(project / file for file in files)
        try:
            if not files or not are_alike(files):
                raise InputError(
                    f"{len(files)} files match {project / pattern.replace(CAMERA, name)}. The "
                    "sheet's `timestamps` must match one for each camera or one for all, or the "
                    "numbered pieces of one."
                )
            key = logged_as(paths[0], read(paths), name, videos.names, sum(video.frames))
            rough = entry.fps or videos.rates[name]
            logs[name] = read_log(paths, read(paths), sum(video.frames), rough, key)
        except InputError as error:
            problems += [str(error)] * (str(error) not in problems)
            continue
        stamps = video.stamps + [stamp([path]) for path in paths]
        contents = video.contents + [cache.content(path) for path in paths]
        update = {"timestamps": files[0], "later_timestamps": files[1:], "logged_as": key}
        footage[name] = video.model_copy(update=update | {"stamps": stamps, "contents": contents})
    return logs


def _table(cache: Cache, files: tuple[Path, ...]) -> list[Column]:
    """Read a log, or recall it, since parsing takes longer than all the rest of the check."""

    def parse() -> dict[str, np.ndarray]:
        table = read_pieces(files)
        titles = {"titles": np.array([column.title for column in table], str)}
        return titles | {str(k): column.cells for k, column in enumerate(table)}

    arrays = cache.recall(f"log-{digest(__version__, *map(cache.content, files))}", parse)
    return [Column(title, arrays[str(k)]) for k, title in enumerate(arrays["titles"].tolist())]


def _frame_timing(
    times: Mapping[str, np.ndarray], logs: Mapping[str, Log], videos: FoundVideos
) -> FrameTiming:
    """Prefer counts of frames to times, where they show drops. Some count only what was saved."""
    if not logs:
        return FrameTiming(times, numbers=videos.numbers, keep_pauses=bool(videos.numbers))
    steps = {name: log.steps for name, log in logs.items() if log.steps is not None}
    if len(steps) == len(logs):
        return FrameTiming(times, True, steps, matched=True)
    counted = {name: log.numbers for name, log in logs.items() if log.numbers is not None}
    for numbers in (counted, videos.numbers):
        if len(numbers) == len(logs) and any(np.ptp(own) >= len(own) for own in numbers.values()):
            return FrameTiming(times, True, numbers)
    return FrameTiming(times, True)


def _unit_problems(
    logs: Mapping[str, Log], rates: Mapping[str, float | None], stated: Mapping[str, float | None]
) -> list[str]:
    """Find timestamps that may count ticks of 8 or 100 ns, say, which look like another rate."""
    problems = []
    for name, log in logs.items():
        if log.sure or not (rate := rates[name]):
            continue
        if header := stated[name]:
            doubt = (
                "" if 1 / _OTHER_UNIT < rate / header < _OTHER_UNIT else f"its video {header:.4g}"
            )
        else:
            doubt = "neither they nor its video show the unit" * log.whole_ticks
        if doubt:
            problems.append(
                f"{name}: its timestamps suggest {rate:.4g} frames a second, and {doubt}. Give the "
                "rate that the camera was set to in the sheet's `fps`, which leaves the timestamps "
                "only the finding of dropped frames."
            )
    return problems


def _pause_notes(times: np.ndarray, steps: np.ndarray, fps: float, from_sheet: bool) -> list[str]:
    """Tell of a second or more that passed between two steps."""
    extra = np.diff(count_periods(times)) - np.diff(steps)
    if not (long := np.flatnonzero((extra >= fps) & (steps[:-1] >= 0))).size:
        return []
    effect = "With the sheet's `fps`, times leave that out." if from_sheet else "Times include it."
    return [
        f"By their timestamps, the cameras pause after step {steps[long[0]]}, and for "
        f"{extra[long].sum() / fps:.4g} s in all. {effect}"
    ]


def _common_rate(where: Path, rates: dict[str, float | None], problems: list[str]) -> float | None:
    known = [rate for rate in rates.values() if rate]
    if len(known) < len(rates):
        finding = "store no frame rate"
    elif max(known) > _RATE_SPREAD * min(known):
        finding = f"have different frame rates ({listed(f'{n} {r:.5g}' for n, r in rates.items())})"
    else:
        return median(known)
    problems.append(
        f"The videos {where} {finding}. If they were filmed in step, give the true rate in the "
        "sheet's `fps`."
    )
    return None


def _gap_notes(name: str, steps: np.ndarray, length: int) -> list[str]:
    notes = []
    if len(lacking := np.setdiff1d(np.arange(length), steps)):
        some = listed([*lacking[:5], *["..."] * (len(lacking) > 5)])
        notes.append(f"{name} has no frame for {len(lacking)} of {length} steps ({some}).")
    if unused := int(((steps < 0) | (steps >= length)).sum()):
        notes.append(f"{unused} frames of {name} lie before step 0 or past the other cameras' end.")
    return notes
