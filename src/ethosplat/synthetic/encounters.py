"""What the mice of a group do, alone and with each other.

Each script is a generator that sets intents, and yields once for every tick.
"""

from cmath import phase, rect
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, zip_longest
from math import pi, sin

import numpy as np

from ethosplat.synthetic.agent import Agent, Intent
from ethosplat.synthetic.bouts import schedule
from ethosplat.synthetic.crowding import MIDDLE, RUMP, SNOUT
from ethosplat.synthetic.motion import RATE_HZ

SOCIAL_BEHAVIORS = ("chase", "flee", "nose_to_nose", "nose_to_rear", "huddle", "climb")
_ROAM_MM = 88.0  # goals lie this near the arena's center
_PATIENCE_S = 3.5  # an animal that has not arrived by then makes do with where it is
_MEMORY_S = 22  # contact is counted over this long
_LONELY = 0.25  # with a smaller share of that time in contact, an animal seeks a huddle

Script = Iterator[None]
Stand = Callable[[], tuple[complex, float]]  # where a visitor wants its middle, and its heading


def alone(agent: Agent) -> Iterator[Intent]:
    """Yield the intents of an animal that minds its own business, without end."""
    for bout in schedule(agent.rng):
        goal, speed = agent.place, agent.rng.uniform(80, 160)
        for _ in _ticks(0.7 * (bout.stop - bout.start)):
            if bout.behavior != "walk":
                yield Intent(bout.behavior)
                continue
            if abs(goal - agent.place) < 30:
                goal = _somewhere(agent.rng, agent.place)
            yield Intent("walk", goal=goal, speed=speed)


def direct(agents: list[Agent], touching: list[np.ndarray], rng: np.random.Generator) -> Script:
    """Run encounters without end, in rounds of one of each kind, and part the animals between.

    ``touching`` grows by (N,) booleans at every tick. Who has lacked contact of late gets it.
    """

    def shares() -> np.ndarray:
        return np.mean(touching[-_MEMORY_S * RATE_HZ :], axis=0)

    yield from _wait(rng.uniform(1.5, 2.5))
    while True:
        for kind in rng.permutation(len(_ENCOUNTERS)):
            yield from _meet(agents, _ENCOUNTERS[kind], shares(), rng)
            if len(touching) > 8 * RATE_HZ and shares().min() < _LONELY:
                yield from _meet(agents, _huddle, shares(), rng)
            yield from _together([_part(agent, agents) for agent in agents])
            yield from _wait(rng.uniform(0.5, 4.5) * min(shares().min() / _LONELY, 1) ** 2)


def _meet(
    agents: list[Agent],
    encounter: Callable[[Agent, Agent], Script],
    shares: np.ndarray,
    rng: np.random.Generator,
) -> Script:
    """Give the two loneliest animals this encounter, and any others one of their own."""
    order = np.argsort(shares + rng.uniform(0, 0.15, len(agents)))
    guest, host, *rest = (agents[k] for k in (*rng.permutation(order[:2]), *order[2:]))
    scripts = [encounter(guest, host)]
    if len(rest) == 2 and (encounter is _huddle or rng.random() < 0.4):
        scripts.append((_huddle, _nose_to_nose, _nose_to_rear)[rng.integers(3)](*rest))
    elif len(rest) == 1 and encounter is _huddle:
        scripts.append(_huddle(rest[0], host))
    yield from _together(scripts)


def _nose_to_nose(guest: Agent, host: Agent) -> Script:
    def stand(agent: Agent, other: Agent) -> Stand:
        def facing() -> tuple[complex, float]:
            heading = phase(other.place - agent.place)
            return _nose_at(agent, other.place - rect(_reach(other), heading), heading)

        return facing

    lasting, gap = guest.rng.uniform(1.2, 2.4), _sniffing(guest.rng)
    pairs = ((guest, host), (host, guest))
    for _ in zip(*(_approach(a, b, stand(a, b), 8) for a, b in pairs), strict=False):
        yield
    for tick in _ticks(lasting):
        for a, b in pairs:
            a.intent = _staying(b, stand(a, b), "nose_to_nose", gap(tick), "walk")
        yield


def _nose_to_rear(guest: Agent, host: Agent) -> Script:
    yield from _make_room(host, guest)
    # It comes at an angle, from the side that it is on, and so beside the tail.
    angle = -_side(host, guest) * guest.rng.uniform(0.45, 1.1)

    def stand() -> tuple[complex, float]:
        heading = host.heading + angle
        return _nose_at(guest, host.ball(RUMP) - rect(host.body[RUMP, 3], heading), heading)

    gap, waiting = _sniffing(guest.rng), str(host.rng.choice(["still", "head_up", "walk"]))
    host_intent = Intent("still" if waiting == "walk" else waiting, partner=guest, posture=waiting)
    for _ in _approach(guest, host, stand, 3):
        host.intent = host_intent
        yield
    for tick in _ticks(guest.rng.uniform(1.5, 3)):
        guest.intent = _staying(host, stand, "nose_to_rear", gap(tick), "walk")
        host.intent = host_intent
        yield


def _huddle(guest: Agent, host: Agent, gap: float = -1.2, lasting: float = 4.5) -> Script:
    """Lie down beside the host, head to head or head to tail."""
    side, ahead = _side(host, guest), guest.rng.uniform(-12, 12)
    if abs(host.place + rect(30, host.heading + side * pi / 2)) > _ROAM_MM + 15:
        side = -side
    turn = 0 if abs(phase((host.place - guest.place) / rect(1, host.heading))) < pi / 2 else pi

    def stand() -> tuple[complex, float]:
        beside = complex(ahead, side * (30 + gap)) * rect(1, host.heading)
        return host.place + beside, host.heading + turn

    social = "huddle" if gap < 3 else ""
    for _ in _approach(guest, host, stand, gap):
        if host.intent.social != "huddle":  # another guest may have arrived
            host.intent = Intent("still", partner=guest)
        yield
    for _ in _ticks(lasting * guest.rng.uniform(0.7, 1.2)):
        guest.intent = _staying(host, stand, social, gap)
        host.intent = Intent("still", social, guest)
        yield


def _pause_beside(guest: Agent, host: Agent) -> Script:
    return _huddle(guest, host, guest.rng.uniform(4, 13), lasting=1.3)


def _chase(guest: Agent, host: Agent) -> Script:
    speed, radius = guest.rng.uniform(150, 220), guest.rng.uniform(68, _ROAM_MM)
    around = 1 if (host.place.conjugate() * rect(1, host.heading)).imag > 0 else -1
    gap, near = guest.rng.uniform(0, 10), False
    for tick in _ticks(guest.rng.uniform(3, 4.5)):
        lead = guest.gap_to(host)
        near, pace = near or lead < 40, speed * min(max(1.1 - lead / 70, 0.3), 1)
        ahead = rect(radius + 12 * sin(2.5 * tick / RATE_HZ), phase(host.place) + around * 0.8)
        host.intent = Intent("walk", "flee" * near, guest, ahead, pace)
        pace = min(speed * 1.5, max(abs(host.velocity) + 5 * (lead - gap), 30))
        guest.intent = Intent("walk", "chase" * near, host, host.ball(RUMP), pace)
        yield


def _climb(guest: Agent, host: Agent) -> Script:
    """Walk onto the host's back, lie there for a moment, and get down."""
    yield from _make_room(host, guest)
    lying, rest = Intent("still", partner=guest), round(guest.rng.uniform(0.3, 1.5) * RATE_HZ)
    speed, goal = guest.rng.uniform(50, 75), None
    for tick in count():
        way, height = host.ball(MIDDLE) - guest.place, guest.rise.max()
        host.intent, social = lying, "climb" * bool(height > 8)
        if tick == RATE_HZ // 3:  # by now the host has lain down
            guest.below = host
        if goal is None:
            pace = speed if height > 1 or guest.below is None else 120
            guest.intent = Intent("walk", social, host, host.ball(MIDDLE), pace)
            if guest.below and (abs(way) < 12 or tick > 2 * _PATIENCE_S * RATE_HZ):
                goal = host.place + rect(100, guest.heading)
                goal *= min(1, (_ROAM_MM + 10) / abs(goal))
        elif rest:
            guest.intent, rest = Intent("still", social, host, posture="walk"), rest - 1
        elif height > 0.05:
            if abs(goal - guest.place) < 20 or tick % (3 * RATE_HZ) == 0:
                goal = _somewhere(guest.rng, host.place)
            guest.intent = Intent("walk", social, host, goal, 1.3 * speed)
        else:
            break
        yield
    guest.below, guest.rise = None, np.zeros_like(guest.rise)


_ENCOUNTERS = (_nose_to_nose, _nose_to_rear, _huddle, _pause_beside, _chase, _climb)


def _approach(guest: Agent, host: Agent, stand: Stand, gap: float) -> Script:
    speed = guest.rng.uniform(100, 160)
    for _ in _ticks(_PATIENCE_S):
        goal, heading = stand()
        aligned = abs(phase(rect(1, heading - guest.heading))) < 0.5
        if aligned and abs(goal - guest.place) < 20 and guest.gap_to(host) < gap + 4:
            return
        guest.intent = Intent("walk", "", host, goal, speed, heading, gap)
        yield


def _staying(host: Agent, stand: Stand, social: str, gap: float, posture: str = "") -> Intent:
    goal, heading = stand()
    return Intent("still", social, host, goal, 60, heading, gap, posture)


def _make_room(host: Agent, guest: Agent) -> Script:
    """Let the host leave the wall, so that the guest can get around it."""
    walking = Intent("walk", goal=0j, speed=host.rng.uniform(100, 150))
    for _ in _ticks(1.5):
        if abs(host.place) < 45:
            return
        host.intent = walking
        guest.intent = replace(walking, partner=host, goal=host.place, speed=70, gap=15)
        yield


def _part(agent: Agent, agents: list[Agent]) -> Script:
    """Walk to the emptiest of a few places."""
    places = [_somewhere(agent.rng, agent.place) for _ in range(4)]
    goal = max(places, key=lambda p: min(abs(p - a.place) for a in agents if a is not agent))
    speed = agent.rng.uniform(90, 160)
    for _ in _ticks(agent.rng.uniform(0.5, 1.5)):
        if abs(goal - agent.place) < 25:
            return
        agent.intent = Intent("walk", goal=goal, speed=speed)
        yield


def _sniffing(rng: np.random.Generator) -> Callable[[int], float]:
    """Return the gap in mm at each tick of a nose that touches and draws back."""
    back, hz, start = rng.uniform(0, 7), rng.uniform(0.4, 0.9), rng.uniform(0, 2 * pi)
    return lambda tick: back * max(sin(2 * pi * hz * tick / RATE_HZ + start), 0)


def _nose_at(agent: Agent, point: complex, heading: float) -> tuple[complex, float]:
    nose = (agent.ball(SNOUT) - agent.place) * rect(1, heading - agent.heading)
    return point - nose, heading


def _reach(agent: Agent) -> float:
    return abs(agent.ball(SNOUT) - agent.place)


def _side(host: Agent, guest: Agent) -> int:
    """Return 1 if the guest is to the host's left, and otherwise -1."""
    return 1 if ((guest.place - host.place) / rect(1, host.heading)).imag > 0 else -1


def _somewhere(rng: np.random.Generator, away_from: complex) -> complex:
    while True:
        place = rect(_ROAM_MM * rng.uniform(0.1, 1) ** 0.5, rng.uniform(0, 2 * pi))
        if abs(place - away_from) > 75:
            return place


def _together(scripts: list[Script]) -> Script:
    return (None for _ in zip_longest(*scripts))


def _wait(seconds: float) -> Script:
    return (None for _ in _ticks(seconds))


def _ticks(seconds: float) -> range:
    return range(round(seconds * RATE_HZ))
