"""Which of a recording's steps a scorer watched, and what each was scored as."""

from collections.abc import Sequence

import numpy as np

from ethosplat.behavior.sample import OTHER, UNLABELED, UNSCORED, label_steps
from ethosplat.io.labels import Bout

_SLIP_S = 0.5  # A shorter gap between bouts is the time between two keys, and no behavior.
_RUNNING_CHANGES = 10  # The fewest direct changes of behavior that show a running ethogram.
_ENOUGH_UNSCORED_S = 60  # to show what else the animal does


def with_other(behaviors: Sequence[str]) -> tuple[list[str], int]:
    """Return the behaviors with one for all else, added if none is scored, and its number."""
    keys = [name.casefold() for name in behaviors]
    for name in (OTHER, "background"):
        if name in keys:
            return list(behaviors), keys.index(name)
    return [*behaviors, OTHER], len(behaviors)


def watched_targets(
    bouts: Sequence[Bout], time_s: np.ndarray, behaviors: Sequence[str], in_clips: bool = False
) -> np.ndarray:
    """Like `label_steps`, but watched steps without a bout are `UNSCORED`.

    Watched time runs from the first bout to the last. If the recording was scored ``in_clips``,
    a gap that outlasts every bout lies between two of them.
    """
    target, gaps = label_steps(bouts, time_s, behaviors), _gaps(bouts)
    if (target >= 0).any():
        longest = max(bout.stop - bout.start for bout in bouts) if in_clips else np.inf
        lengths = gaps[:, 1] - gaps[:, 0]
        gaps = gaps[(lengths >= _SLIP_S) & (lengths <= longest)]
        watched = [Bout(start, stop, OTHER) for start, stop in gaps]
        target[label_steps(watched, time_s, [OTHER]) == 0] = UNSCORED
    return target


def training_targets(
    bouts: Sequence[Bout], time_s: np.ndarray, behaviors: Sequence[str]
) -> np.ndarray:
    """Like `watched_targets`. If a few bouts leave little time between them, the rest is used."""
    target = watched_targets(bouts, time_s, behaviors)
    unscored_s = np.diff(time_s)[target[:-1] == UNSCORED].sum()
    if (target >= 0).any() and not is_running(bouts) and unscored_s < _ENOUGH_UNSCORED_S:
        whole = Bout(min(b.start for b in bouts), max(b.stop for b in bouts), OTHER)
        target[label_steps([whole], time_s, [OTHER]) == UNLABELED] = UNSCORED
    return target


def is_running(bouts: Sequence[Bout]) -> bool:
    """Tell whether most bouts follow another directly, as in a running ethogram."""
    direct = np.diff(_gaps([bout for bout in bouts if bout.stop > bout.start])) < _SLIP_S
    return bool(direct.sum() >= max(_RUNNING_CHANGES, len(direct) / 2))


def _gaps(bouts: Sequence[Bout]) -> np.ndarray:
    """Return the (bouts - 1, 2) times from the end of all earlier bouts to each one's start."""
    starts, stops = np.reshape(sorted(bout[:2] for bout in bouts), (-1, 2)).T
    return np.column_stack([np.maximum.accumulate(stops)[:-1], starts[1:]])
