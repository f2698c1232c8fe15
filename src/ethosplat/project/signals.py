"""A recording's neural signals and events, read and tied to its steps."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.signals.activity import Activity
from ethosplat.io.signals.reading import Source, read_activity, read_events, read_pulses
from ethosplat.project import alignment
from ethosplat.project.acquisition import Clock, acquisition_clock
from ethosplat.project.alignment import Alignment
from ethosplat.project.clocks import PAUSE_STEPS
from ethosplat.project.neural import SIGNAL_COLUMNS, SignalFiles
from ethosplat.project.plan import Recording
from ethosplat.project.timing import step_times
from ethosplat.rig.patterns import composed
from ethosplat.store.files import digest

_OFFSET = re.compile(r"[+-]?[0-9]+(?:[.,][0-9]+)?")
_LONGEST = 100  # times the video's length, beyond which signals count no seconds
_LEAST_COVERED = 0.5  # of the steps, by signals that `sync` ties to them
_SLACK_S = 2.0  # by which two instruments that start and stop together may differ
_SLACK_INTERVALS = 10  # between spikes or samples, likewise
_EARLY_S = 0.5  # Signals that begin further below zero have been moved to the video's clock.


@dataclass(frozen=True)
class Aligned:
    """Signals and events on their own clock, and the steps on it too."""

    activity: Activity
    events: dict[str, np.ndarray]
    first_step: int
    time_s: np.ndarray
    """(T,) the steps' seconds since step 0."""
    alignment: Alignment
    covered: float
    """The share of the steps that lie between the first and the last spike or sample."""

    @cached_property
    def contents(self) -> str:
        """The digest of all of it."""
        tied = self.alignment
        arrays = [*self.activity.arrays().values(), *self.events.values()]
        arrays += [self.time_s, tied.pulse_s, tied.video_s]
        # The fit itself is left out, since its last digits differ between machines.
        return digest(
            [digest(array.tobytes()) for array in arrays], [*self.events], self.first_step
        )

    @property
    def facts(self) -> dict[str, Any]:
        """How the clocks are tied, as JSON."""
        tied, count = self.alignment, len(self.alignment.pulse_s)
        squares = float(tied.residual_s @ tied.residual_s)
        error = np.sqrt(squares / (count - 2) / count) / tied.pulse_s.std() if count > 2 else None
        return {
            "method": tied.method,
            "first_step": self.first_step,
            "first_step_s": float(tied.signal_s[0]),
            "drift_ppm": None if tied.drift is None else 1e6 * tied.drift,
            "drift_error_ppm": None if error is None else 1e6 * float(error),
            "pulses": count,
            "unpaired_video": tied.unpaired[0],
            "unpaired_signals": tied.unpaired[1],
            "residual_ms": 1000 * (squares / count) ** 0.5 if count else None,
            "covered": self.covered,
        }

    @property
    def description(self) -> str:
        """A sentence on it, for the check."""
        facts, count = self.facts, len(self.activity.names)
        text = f"{self.activity.kind} of {count:,} unit{'s' * (count != 1)}, with step "
        text += f"{self.first_step} at {facts['first_step_s']:,.3f} s of their clock"
        if facts["pulses"]:
            error = f" ± {facts['drift_error_ppm']:,.0f}" if facts["drift_error_ppm"] else ""
            text += f" and {facts['drift_ppm']:,.0f}{error} ppm of drift,"
            text += f" by {facts['pulses']:,} pulses"
        return f"{text}. They cover {self.covered:.0%} of the steps."


def asked_for(recording: Recording, cells: SignalFiles, scored_camera: str | None) -> str:
    """Sum up all that `align` depends on, but for what the files hold."""
    named = cells.model_dump(exclude={"contents"})
    return digest(named, scored_camera, recording.start, recording.clock_key())


def sources_of(recording: Recording, cells: SignalFiles) -> dict[str, Source]:
    """Locate the cells that name files, by column."""
    named = {column: getattr(cells, column) for column in SIGNAL_COLUMNS}
    if _OFFSET.fullmatch(cells.sync):
        del named["sync"]
    if composed(cells.video_sync) in recording.videos:
        del named["video_sync"]
    return {column: Source.of(recording.project.root, c) for column, c in named.items() if c}


def held_by(column: str, source: Source, aligned: Aligned | None) -> str:
    """Return the digest of what one cell's file holds. ``aligned`` saves reading the largest."""
    if column == "signals":
        arrays = (aligned.activity if aligned else read_activity(source)).arrays()
    elif column == "events":
        arrays = read_events(source)
    else:
        arrays = {name: np.asarray(own) for name, own in read_pulses(source)._asdict().items()}
    return digest({name: digest(array.tobytes()) for name, array in arrays.items()})


def align(recording: Recording, cells: SignalFiles, scored_camera: str | None) -> Aligned:
    """Read a row's signals, and require that their clock, unit and length fit its video."""
    sources = sources_of(recording, cells)
    _require_files(cells, sources)
    activity, doubts = read_activity(sources["signals"]), list[str]()
    from_zero = step_times(recording)
    time_s = from_zero[recording.start :]
    if len(time_s) < 2:
        raise InputError("A single step cannot be related to signals. Raise the sheet's `stop`.")
    clock = acquisition_clock(recording, time_s, doubts.append)
    # The whole video, whatever `start` and `stop` are.
    end_s = time_s[-1] + (recording.length - recording.stop) / recording.fps
    whole = acquisition_clock(recording.model_copy(update={"start": 0}), from_zero, doubts.append)
    filmed = float(whole.clock_s[0]), float(clock.at(end_s))
    _require_seconds(activity, filmed, sources["signals"])
    if "sync" in sources:
        tied = _by_pulses(recording, cells, sources, clock, filmed, activity, scored_camera, doubts)
    elif doubts and not cells.sync:
        raise InputError(f"The signals have no `sync`, and no clock to share. {doubts[0]}")
    elif cells.sync:
        stated_s = clock.clock_s - filmed[0] + _offset(cells.sync)
        tied = Alignment("offset", stated_s, stated_s)
    else:
        _require_one_clock(activity, clock, filmed, sources["signals"])
        tied = Alignment("clock", clock.clock_s, clock.clock_s)
    _require_no_hidden_pause(recording, time_s, tied.signal_s)
    (first, last), (start, stop) = activity.span, tied.signal_s[[0, -1]]
    covered = float(((tied.signal_s >= first) & (tied.signal_s <= last)).mean())
    if covered < _LEAST_COVERED:
        raise InputError(
            f"{sources['signals']} runs from {first:,.1f} to {last:,.1f} s, but the recording lies "
            f"from {start:,.1f} to {stop:,.1f} s of that clock, so only {covered:.0%} of it has "
            "signals. Check that the file is whole, that its sample rate is right, and that `sync` "
            "counts from the same zero. If all that is so, set `start` and `stop` to that stretch."
        )
    events = read_events(sources["events"]) if cells.events else {}
    times = np.concatenate([*events.values(), []])
    # Most events in milliseconds lie beyond the end, though an early one may not.
    bounds = min(first, start), max(last, stop)
    if events and ((times >= bounds[0]) & (times <= bounds[1])).mean() < _LEAST_COVERED:
        raise InputError(
            f"{sources['events']} runs from {times.min():,.1f} to {times.max():,.1f} s, and the "
            f"signals from {first:,.1f} to {last:,.1f} s. Give the events in seconds on the "
            "signals' clock, or name their column `time_ms` if they are milliseconds."
        )
    return Aligned(activity, events, recording.start, time_s, tied, covered)


def _require_files(cells: SignalFiles, sources: dict[str, Source]) -> None:
    if not cells.signals:
        raise InputError(
            "Its row has `events`, `sync` or `video_sync`, but no `signals`. Name those too. If "
            "such a column of yours means something else, rename it."
        )
    if cells.video_sync and "sync" not in sources:
        raise InputError("Its row has `video_sync`. Name the same pulses' file in `sync` too.")
    if missing := [
        f"The sheet's `{column}` names {source.path}, which does not exist. Correct the path. If "
        "that column of yours means something else, rename it."
        for column, source in sources.items()
        if not source.files
    ]:
        raise InputError("\n".join(missing))


def _offset(cell: str) -> float:
    if re.fullmatch(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}", cell):
        raise InputError(f"The sheet's `sync` is {cell!r}. Write it with a decimal point.")
    return float(cell.replace(",", "."))


def _require_seconds(activity: Activity, filmed: tuple[float, float], source: Source) -> None:
    lasting, video = float(np.ptp(activity.span)), filmed[1] - filmed[0]
    if lasting > _LONGEST * video:
        unit = "milliseconds" if lasting < 3000 * video else "samples or microseconds"
        raise InputError(
            f"{source} lasts {lasting:,.0f} s, which is {lasting / video:,.0f} times the video's "
            f"{video:,.1f} s. Its times seem to count {unit}. Give them in seconds, or name a "
            "table's column `time_ms` or `time_us`. If they are seconds, cut the file down."
        )


def _require_no_hidden_pause(
    recording: Recording, time_s: np.ndarray, signal_s: np.ndarray
) -> None:
    """All spikes of such a pause would fall into one step."""
    hidden_s = np.diff(signal_s) - np.diff(time_s)
    if hidden_s.max() > PAUSE_STEPS / recording.fps:
        raise InputError(
            f"Filming paused for {hidden_s.max():,.1f} s after step "
            f"{recording.start + hidden_s.argmax()}, but the steps' times run on without a pause. "
            "Leave the sheet's `fps` empty and give its `timestamps`, or set `start` and `stop` to "
            "one side of the pause."
        )


def _require_one_clock(
    activity: Activity, clock: Clock, filmed: tuple[float, float], source: Source
) -> None:
    (first, last), slack = activity.span, _SLACK_S + _SLACK_INTERVALS * activity.interval
    both = (
        f"{source} runs from {first:,.1f} to {last:,.1f} s, and the video from {filmed[0]:,.1f} to "
        f"{filmed[1]:,.1f} s. {clock.description}"
    )
    remedy = (
        "Tie them by pulses in the sheet's `sync`. Or, if you know at which second of the signals "
        "step 0 was filmed, write that number there."
    )
    if last < filmed[0] or first > filmed[1]:
        raise InputError(f"{both} So they are on different clocks. {remedy}")
    # Two clocks that each count from their own start overlap, whenever they were started.
    own_zeros = abs(filmed[0]) < slack and first > -_EARLY_S
    short = first > clock.clock_s[0] + slack or last < clock.clock_s[-1] - slack
    if short or (own_zeros and last > filmed[1] + slack):
        raise InputError(f"{both} Their lengths differ, so they may not share a clock. {remedy}")


def _by_pulses(
    recording: Recording,
    cells: SignalFiles,
    sources: dict[str, Source],
    clock: Clock,
    filmed: tuple[float, float],
    activity: Activity,
    scored_camera: str | None,
    doubts: list[str],
) -> Alignment:
    pulses = read_pulses(sources["sync"])
    if pulses.in_frames:
        raise InputError(f"{sources['sync']} counts frames. `sync` takes the signals' seconds.")
    if "video_sync" not in sources:
        names = [composed(cells.video_sync)] if cells.video_sync else recording.input_cameras
        chosen, place = alignment.frame_seconds(recording, names), str(sources["sync"])
        return alignment.by_frame_pulses(recording, clock, chosen, pulses.values, place)
    seen, step_s = read_pulses(sources["video_sync"]), clock.clock_s
    video_s, place = seen.values, f"{sources['sync']} and {sources['video_sync']}"
    if seen.in_frames:
        camera = scored_camera or recording.input_cameras[0]
        runs = {repr(recording.videos[name].runs) for name in recording.input_cameras}
        if len(runs) > 1 and not scored_camera:
            raise InputError(
                f"{sources['video_sync']} counts frames, but the cameras are not frame for frame "
                "alike. Name the camera that saw the pulses in the sheet's `scored_camera`."
            )
        frame_s = alignment.frame_seconds(recording, [camera])[camera]
        video_s = alignment.flash_seconds(seen, frame_s, str(sources["video_sync"]))
        step_s = alignment.at_steps(recording, clock, camera, frame_s)
        filmed = frame_s[0], frame_s[-1]
    elif doubts:
        raise InputError(f"{sources['video_sync']} has no clock to count on. {doubts[0]}")
    elif not ((video_s >= filmed[0]) & (video_s <= filmed[1])).mean() > _LEAST_COVERED:
        raise InputError(
            f"{sources['video_sync']} runs from {video_s[0]:,.1f} to {video_s[-1]:,.1f} s, and the "
            f"video from {filmed[0]:,.1f} to {filmed[1]:,.1f} s. {clock.description} Give the "
            "pulses on that clock, or name their column `frame` or `time_ms` if that is their unit."
        )
    video, signals = (video_s, filmed), (pulses.values, activity.span)
    return alignment.by_sparse_pulses(step_s, video, signals, recording.fps, place)
