"""The check of a recording's timing: frame counts, dropped frames, offsets and rates."""

from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.clocks import as_runs, beats, line_up, rate_changes
from ethosplat.project.footage import Survey
from ethosplat.project.plan import Footage
from ethosplat.project.sheet import Entry
from ethosplat.project.timestamps import read_timestamps
from ethosplat.project.wording import listed, suggest
from ethosplat.rig.patterns import CAMERA, find
from ethosplat.video.probe import MAX_FRAMES, frame_times


class Timeline(NamedTuple):
    """A recording's videos with their place in time, its steps, and what to tell the user."""

    footage: dict[str, Footage]
    length: int
    fps: float
    notes: list[str]


def synchronize(
    project: Path, entry: Entry, videos: Survey, problems: list[str]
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
    times = {name: frame_times([project / f for f in v.files]) for name, v in footage.items()}
    if logged := CAMERA in entry.timestamps:
        for name, video in videos.footage.items():
            try:
                rough = entry.fps or videos.rates[name] or 30
                footage[name], times[name] = _logged(project, entry.timestamps, name, video, rough)
            except InputError as error:
                problems.append(str(error))
    if len(problems) > before:
        return None
    try:
        steps, length = line_up(times, entry.offsets, logged, where)
    except InputError as error:
        problems.append(str(error))
        return None
    if entry.start >= length or (entry.stop or 0) > length:
        column = "start" if entry.start >= length else "stop"
        problems.append(
            f"The sheet's `{column}` is {getattr(entry, column)}, but {where} has {length} frames. "
            "Lower it, or leave it empty."
        )
    rates = {
        name: _rate(own) if len(own) > 1 and (logged or videos.rates[name]) else videos.rates[name]
        for name, own in times.items()
    }
    for name, stated in videos.rates.items():
        # Ticks of 8 or 100 ns, say, look like another rate.
        if (
            logged
            and not entry.fps
            and stated
            and not 1 / 1.5 < (rates[name] or stated) / stated < 1.5
        ):
            problems.append(
                f"{name}: its timestamps suggest {rates[name]:.4g} frames a second, and its video "
                f"{stated:.4g}. Give the true rate in the sheet's `fps`, which leaves the "
                "timestamps only the finding of dropped frames."
            )
    fps = entry.fps or _common_rate(where, rates, problems)
    if not fps or len(problems) > before:
        return None
    for name, video in footage.items():
        offset = entry.offsets.get(name, int(steps[name][0]) or None)
        update = {"runs": as_runs(steps[name]), "offset": offset}
        footage[name] = video.model_copy(update=update)
    notes = [note for name, own in steps.items() for note in _gap_notes(name, own, length)]
    fullest = max(times, key=lambda name: len(times[name]))
    if not entry.fps and len(changes := rate_changes(times[fullest])) > 1:
        each = listed(f"{rate:.3g} from about step {steps[fullest][k]}" for k, rate in changes[:6])
        notes.append(f"The frame rate changes: {each}. Times and speeds follow the timestamps.")
    return Timeline(footage, length, fps, notes)


def _logged(
    project: Path, pattern: str, name: str, video: Footage, fps: float
) -> tuple[Footage, np.ndarray]:
    files = find(pattern, project, (name,)).get(name, [])
    if len(files) != 1:
        raise InputError(
            f"{len(files)} files match {project / pattern.replace(CAMERA, name)}. The sheet's "
            "`timestamps` must match one for each camera."
        )
    times = read_timestamps(project / files[0], sum(video.frames), fps)
    status = (project / files[0]).stat()
    stamps = [*video.stamps, (status.st_size, status.st_mtime_ns)]
    return video.model_copy(update={"timestamps": files[0], "stamps": stamps}), times


def _rate(times: np.ndarray) -> float:
    return round(float(beats(times)[-1] / (times[-1] - times[0])), 6)


def _common_rate(where: Path, rates: dict[str, float | None], problems: list[str]) -> float | None:
    known = [rate for rate in rates.values() if rate]
    if len(known) < len(rates):
        finding = "store no frame rate"
    elif max(known) > 1.02 * min(known):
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
