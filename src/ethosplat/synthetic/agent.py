"""One mouse of a group: what it means to do, and how that moves its body from tick to tick."""

from __future__ import annotations

from cmath import phase, rect
from collections.abc import Iterator
from dataclasses import dataclass
from math import cos, tanh

import numpy as np

from ethosplat.synthetic import crowding
from ethosplat.synthetic.bouts import CHANNELS, perform
from ethosplat.synthetic.build import Build
from ethosplat.synthetic.motion import LEAN_DEG, RATE_HZ

_LONGEST_BOUT_S = 8  # a posture that lasts longer is drawn anew
_EASE = 0.2  # the share of the way to a new posture or velocity that one tick covers
_TURN_RAD_S = 3.6  # the fastest turn
_SHUFFLE_MM_S = 45.0  # the fastest step sideways or backward
_CLEARANCE_MM = 28.0  # a walker steers around a body that is nearer than this


@dataclass(frozen=True)
class Intent:
    """What an animal means to do for one tick. Places on the floor are complex, in mm.

    Attributes
    ----------
    behavior, social
        One of `bouts.BEHAVIORS`, and what it does with ``partner``, if anything.
    goal, speed
        Where to put its middle, and how fast to walk there in mm/s. Without a goal it stays.
    heading
        The radians at which to come to rest on the goal. Without them it walks through.
    gap
        The mm that it leaves to ``partner``, toward which it presses until then.
    posture
        The behavior whose posture it takes, if not its own.
    """

    behavior: str
    social: str = ""
    partner: Agent | None = None
    goal: complex | None = None
    speed: float = 0.0
    heading: float | None = None
    gap: float | None = None
    posture: str = ""


class Agent:
    """A body that follows intents.

    Attributes
    ----------
    place, heading, body
        Its middle as a complex number, unwrapped radians, and (B, 4) balls in the arena.
    below, rise
        The animal that it may climb on, and (6,) how far that has raised its spine's joints.
    """

    body: np.ndarray

    def __init__(
        self, build: Build, place: complex, heading: float, rng: np.random.Generator
    ) -> None:
        self.build, self.place, self.heading, self.rng = build, place, heading, rng
        self.intent = Intent("still")
        self.below: Agent | None = None
        self.rise = np.zeros(6)
        self.velocity, self._turn, self._lean = 0j, 0.0, 0.0
        self._style, self._postures = "still", self._perform("still")
        self._eased = np.tile(next(self._postures), (2, 1))
        self.reshape()

    def ball(self, index: int) -> complex:
        """Return where one of its balls is over the floor."""
        return complex(*self.body[index, :2])

    def gap_to(self, other: Agent) -> float:
        """Return the mm between the two bodies' balls."""
        return crowding.nearest(self.body, other.body)[0]

    def advance(self, others: list[Agent]) -> None:
        """Follow the intent for one tick."""
        style = self.intent.posture or self.intent.behavior
        if style != self._style:
            self._style, self._postures = style, self._perform(style)
        self._eased[0] += _EASE * (next(self._postures) - self._eased[0])
        self._eased[1] += _EASE * (self._eased[0] - self._eased[1])
        velocity, turn = self._steer(others)
        self.velocity += _EASE * (velocity - self.velocity)
        self._turn += _EASE * (turn - self._turn)
        self._lean += _EASE * (LEAN_DEG * self._turn - self._lean)
        self.move(self.velocity / RATE_HZ, self._turn / RATE_HZ)

    def reshape(self) -> None:
        """Bring ``posture`` and ``body`` up to date, on top of the animal below if there is one."""
        self.posture = dict(zip(CHANNELS, self._eased[1], strict=True))
        self.posture["bend"] = self.posture["bend"] + self._lean
        if self.below is not None:
            self.rise += 0.6 * (
                crowding.rise_over(self.body, self.rise, self.below.body) - self.rise
            )
            self.posture = crowding.draped(self.build, self.posture, self.rise)
        self._shape = crowding.balls(self.build, self.posture)
        self.move(0j, 0.0)

    def move(self, shift: complex, turn: float) -> None:
        """Shift the body by mm, and turn it by radians."""
        self.place += shift
        self.heading += turn
        flat = self.place + (self._shape[:, 0] + 1j * self._shape[:, 1]) * rect(1, self.heading)
        self.body = self._shape.copy()
        self.body[:, 0], self.body[:, 1] = flat.real, flat.imag

    def push(self, point: complex, shift: complex) -> None:
        """Move one point of the body by ``shift``, as a push there would: it slides and turns."""
        size, gyration = abs(shift) + 1e-9, 30.0
        lever = ((point - self.place).conjugate() * shift).imag / size
        sliding = gyration**2 / (gyration**2 + lever**2)
        self.move(shift * sliding, size * sliding * lever / gyration**2)

    def _perform(self, style: str) -> Iterator[np.ndarray]:
        while True:
            yield from perform(style, np.arange(_LONGEST_BOUT_S * RATE_HZ) / RATE_HZ, self.rng)

    def _steer(self, others: list[Agent]) -> tuple[complex, float]:
        """Return the velocity in mm/s and the turn in radians/s that the intent asks for."""
        intent, forward = self.intent, rect(1, self.heading)
        if intent.goal is None:
            return 0j, 0.0 if intent.partner else float(np.radians(self.posture["pivot"]))
        way = intent.goal - self.place + 1e-9
        far = 1.0 if intent.heading is None else min(max((abs(way) - 18) / 30, 0), 1)
        aim = course = way / abs(way)
        for other in others:
            gap, _, toward = crowding.nearest(self.body, other.body)
            blocking = (course.conjugate() * toward).real
            followed = other is intent.partner and intent.heading is None
            if gap < _CLEARANCE_MM and blocking > 0 and not followed and other is not self.below:
                side = 1 if (course.conjugate() * (other.place - self.place)).imag < 0 else -1
                aim += 2 * (1 - gap / _CLEARANCE_MM) * blocking * toward * (1j * side - 0.4)
        aim = far * aim / abs(aim) + (1 - far) * rect(1, intent.heading or 0)
        error = phase(aim / forward)
        velocity = far * intent.speed * (0.55 + 0.45 * cos(error)) ** 2 * forward
        velocity += (1 - far) * _SHUFFLE_MM_S * tanh(abs(way) / 14) * course
        if intent.partner is not None and intent.gap is not None:
            gap, _, toward = crowding.nearest(self.body, intent.partner.body)
            closing = (velocity.conjugate() * toward).real
            allowed = max(6 * (gap - intent.gap), -_SHUFFLE_MM_S)
            velocity += (min(closing + 35 * (1 - far), allowed) - closing) * toward
        return velocity, _TURN_RAD_S * tanh(1.3 * error)
