"""Linking the slots' chains into paths by their motion alone, whatever slots they are in."""

from typing import NamedTuple

import numpy as np

from ethosplat.identity.orders import orders, pairs

# Lengths are in radii: the median of the chains' mean radius, about 10 mm for a mouse.
_JITTER = 0.15  # by which a chain of a still body moves between two steps
_LEAST_SPEED = 3.0  # radii a second, for animals that were still whenever they were seen
_BRISK = 80  # the percentile of the measured speeds that says how far an unseen animal gets
_LEAST_ARENA = 20.0  # radii across, for animals that stayed in one place
_COAST_S = 0.2  # for which a body is expected to keep its velocity
_LEAP = 1e-4  # the probability that a chain lands just anywhere, as when it is placed afresh
_LOSS = 7.0  # minus the log of the probability that a followed animal is lost at the next step
_FOLLOWED_S = 0.45  # between two steps, up to which a chain's fit links them
_TOP_SPEED = 80.0  # radii a second. A chain that moves faster has leaped, and does not coast on.


class Paths(NamedTuple):
    """The N paths of T steps. Each keeps its body as far as motion can tell.

    Attributes
    ----------
    slots
        (T, N) The slot that holds each path.
    odds
        (T, P) The odds of each change before a step, by motion, against none.
    centers
        (T, N, 3) In radii, and NaN while lost.
    jumps
        (T, N) How far each chain lies from where it was expected, in radii. NaN unless it was
        followed from a step just before.
    """

    slots: np.ndarray
    odds: np.ndarray
    centers: np.ndarray
    jumps: np.ndarray

    @property
    def seen(self) -> np.ndarray:
        """(T, N) Whether each has a chain."""
        return np.isfinite(self.centers[..., 0])

    def of(self, slotted: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Put some rows of a variable (B, slot, ...) into the order of the paths."""
        return slotted[np.arange(len(slotted))[:, None], self.slots[rows]]


def in_radii(chains: np.ndarray) -> np.ndarray:
    """Scale chains (T, N, 5, 4) by their usual radius."""
    radii = chains[..., 3].mean(-1)
    known = radii[np.isfinite(radii)]
    return chains / (np.median(known) if len(known) else 1)


def link(chains: np.ndarray, times: np.ndarray) -> Paths:
    """Match each step's chains (T, N, 5, 4), in radii, with where the paths were last seen.

    A path that has been lost for long, or across a pause in ``times`` (T,), could be anywhere.
    """
    length, count = chains.shape[:2]
    centers = chains[..., :3].mean(2)
    speed, arena = _brisk_speed(centers, times), _arena(centers)
    all_orders, own = orders(count), np.arange(count)
    slots = np.argsort(centers[..., 0], axis=1).astype(np.int8)  # So no tie goes by the slots.
    odds = np.zeros((length, len(all_orders)), np.float32)
    jumps = np.full((length, count), np.nan, np.float32)
    last, velocity = np.zeros((count, *chains.shape[2:]))[..., :3], np.zeros((count, 1, 3))
    when, followed = np.full(count, -np.inf), np.zeros(count, bool)
    for step, time in enumerate(times):
        balls, elapsed = chains[step, slots[step], :, :3], np.maximum(time - when, 1e-6)
        found = np.isfinite(centers[step, slots[step], 0])
        expected = last + velocity * -np.expm1(-elapsed / _COAST_S)[:, None, None] * _COAST_S
        distances = _distances(expected[:, None], balls[None])
        spread = (_JITTER + speed * elapsed)[:, None]
        density = np.exp(-distances / spread) / np.minimum(spread, arena) ** 2 + _LEAP / arena**2
        costs = np.where(found, -np.log(density), _LOSS * followed[:, None])
        best = all_orders[costs[own, all_orders].sum(1).argmin()]
        slots[step], costs, found = slots[step, best], costs[:, best], found[best]
        if not found.all():  # Empty slots are all alike, so trading two of them is no change.
            costs[~found[:, None] & ~found & (own[:, None] != own)] = np.inf
        odds[step] = np.exp(costs.trace() - costs[own, all_orders].sum(1))
        balls, steady = balls[best], found & followed & (elapsed < _FOLLOWED_S)
        jumps[step, steady] = distances[own, best][steady]
        moved = (balls - last).mean(1, keepdims=True) / elapsed[:, None, None]
        steady &= (moved**2).sum((1, 2)) < _TOP_SPEED**2
        velocity[found] = np.where(steady[:, None, None], moved, 0)[found]
        last[found], when[found], followed = balls[found], time, found
    return Paths(slots, odds, np.take_along_axis(centers, slots[..., None], 1), jumps)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the root mean square distance of two chains' centers (..., 5, 3), from either end."""
    along, against = first - second, first - second[..., ::-1, :]
    squares = np.minimum((along**2).sum((-1, -2)), (against**2).sum((-1, -2)))
    return np.sqrt(squares / first.shape[-2])


def _brisk_speed(centers: np.ndarray, times: np.ndarray) -> float:
    """Measure how fast the animals move, from each center (T, N, 3) to the next step's nearest."""
    moves = np.full(centers[1:].shape[:2], np.nan)
    for slot in range(centers.shape[1]):
        moves = np.fmin(moves, np.linalg.norm(centers[:-1] - centers[1:, slot, None], axis=-1))
    speeds = moves / np.maximum(np.diff(times), 1e-6)[:, None]
    known = speeds[np.isfinite(speeds)]
    return max(float(np.percentile(known, _BRISK)), _LEAST_SPEED) if len(known) else _LEAST_SPEED


def _arena(centers: np.ndarray) -> float:
    known = centers[np.isfinite(centers[..., 0])]
    return max(float(np.ptp(known, axis=0).max()), _LEAST_ARENA) if len(known) else _LEAST_ARENA


def gaps(chains: np.ndarray) -> np.ndarray:
    """Return (T, pairs): the least distance between the surfaces of chains (T, N, 5, 4)."""
    least = np.full((len(chains), len(pairs(chains.shape[1]))), np.inf, np.float32)
    for pair, (first, second) in enumerate(pairs(chains.shape[1])):
        for ball in chains[:, first].transpose(1, 0, 2)[:, :, None]:
            apart = np.linalg.norm(chains[:, second, :, :3] - ball[..., :3], axis=-1)
            gap = (apart - chains[:, second, :, 3] - ball[..., 3]).min(1)
            least[:, pair] = np.minimum(least[:, pair], gap)
    return least
