"""An animal whose strides and tremor are known exactly."""

import numpy as np

from ethosplat.kinematics.strides import Path

SIZE = 30.0
FORE_BASE, HIND_BASE = 14.0, 24.0
_PLACES = [(20, FORE_BASE / 2), (20, -FORE_BASE / 2), (-20, HIND_BASE / 2), (-20, -HIND_BASE / 2)]
_PHASES = (0.0, 0.5, 0.55, 0.05)


def walk(speed=100.0, stride=50.0, duty=0.6, fps=30, seconds=8, radius=1e6, noise=0.0, seed=0):
    """Return paws and path of a trot around a circle, to the left. Speed and stride may be arrays.

    A paw stands still in stance, and swings at one speed.
    """
    time_s = np.arange(round(seconds * fps)) / fps
    advance = np.broadcast_to(speed, time_s.shape) / fps
    way, cycles = np.cumsum(advance), np.cumsum(advance / stride)

    def place(along, left):
        return 1j * radius + (left - radius) * 1j * np.exp(1j * along / radius)

    paws = []
    for (ahead, left), offset in zip(_PLACES, _PHASES, strict=True):
        cycle, phase = np.divmod(cycles + offset, 1)
        lead = cycle + (phase - duty).clip(min=0) / (1 - duty) - (cycles + offset) + duty / 2
        paws.append(place(way + ahead + lead * stride, left))
    points = np.stack([*paws, place(way, 0)], axis=1)
    points = np.stack([points.real, points.imag], axis=-1)
    jitter = np.random.default_rng(seed).normal(0, noise, (len(time_s), 4, 2))
    heading = (np.degrees(way / radius) + 180) % 360 - 180
    return points[:, :4] + jitter, Path(time_s, points[:, 4], heading, SIZE)


def shake(amplitude=1.0, hz=10.0, fps=30, seconds=20, noise=0.1, seed=0):
    """Return the times and (steps, 3) positions of a body that shakes in place."""
    time_s = np.arange(round(seconds * fps)) / fps
    sway = np.outer(amplitude * np.sin(2 * np.pi * hz * time_s), [0.6, 0.8, 0])
    return time_s, 40 + sway + np.random.default_rng(seed).normal(0, noise, sway.shape)
