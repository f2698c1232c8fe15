"""Which of a recording's steps a scorer watched, and what each was scored as."""

from collections.abc import Mapping, Sequence

import numpy as np

from ethosplat.behavior.sample import OTHER, UNLABELED, UNSCORED, label_steps
from ethosplat.io.labels import Bout, ScoredBout
from ethosplat.io.labels.scored import MARKED

_SLIP_S = 0.5  # A shorter gap between bouts is the time between two keys, and no behavior.
_SAME_S = 0.01  # Times that are closer than this differ by rounding.
_RUNNING_CHANGES = 10  # The fewest direct changes of behavior that show a running ethogram.
_ENOUGH_UNSCORED_S = 60  # to show what else the animal does


def with_other(behaviors: Sequence[str]) -> tuple[list[str], int]:
    """Return the behaviors with one for all else, added if none is scored, and its number."""
    keys = [name.casefold() for name in behaviors]
    for name in (OTHER, "background"):
        if name in keys:
            return list(behaviors), keys.index(name)
    return [*behaviors, OTHER], len(behaviors)


def spelled_alike(labels: Mapping[str, Sequence[Bout]]) -> dict[str, list[Bout]]:
    """Give a behavior the letter case that it first has, and the viewer's `other` a file's name."""
    every = [bout for bouts in labels.values() for bout in bouts]
    in_files, other = with_other([bout.behavior for bout in _from_files(every)])
    spellings = {OTHER: in_files[other]}
    for name in [*in_files, *(bout.behavior for bout in every)]:
        spellings.setdefault(name.casefold(), name)
    return {
        name: [bout._replace(behavior=spellings[bout.behavior.casefold()]) for bout in bouts]
        for name, bouts in labels.items()
    }


def independent(bouts: Sequence[Bout]) -> list[Bout]:
    """Return the bouts that can test a classifier: none that it predicted, or picked to show."""
    return [bout for bout in bouts if not isinstance(bout, ScoredBout) or bout.origin == MARKED]


def watched_targets(
    bouts: Sequence[Bout], time_s: np.ndarray, behaviors: Sequence[str], in_clips: bool = False
) -> np.ndarray:
    """Like `label_steps`, but watched steps without a bout are `UNSCORED`.

    A label file's watched time runs from its first bout to its last. If it was scored ``in_clips``,
    a gap that outlasts every bout lies between two of them. A `ScoredBout` adds only its own time,
    in which it overrules the file.
    """
    target = _file_targets(_from_files(bouts), time_s, behaviors, in_clips)
    return _overruled(target, bouts, time_s, behaviors)


def training_targets(
    bouts: Sequence[Bout], time_s: np.ndarray, behaviors: Sequence[str]
) -> np.ndarray:
    """Like `watched_targets`. If a file's few bouts leave little time between, the rest is used."""
    own = _from_files(bouts)
    target = _file_targets(own, time_s, behaviors)
    unscored_s = np.diff(time_s)[target[:-1] == UNSCORED].sum()
    if (target >= 0).any() and not is_running(own) and unscored_s < _ENOUGH_UNSCORED_S:
        whole = Bout(min(b.start for b in own), max(b.stop for b in own), OTHER)
        target[label_steps([whole], time_s, [OTHER]) == UNLABELED] = UNSCORED
    return _overruled(target, bouts, time_s, behaviors)


def is_running(bouts: Sequence[Bout]) -> bool:
    """Tell whether most of a file's bouts follow another directly, as in a running ethogram.

    `ScoredBout`s alone count as one too, since all of their watched time has a behavior.
    """
    if not (own := _from_files(bouts)):
        return bool(bouts)
    direct = np.diff(_gaps([bout for bout in own if bout.stop > bout.start])) < _SLIP_S
    return bool(direct.sum() >= max(_RUNNING_CHANGES, len(direct) / 2))


def _from_files(bouts: Sequence[Bout]) -> list[Bout]:
    return [bout for bout in bouts if not isinstance(bout, ScoredBout)]


def _file_targets(
    bouts: Sequence[Bout], time_s: np.ndarray, behaviors: Sequence[str], in_clips: bool = False
) -> np.ndarray:
    target, gaps = label_steps(bouts, time_s, behaviors), _gaps(bouts)
    if (target >= 0).any():
        longest = max(bout.stop - bout.start for bout in bouts) if in_clips else np.inf
        lengths = gaps[:, 1] - gaps[:, 0]
        gaps = gaps[(lengths >= _shortest_meant(lengths)) & (lengths <= longest)]
        watched = [Bout(start, stop, OTHER) for start, stop in gaps]
        target[label_steps(watched, time_s, [OTHER]) == 0] = UNSCORED
    return target


def _shortest_meant(gaps_s: np.ndarray) -> float:
    """Return the length from which gaps are no slips. Among many brief ones, none is."""
    slips, brief = np.histogram(gaps_s, [_SAME_S, _SLIP_S, 3 * _SLIP_S])[0]
    return _SAME_S if brief >= max(_RUNNING_CHANGES, slips / 2) else _SLIP_S


def _overruled(
    target: np.ndarray, bouts: Sequence[Bout], time_s: np.ndarray, behaviors: Sequence[str]
) -> np.ndarray:
    scored = [bout for bout in bouts if isinstance(bout, ScoredBout)]
    covered = label_steps([Bout(*bout[:2], OTHER) for bout in scored], time_s, [OTHER]) == 0
    return np.where(covered, label_steps(scored, time_s, behaviors), target)


def _gaps(bouts: Sequence[Bout]) -> np.ndarray:
    """Return the (bouts - 1, 2) times from the end of all earlier bouts to each one's start."""
    starts, stops = np.reshape(sorted(bout[:2] for bout in bouts), (-1, 2)).T
    return np.column_stack([np.maximum.accumulate(stops)[:-1], starts[1:]])
