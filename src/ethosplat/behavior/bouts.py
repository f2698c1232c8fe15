"""Steps' behaviors as bouts."""

from typing import NamedTuple

import numpy as np

# A gap in time of more steps than this is a pause in filming, and no part of a step.
_PAUSE_STEPS = 10


class Bouts(NamedTuple):
    """Runs of valid steps with one behavior, in order of time.

    Attributes
    ----------
    first, stop
        Each one's first row, and the row after its last.
    start_s, stop_s, behavior
        When it begins and ends, and its behavior's number.
    follows
        Whether it begins just as the one before ends, with no invalid step or pause between.
    """

    first: np.ndarray
    stop: np.ndarray
    start_s: np.ndarray
    stop_s: np.ndarray
    behavior: np.ndarray
    follows: np.ndarray


def durations(time_s: np.ndarray, fps: float) -> np.ndarray:
    """Return how long each step lasts. The rate may vary, and ``fps`` is the usual one."""
    lasting = np.diff(time_s, append=np.inf)
    return np.where(lasting > _PAUSE_STEPS / fps, 1 / fps, lasting)


def find_bouts(behavior: np.ndarray, time_s: np.ndarray, fps: float) -> Bouts:
    """Split steps, of which those with behavior -1 are invalid, into bouts."""
    paused = np.diff(time_s, prepend=-np.inf) > _PAUSE_STEPS / fps
    first = np.flatnonzero(paused | (np.diff(behavior, prepend=-2) != 0))
    stop = np.append(first[1:], len(behavior))
    stop_s = (time_s + durations(time_s, fps))[stop - 1]
    follows = ~paused[first] & (behavior[first - 1] >= 0)
    columns = first, stop, time_s[first], stop_s, behavior[first], follows
    return Bouts(*(column[behavior[first] >= 0] for column in columns))
