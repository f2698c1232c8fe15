"""What the animal does when, and the posture that each behavior asks for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

BEHAVIORS = ("walk", "rear", "groom", "head_up", "still")

# A posture is one value of each channel. Angles are in degrees; pitch is up from the horizontal.
CHANNELS = (
    *("pelvis", "lumbar", "chest", "neck", "head"),  # pitch of each bone of the spine
    "bend",  # of the trunk, to the left
    "look",  # of the head, to the left
    "lift",  # of the hips, mm
    "hunch",  # share by which the trunk is shorter, and thicker to match
    "paws_up",  # 0 with the forepaws on the floor, 1 with them held up
    "wash",  # 0 with raised paws at the chest, 1 with them at the face
    "stroke",  # raised paws' place along the face, -1 to 1
    "tail_up",  # height of the tail's tip, mm
    "speed",  # mm/s
    "pivot",  # degrees/s
)


@dataclass(frozen=True)
class Bout:
    """One behavior from ``start`` to ``stop``, in seconds."""

    start: float
    stop: float
    behavior: str


def schedule(rng: np.random.Generator, rearing: float = 1.0) -> Iterator[Bout]:
    """Yield bouts without end, in rounds of two walks and each other behavior once.

    Rears last ``rearing`` times as long as usual, which plants a difference between groups.
    """
    start = 0.0
    while True:
        a, b, c, d = rng.permutation(BEHAVIORS[1:]).tolist()
        for behavior in ("walk", a, b, "walk", c, d):
            shortest, longest = (1.1, 2.2) if behavior == "walk" else (1.2, 2.9)
            lasting = rng.uniform(shortest, longest) * (rearing if behavior == "rear" else 1)
            stop = round(start + lasting, 2)
            yield Bout(start, stop, behavior)
            start = stop


def perform(behavior: str, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (T, channels) postures at ``times`` (s) for one bout, in a style drawn for it."""
    draw = rng.uniform

    def wave(slowest_hz: float, fastest_hz: float) -> np.ndarray:
        return np.sin(2 * np.pi * (draw(slowest_hz, fastest_hz) * times + draw()))

    values: dict[str, float | np.ndarray]
    if behavior == "walk":
        values = {
            "pelvis": draw(0, 6),
            "chest": draw(-8, 0),
            "neck": draw(-12, 2),
            "head": draw(-12, 4) + 4 * wave(1, 3),
            "look": 8 * wave(0.5, 1.5),
            "hunch": draw(-0.04, 0.05),
            "tail_up": draw(4, 24),
            "speed": draw(80, 160) * (1 + 0.2 * wave(0.4, 1)),
        }
    elif behavior == "rear":
        pitch = draw(52, 78) + 5 * wave(0.3, 0.9)
        values = {
            "pelvis": pitch - 4,
            "lumbar": pitch + 4,
            "chest": pitch,
            "neck": pitch - 15,
            "head": draw(15, 50) + 8 * wave(0.8, 2),
            "bend": 8 * wave(0.2, 0.6),
            "look": draw(10, 30) * wave(0.3, 0.9),
            "lift": draw(1, 6),
            "hunch": draw(-0.02, 0.08),
            "paws_up": 1,
            "stroke": 0.4 * wave(0.5, 1.5),
            "pivot": draw(-45, 45),
        }
    elif behavior == "groom":
        # Either both paws wash the face, or the animal turns to lick a flank.
        side, stroke, sit = rng.choice([0, 0, 0, -1, 1]), wave(2.5, 4.5), draw(38, 56)
        values = {
            "pelvis": sit + 8,
            "lumbar": sit - 2,
            "chest": sit - 32,
            "neck": draw(-25, -10),
            "head": draw(-50, -30) + 10 * stroke,
            "bend": side * draw(35, 55) + 6 * wave(0.3, 0.8),
            "look": side * draw(40, 65) + 12 * wave(0.5, 1.5),
            "lift": draw(-3, -1),
            "hunch": draw(0.1, 0.2),
            "paws_up": 1,
            "wash": 0.3 if side else 1,
            "stroke": stroke,
            "pivot": draw(-20, 20),
        }
    elif behavior == "head_up":
        reach = draw(0.75, 1.15)
        values = {
            "pelvis": 6 * reach,
            "lumbar": 9 * reach,
            "chest": 26 * reach,
            "neck": 48 * reach,
            "head": 40 * reach + 6 * wave(0.5, 1.2) + 2.5 * wave(5, 7),
            "bend": draw(-15, 15),
            "look": draw(12, 35) * wave(0.3, 0.8),
            "lift": -3,
            "hunch": draw(-0.02, 0.08),
            "tail_up": draw(0, 6),
            "pivot": draw(-35, 35),
        }
    else:
        arch = draw(0.5, 1.1)
        values = {
            "pelvis": 22 * arch,
            "lumbar": -6 * arch,
            "chest": -20 * arch,
            "neck": draw(-14, 0),
            "head": draw(-14, 0) + 1.5 * wave(0.2, 0.6),
            "bend": draw(-25, 25),
            "look": draw(-15, 15),
            "lift": draw(-4, -2),
            "hunch": 0.2 * arch,
        }
    return np.column_stack([values.get(name, 0) + np.zeros_like(times) for name in CHANNELS])
