"""The motion of mice that share an arena: their encounters played out, with solid bodies."""

from cmath import rect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ethosplat.synthetic import crowding
from ethosplat.synthetic.agent import Agent
from ethosplat.synthetic.anatomy import CHEST, PELVIS, TAIL
from ethosplat.synthetic.bouts import CHANNELS, Bout
from ethosplat.synthetic.build import Build
from ethosplat.synthetic.encounters import alone, direct
from ethosplat.synthetic.motion import ARENA_RADIUS_MM, LOOKAHEAD_S, RATE_HZ, Motion, animate

_SQUEEZE_MM = 1.0  # by which fur and flesh give way
_SHOVE_MM = 0.6  # the most that one push moves a body, so that none is flung away
_TOUCH_MM = 0.0  # a gap between balls that is surely contact between skins
_LAG_TICKS = 8  # by which a posture follows its intent
_SMOOTH_TICKS = 2  # takes the jolts out of collisions


@dataclass(frozen=True)
class _Played:
    """The ticks of a group: (T, N, ...) each. ``below`` is -1 for nobody."""

    place: np.ndarray
    heading: np.ndarray
    posture: np.ndarray
    body: np.ndarray
    rise: np.ndarray
    below: np.ndarray
    behavior: np.ndarray
    social: np.ndarray


class GroupMotion(Motion):
    """The motion of one animal of a group.

    Attributes
    ----------
    bouts, social_bouts
        Its own behaviors, which fill the time, and those of `encounters.SOCIAL_BEHAVIORS`.
    """

    def __init__(
        self, build: Build, seconds: float, played: _Played, index: int, rng: np.random.Generator
    ) -> None:
        self.bouts = _bouts(played.behavior[:, index], seconds)
        self.social_bouts = _bouts(played.social[:, index], seconds)
        place, heading = _smooth(played.place[:, index]), _smooth(played.heading[:, index])
        postures = dict(zip(CHANNELS, _smooth(played.posture[:, index]).T, strict=True))
        position = np.column_stack([place.real, place.imag])
        self._tracks = animate(build, postures, position, heading, 0.0, rng)
        self._mind_the_others(build, played, index)

    def _mind_the_others(self, build: Build, played: _Played, index: int) -> None:
        """Put the paws and tail on an animal that it climbs, and the tail under any other."""
        tracks, body = self._tracks, played.body[:, index]
        base = body[:, crowding.RUMP] @ [1, 1j, 0, 0] - 14 * np.exp(1j * tracks["heading"])
        links = 11 * build.size * build.tail * np.exp(1j * tracks["tail"])
        tail, paws = base[:, None] - links.cumsum(1), tracks["paws"] @ [1, 1j, 0]
        rise = played.rise[:, index][:, [CHEST, CHEST, PELVIS, PELVIS]]
        ground, over = np.zeros(paws.shape), np.zeros((len(tail), len(TAIL) - 1))
        crossing = np.zeros(len(tail), bool)
        for other in set(range(played.body.shape[1])) - {index}:
            climbing = played.below[:, index] == other
            under_paws = crowding.support(paws, 1.5, played.body[:, other])
            ground = np.maximum(ground, under_paws * climbing[:, None])
            under_tail = crowding.support(tail, 2.0, played.body[:, other]).clip(0)
            # The tail follows the body over, and slides off within a second of it.
            on_top = climbing & (played.rise[:, index, PELVIS] > 3)
            trailing = maximum_filter1d(on_top, RATE_HZ + 1, origin=RATE_HZ // 2)
            over = np.maximum(over, under_tail * _smooth(trailing * 1.0, 6)[:, None])
            crossing |= under_tail.any(1)
        # A paw that finds no hold hangs from its leg.
        tracks["paws"][..., 2] += _smooth(np.clip(ground, rise - 4, rise + 9).clip(0))
        tracks["tail_over"] = _smooth(over)
        tracks["tail_up"] = tracks["tail_up"] * (
            1 - _smooth(maximum_filter1d(crossing, 21) * 1.0, 5)
        )


def group_motions(
    builds: Sequence[Build], seconds: float, rng: np.random.Generator
) -> list[GroupMotion]:
    """Play out a group's encounters. The animals start apart, and a longer play starts alike."""
    script, styles, quirks = rng.spawn(3)
    turn, agents = script.uniform(0, 2 * np.pi), []
    for k, (build, style) in enumerate(zip(builds, styles.spawn(len(builds)), strict=True)):
        around = turn + 2 * np.pi * k / len(builds)
        agents.append(Agent(build, rect(82, around), around + style.uniform(1.6, 2.1), style))
    played = _play(agents, round((seconds + LOOKAHEAD_S) * RATE_HZ), script)
    return [
        GroupMotion(build, seconds, played, k, own)
        for k, (build, own) in enumerate(zip(builds, quirks.spawn(len(builds)), strict=True))
    ]


def _play(agents: list[Agent], ticks: int, rng: np.random.Generator) -> _Played:
    touching: list[np.ndarray] = []
    routines, director, rows = [alone(a) for a in agents], direct(agents, touching, rng), []
    for tick in range(ticks):
        for agent, routine in zip(agents, routines, strict=True):
            agent.intent = next(routine)
        next(director)  # it overrules those that it has a part for
        for agent in agents:
            agent.advance([other for other in agents if other is not agent])
            if tick % 2 == 0:  # the costly part
                agent.reshape()
        touching.append(_collide(agents))
        rows.append([_state(agent, agents) for agent in agents])
    fields = zip(*(zip(*row, strict=True) for row in rows), strict=True)
    return _Played(*map(np.array, fields))


def _state(agent: Agent, agents: list[Agent]) -> tuple[object, ...]:
    """Return one animal's part of each field of `_Played`."""
    posture = [agent.posture[name] for name in CHANNELS]
    below = -1 if agent.below is None else agents.index(agent.below)
    doing = agent.intent.behavior, agent.intent.social
    return agent.place, agent.heading, posture, agent.body, agent.rise.copy(), below, *doing


def _collide(agents: list[Agent]) -> np.ndarray:
    """Push bodies out of each other and the wall, and return (N,) which of them touch another."""
    touching = np.zeros(len(agents), bool)
    for _ in range(6):
        deepest = 0.0
        for (i, a), (j, b) in combinations(enumerate(agents), 2):
            gap, point, toward = crowding.nearest(a.body, b.body)
            if gap < _TOUCH_MM:
                touching[[i, j]] = True
            depth = min(-gap - _SQUEEZE_MM, _SHOVE_MM)
            if depth > 0 and a.below is not b and b.below is not a:
                # An animal that stands gives way less than one that walks into it.
                share = (abs(a.velocity) + 5) / (abs(a.velocity) + abs(b.velocity) + 10)
                a.push(point, -toward * depth * share)
                b.push(point, toward * depth * (1 - share))
                deepest = max(deepest, depth)
        for agent in agents:
            beyond = np.hypot(*agent.body[:, :2].T) + agent.body[:, 3] - (ARENA_RADIUS_MM - 5)
            if (depth := beyond.max()) > 0:
                point = agent.ball(beyond.argmax())
                agent.push(point, -depth * point / abs(point))
        if deepest < 0.2:
            break
    return touching


def _bouts(names: np.ndarray, seconds: float) -> list[Bout]:
    """Turn the (T,) names of each tick into the bouts that start within ``seconds``."""
    bouts, tick = [], 0
    for name, run in groupby([names[0]] * _LAG_TICKS + list(names)):
        start, tick = tick, tick + len(list(run))
        if name and start < seconds * RATE_HZ:
            bouts.append(Bout(start / RATE_HZ, tick / RATE_HZ, str(name)))
    return bouts


def _smooth(values: np.ndarray, ticks: float = _SMOOTH_TICKS) -> np.ndarray:
    return gaussian_filter1d(values, ticks, axis=0, mode="nearest")
