"""When each step was on the neural signals' own clock."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.signals.reading import Pulses
from ethosplat.project.acquisition import Clock, counts_seconds
from ethosplat.project.clocks import SAME_RATE, count_periods
from ethosplat.project.plan import Recording
from ethosplat.project.pulses import MAX_DRIFT, Pairs, fit_line, number_frame_pulses, pair_sparse
from ethosplat.project.timing import all_times
from ethosplat.wording import listed

_LEAST_PAIRED = 0.6  # of the fewer pulses, while both clocks ran
_RIVAL = 0.5  # of the best pairing's intervals. If another explains so many, neither is taken.
_LOST_RUN = 5  # pulses in a row without a partner on both clocks, which no chance explains
_SHIFTED = 0.25  # of the usual interval. Two in a row that are off alike, by less, show a jump too.
_QUIET = 1.5  # longest intervals without a pulse, which show that a train has not been cut off
_LEAST_JITTER_S = 1e-3  # that is assumed of pulses that are too few to show their own
_SAME_BEAT = 0.75  # periods, within which equally many pulses and frames are each other's
_SAME_UNIT = 2  # times, by which two lists' usual intervals may differ through missed pulses


class Alignment(NamedTuple):
    """How a recording's steps lie on the signals' clock.

    Attributes
    ----------
    method
        ``clock``, ``offset``, ``frame pulses`` or ``sparse pulses``.
    signal_s
        (T,) each step's seconds on the signals' clock.
    video_s
        The times on the video's side that those follow from.
    pulse_s, residual_s
        (M,) the paired pulses on that clock, and how much later each is than a steady drift says.
    drift
        The share by which the signals' clock runs faster, if pulses measure it.
    unpaired
        How many of the video's pulses, and of the signals', have no partner.
    """

    method: str
    signal_s: np.ndarray
    video_s: np.ndarray
    pulse_s: np.ndarray = np.empty(0)
    residual_s: np.ndarray = np.empty(0)
    drift: float | None = None
    unpaired: tuple[int, int] = (0, 0)


def frame_seconds(recording: Recording, cameras: Sequence[str]) -> dict[str, np.ndarray]:
    """Return some cameras' (frames,) times, over their whole videos and with their drops."""
    times, found = all_times(recording), {}
    for name in cameras:
        video = recording.videos[name]
        logged, own = times.get(f"logged {name}"), times.get(f"played {name}")
        if logged is not None and counts_seconds(recording, logged):
            found[name] = logged
        elif own is None:
            raise InputError(f"Pulses are matched to the frames of {name}. Restore its video.")
        elif not recording.fps_from_sheet:
            found[name] = own
        else:  # The sheet says how long a period is, and the steps show the drops.
            steps, frames = np.arange(video.last_step + 1), np.arange(len(own))
            shown = video.frames_at(steps)
            placed = np.interp(frames, shown[shown >= 0], (steps - shown)[shown >= 0]) + frames
            skips = np.maximum(np.diff(placed), np.diff(count_periods(own)))
            found[name] = np.append(0, np.cumsum(skips)) / recording.fps
    return found


def at_steps(recording: Recording, clock: Clock, camera: str, frame_s: np.ndarray) -> np.ndarray:
    """Turn a camera's (frames,) times into (T,) times of the steps, also of those that it lacks."""
    frames = recording.videos[camera].frames_at(recording.steps)
    if not (seen := frames >= 0).any():
        raise InputError(f"{camera} has no frame in the recording. Name another camera.")
    between = Clock(clock.time_s[seen], frame_s[frames[seen]]).at(clock.time_s)
    return np.where(seen, frame_s[frames], between)


def by_frame_pulses(
    recording: Recording,
    clock: Clock,
    cameras: Mapping[str, np.ndarray],
    pulse_s: np.ndarray,
    place: str,
) -> Alignment:
    """Give each frame its pulse. The pulses must span just the video of one of the ``cameras``."""
    usual = np.median(np.diff(next(iter(cameras.values()))))
    ratio = np.median(np.diff(pulse_s)) / usual if len(pulse_s) > 2 else np.inf
    if abs(ratio - 1) > SAME_RATE:
        raise InputError(
            f"{place} has {len(pulse_s):,} pulses that are {ratio * usual:.4g} s apart, and frames "
            f"are {usual:.4g} s apart. {_unit_hint(ratio, pulse_s)} If they are not one for each "
            "frame, name the same pulses as the video saw them in `video_sync`."
        )
    kept, beats = number_frame_pulses(pulse_s)
    found, periods = {}, {name: count_periods(own) for name, own in cameras.items()}
    for name, frame_s in cameras.items():
        if len(pulse_s) == len(frame_s) and _in_step(frame_s, pulse_s, _SAME_BEAT * usual):
            timed, real = pulse_s, np.ones(len(frame_s), bool)
        elif len(kept) and beats[-1] == periods[name][-1]:
            timed, real = np.interp(periods[name], beats, kept), np.isin(periods[name], beats)
        else:
            continue
        line = fit_line(frame_s[real], timed[real])
        found[name] = Alignment(
            "frame pulses",
            at_steps(recording, clock, name, timed),
            np.append(frame_s[real], recording.videos[name].frames_at(recording.steps)),
            timed[real],
            (timed - line(frame_s))[real],
            float(line.deriv()(0) - 1),
            (int((~real).sum()), len(pulse_s) - int(real.sum())),
        )
    if not found:
        lengths = listed(f"{name} {own[-1] + 1:,}" for name, own in periods.items())
        raise InputError(
            f"{place} spans {beats[-1] + 1 if len(kept) else 0:,} frames, but the videos span "
            f"{lengths}, with those known to be dropped. It cannot be told where the difference "
            "lies. If the cameras dropped frames, give the sheet's `timestamps`. If the trigger "
            "began early or ran on, remove those pulses."
        )
    if np.ptp([own.signal_s for own in found.values()], axis=0).max() > usual / 2:
        raise InputError(
            f"{place} has as many pulses as {listed(found)} have frames, but those began at "
            "different steps. Name the camera that the pulses belong to in `video_sync`."
        )
    return next(iter(found.values()))


def by_sparse_pulses(
    step_s: np.ndarray,
    video: tuple[np.ndarray, tuple[float, float]],
    signals: tuple[np.ndarray, tuple[float, float]],
    fps: float,
    place: str,
) -> Alignment:
    """Fit an offset and a drift to pulses that were seen on both clocks.

    Parameters
    ----------
    step_s
        (T,) the steps' seconds, on the clock of the video's pulses.
    video, signals
        The ascending seconds of each one's pulses, and when it began and ended.
    place
        Names both files, for messages.
    """
    video_s, signal_s = video[0], signals[0]
    if min(len(video_s), len(signal_s)) < 2:
        raise InputError(f"{place} need two pulses or more each, to measure the drift.")
    if _is_whole(*video) and _is_whole(*signals) and _alike(video_s, signal_s, 1 / fps):
        pairs = Pairs(np.arange(len(video_s)), np.arange(len(video_s)))
    else:
        pairs = _only_pairing(video_s, signal_s, fps, place)
    known, partners = video_s[pairs.video], signal_s[pairs.signals]
    line = fit_line(known, partners)
    residual = partners - line(known)
    _require_no_jump(line(video_s), signal_s, pairs, 1 / fps, place)
    jitter = max(np.sqrt(residual @ residual / max(len(known) - 2, 1)), _LEAST_JITTER_S)
    away = np.abs(step_s[[0, -1]] - known.mean()).max() / known.std()
    if (doubt := jitter * np.sqrt((1 + away**2) / len(known)) * fps) > 1:
        raise InputError(
            f"{place} share pulses over only {np.ptp(known):.3g} s, which leaves the recording's "
            f"far end uncertain by {doubt:.2g} frames. Give pulses from its start to its end."
        )
    unpaired = len(video_s) - len(known), len(signal_s) - len(known)
    drift = float(line.deriv()(0) - 1)
    given = np.append(known, step_s)
    return Alignment("sparse pulses", line(step_s), given, partners, residual, drift, unpaired)


def flash_seconds(pulses: Pulses, frame_s: np.ndarray, place: str) -> np.ndarray:
    """Time pulses by the first frame that shows each, which is half a frame late on average."""
    frames = pulses.values.astype(int)
    if (pulses.values % 1).any() or frames[0] < 0 or frames[-1] >= len(frame_s):
        raise InputError(
            f"{place} has frames from {pulses.values[0]:g} to {pulses.values[-1]:g}, but the "
            f"video's are the whole numbers from 0 to {len(frame_s) - 1}. Check that they belong "
            "together."
        )
    frames = frames[frames > 0]  # One that is lit from the start may have begun at any time.
    return (frame_s[frames - 1] + frame_s[frames]) / 2


def _in_step(frame_s: np.ndarray, pulse_s: np.ndarray, tolerance_s: float) -> bool:
    """Equal counts prove nothing, since an early or stray pulse may make up for a missed one.

    A line halves the jump at the missed pulse, so the intervals are compared too.
    """
    late = pulse_s - fit_line(frame_s, pulse_s)(frame_s)
    return bool(max(np.abs(late).max(), np.abs(np.diff(late)).max()) < tolerance_s)


def _is_whole(pulse_s: np.ndarray, span: tuple[float, float]) -> bool:
    quiet = _QUIET * np.diff(pulse_s).max()
    return span[0] < pulse_s[0] - quiet and pulse_s[-1] + quiet < span[1]


def _alike(video_s: np.ndarray, signal_s: np.ndarray, tolerance_s: float) -> bool:
    if len(video_s) != len(signal_s):
        return False
    line = fit_line(video_s, signal_s)
    steady = abs(line.deriv()(0) - 1) < MAX_DRIFT + tolerance_s / np.ptp(video_s)
    return bool(steady and np.abs(signal_s - line(video_s)).max() < tolerance_s)


def _only_pairing(video_s: np.ndarray, signal_s: np.ndarray, fps: float, place: str) -> Pairs:
    best, *others = pair_sparse(video_s, signal_s, 1 / fps)
    count, rival = len(best.video), len(others[0].video) if others else 1
    shift = signal_s[best.signals[0]] - video_s[best.video[0]]
    inside = min(
        ((own >= other[0] - 1 / fps) & (own <= other[-1] + 1 / fps)).sum()
        for own, other in ((video_s + shift, signal_s), (signal_s, video_s + shift))
    )
    fewer, clear = min(len(video_s), len(signal_s)), rival - 1 < _RIVAL * (count - 1)
    if clear and count >= max(_LEAST_PAIRED * inside, min(fewer, _LOST_RUN)):
        return best
    ratio = np.median(np.diff(signal_s)) / np.median(np.diff(video_s))
    if not 1 / _SAME_UNIT < ratio < _SAME_UNIT:
        hint = _unit_hint(ratio, signal_s) if ratio > 1 else _video_unit_hint(ratio, fps)
        raise InputError(
            f"{place} do not match: pulses are {np.median(np.diff(signal_s)):.4g} s apart in the "
            f"first, and {np.median(np.diff(video_s)):.4g} s in the second. {hint}"
        )
    if not clear and rival > 1 and rival >= _LEAST_PAIRED * min(inside, fewer) > fewer / 4:
        raise InputError(
            f"{place} are ambiguous: one shift pairs {count} pulses, and another {rival}. Regular "
            "pulses do not show which is which, unless both recordings hold all of them, with "
            "quiet before and after. Keep only the first and last pulse that you know both saw."
        )
    raise InputError(
        f"{place} do not match: no offset and steady drift pairs more than {count} of their "
        f"{len(signal_s)} and {len(video_s)} pulses. They may be from different recordings, a "
        "clock may have jumped, the video may have dropped frames that only `timestamps` would "
        f"show, or `fps` may be over {MAX_DRIFT:.1%} off."
    )


def _require_no_jump(
    video_s: np.ndarray, signal_s: np.ndarray, pairs: Pairs, tolerance_s: float, place: str
) -> None:
    """Refuse a stretch in which both clocks saw pulses, and none of them pair."""
    near = _SHIFTED * np.median(np.diff(video_s))
    first, last = max(video_s[0], signal_s[0]) - near, min(video_s[-1], signal_s[-1]) + near
    edges = np.r_[first, signal_s[pairs.signals].clip(first, last), last]
    lone = np.delete(video_s, pairs.video), np.delete(signal_s, pairs.signals)
    between = (np.split(own, np.searchsorted(own, edges))[1:-1] for own in lone)
    for (start, stop), seen, logged in zip(pairwise(edges), *between, strict=True):
        shifts = logged - seen if len(seen) == len(logged) > 1 else np.array([near])
        shifted = np.abs(shifts).max() < near and np.ptp(shifts) < tolerance_s
        if not shifted and min(len(seen), len(logged)) < _LOST_RUN:
            continue
        raise InputError(
            f"{place} agree, but not from {start:.1f} to {stop:.1f} s of the signals. One clock "
            "jumps there, as when files are joined or frames are dropped without a trace. Give the "
            "sheet's `timestamps`, or correct the times."
        )


def _unit_hint(ratio: float, times: np.ndarray) -> str:
    """Say what times count, if their intervals are ``ratio`` times those of seconds."""
    if 1000 / _SAME_UNIT < ratio < 1000 * _SAME_UNIT:
        return "They seem to count milliseconds or samples at 1 kHz. Name the column `time_ms`."
    if ratio > 1000 and np.isfinite(ratio) and not (times % 1).any():
        return f"They seem to count samples, at about {ratio:,.0f} Hz. Divide them by the rate."
    if ratio < 1:
        return "If they are both edges of each pulse, keep the rising ones."
    return "Check that they count seconds."


def _video_unit_hint(ratio: float, fps: float) -> str:
    if 1 / _SAME_UNIT < ratio * fps < _SAME_UNIT:
        return "The video's seem to count frames. Name their column `frame`."
    return "Give the video's in seconds, or name their column `time_ms` if they are milliseconds."
