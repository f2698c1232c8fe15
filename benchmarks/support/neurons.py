"""Simulated units, their clock and its sync pulses. These were fixed before any was scored.

A unit that follows the body takes three of all 32 joints, each along a random direction of the
true body frame. Its log rate is a random mix of those. An unrelated unit's log rate wanders by
itself, or climbs or falls steadily. Both kinds fire as Poisson processes, and are also seen as
calcium traces.
"""

import numpy as np
from scipy.signal import lfilter

OFFSET_S = 12.345  # of the video's first frame, on the signals' clock
DRIFT = 50e-6
MARGIN_S = 5.0  # for which the signals go on before and after the video
FOLLOWERS = 200
JOINTS_PER_UNIT = 3
RATES_HZ = (2.0, 20.0)  # between which a unit's usual rate is drawn, evenly in the logarithm
GAIN = 0.7  # the standard deviation of a unit's log rate
MOST_DRIVE = 3.0  # standard deviations, at which it saturates
DRIFT_TIMES_S = (2.0, 10.0, 30.0, 100.0, 300.0, np.inf)  # The last is a steady ramp.
DRIFTERS = 100  # for each of those
GRID_S = 0.005  # on which rates are evaluated
IMAGING_HZ = 20.0
DECAY_S = 0.7  # of the calcium indicator
IMAGING_NOISE = 0.3  # of a trace's standard deviation
PULSE_GAPS_S = (0.5, 1.5)
MISSED = 0.05  # of the pulses, on each clock
EXTRA = 0.02  # likewise
JITTER_S = 1e-4


def on_signal_clock(time_s: np.ndarray) -> np.ndarray:
    """Move seconds since the first frame to the signals' clock."""
    return OFFSET_S + (1 + DRIFT) * time_s


def body_joints(truth: dict[str, np.ndarray]) -> np.ndarray:
    """Return the (T, 32, 3) joints in the true body frame, in mm."""
    forward, up = truth["forward"], np.broadcast_to(truth["up"], truth["forward"].shape)
    axes = np.stack([forward, np.cross(up, forward), up], axis=-1)
    return (truth["joints"] - truth["center"][:, None]) @ axes


def following(joints: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the (T,) drive of a unit that follows (T, J, 3) joints."""
    chosen = joints[:, rng.choice(joints.shape[1], JOINTS_PER_UNIT, replace=False)]
    along = (chosen * rng.normal(size=(JOINTS_PER_UNIT, 3))).sum(-1)
    return _standard(_standard(along) @ rng.normal(size=JOINTS_PER_UNIT))


def drifting(time_s: np.ndarray, lasting_s: float, rng: np.random.Generator) -> np.ndarray:
    """Return the (T,) drive of an unrelated unit: an Ornstein-Uhlenbeck process, or a ramp."""
    if np.isinf(lasting_s):
        return _standard(time_s) * rng.choice([-1, 1])
    kept = np.exp(-(time_s[1] - time_s[0]) / lasting_s)
    pushes = rng.normal(size=len(time_s))
    pushes[0] /= np.sqrt(1 - kept**2)
    return _standard(lfilter([1], [1, -kept], pushes))


def fire(time_s: np.ndarray, drive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a unit's spikes, in seconds since the first frame."""
    grid = np.arange(time_s[0] - MARGIN_S, time_s[-1] + MARGIN_S, GRID_S)
    log_rate = GAIN * np.interp(grid, time_s, drive).clip(-MOST_DRIVE, MOST_DRIVE)
    rate = np.exp(rng.uniform(*np.log(RATES_HZ)) + log_rate)
    spikes = np.repeat(grid, rng.poisson(rate * GRID_S))
    return np.sort(spikes + GRID_S * rng.uniform(-0.5, 0.5, len(spikes)))


def image(spikes: list[np.ndarray], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the (S,) times and (S, U) calcium traces of some units, on their spikes' clock."""
    first, last = min(own[0] for own in spikes), max(own[-1] for own in spikes)
    edges = np.arange(first, last, 1 / IMAGING_HZ)
    counts = np.column_stack([np.histogram(own, edges)[0] for own in spikes])
    traces = lfilter([1], [1, -np.exp(-1 / (IMAGING_HZ * DECAY_S))], counts, axis=0)
    return edges[1:], traces + IMAGING_NOISE * traces.std(0) * rng.normal(size=traces.shape)


def sparse_pulses(
    steps: int, fps: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a lamp's flashes on the signals' clock, and the frames that first show them."""
    seconds = steps / fps + 2 * MARGIN_S
    flashes = np.cumsum(rng.uniform(*PULSE_GAPS_S, round(seconds / PULSE_GAPS_S[0])))
    flashes = flashes[flashes < seconds] - MARGIN_S
    frames = np.unique(np.ceil(_spoiled(flashes, rng) * fps).astype(int))
    return _logged(_spoiled(flashes, rng), rng), frames[(frames > 0) & (frames < steps)]


def frame_pulses(steps: int, fps: float, rng: np.random.Generator) -> np.ndarray:
    """Return each frame's trigger on the signals' clock. The first and last are never missed."""
    triggers = np.arange(steps) / fps
    return _logged(np.r_[triggers[0], _spoiled(triggers[1:-1], rng), triggers[-1]], rng)


def _spoiled(pulses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    extra = rng.uniform(pulses[0], pulses[-1], round(EXTRA * len(pulses)))
    return np.sort(np.append(pulses[rng.random(len(pulses)) > MISSED], extra))


def _logged(pulses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.sort(on_signal_clock(pulses) + JITTER_S * rng.normal(size=len(pulses)))


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / values.std(0)
