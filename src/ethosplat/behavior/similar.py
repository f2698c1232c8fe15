"""The poses in a whole cohort that are nearest to one step's.

Each recording has an index in one plain file, which reads several times as fast as its stores.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.store.files import read_json, replacing
from ethosplat.wording import suggest

MARGIN_S = 0.5  # Steps this near to a bout still show its pose.


class Match(NamedTuple):
    """A step, and its pose's distance from the query's."""

    recording: str
    step: int
    time_s: float
    behavior: str
    distance: float


class Timeline(NamedTuple):
    """A recording's times and behavior numbers."""

    time_s: np.ndarray
    behavior: np.ndarray

    def around(self, row: int) -> slice:
        """Return the rows of a step's bout, with a margin. Invalid steps do not end it."""
        other = np.flatnonzero((self.behavior != self.behavior[row]) & (self.behavior >= 0))
        first, last = other[other < row].max(initial=-1) + 1, other[other > row]
        edges = self.time_s[[first, last[0] - 1 if len(last) else -1]]
        return slice(*np.searchsorted(self.time_s, edges + np.array([-MARGIN_S, MARGIN_S])))


def nearest(
    distances: Mapping[str, np.ndarray], timeline: Callable[[str], Timeline], name: str, row: int
) -> Iterator[tuple[str, int, float]]:
    """Yield the recording, row and distance of each other bout's nearest step, nearest first."""
    left = {key: np.nan_to_num(values, nan=np.inf) for key, values in distances.items()}
    least = {key: values.min() for key, values in left.items()}
    while True:
        left[name][timeline(name).around(row)] = np.inf
        least[name] = left[name].min()
        name = min(least, key=least.__getitem__)
        if np.isinf(least[name]):
            return
        yield name, (row := int(left[name].argmin())), float(least[name])


def write_index(
    path: Path, poses: np.ndarray, timeline: Timeline, start: int, behaviors: Sequence[str]
) -> None:
    """Write a recording's (steps, components) poses, from step ``start`` on."""
    with replacing(path) as draft:
        np.savez(
            draft,
            poses=poses.astype(np.float32),
            **timeline._asdict(),
            start=start,
            names=behaviors,
        )


def find_similar(
    project: Project, name: str, step: int, count: int, pose_code: bool = False
) -> list[Match]:
    """Return the query itself, and then its ``count`` nearest steps, each from another bout.

    They are near in the posture that behavior is judged by, or else in the ``pose_code``.
    """
    names = list(read_json(project.plan)["recordings"]) if project.plan.exists() else []
    if name not in names:
        advice = suggest(name, names) if names else "Run `ethosplat run` first."
        raise InputError(f"{project.results} holds no recording `{name}`. {advice}")

    def read(recording: str, *keys: str) -> list[np.ndarray]:
        if not (file := project.search_index(recording)).exists():
            raise InputError(f"{recording} is unfinished. Run `ethosplat run` to make {file}.")
        try:
            with file.open("rb") as data, np.load(data) as index:
                return [index[key] for key in keys]
        except (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError):
            raise InputError(f"{file} is damaged. Delete it, and run `ethosplat run`.") from None

    def timeline(recording: str) -> Timeline:
        return Timeline(*read(recording, *Timeline._fields))

    def match(recording: str, row: int, distance: float) -> Match:
        time_s, found, start, behaviors = read(recording, *Timeline._fields, "start", "names")
        behavior = str(behaviors[found[row]])
        return Match(recording, int(start + row), float(time_s[row]), behavior, distance)

    def poses_of(recording: str) -> np.ndarray:
        return _pose_codes(project, recording) if pose_code else read(recording, "poses")[0]

    (start,), poses = read(name, "start"), poses_of(name)
    if not 0 <= (row := int(step - start)) < len(poses):
        raise InputError(f"{name} has steps {start} to {start + len(poses) - 1}, not {step}.")
    if np.isnan(query := poses[row]).any():
        raise InputError(f"Step {step} of {name} is invalid, or has no pose. Choose another.")
    distances = {}
    for recording in names:
        offsets = poses_of(recording)
        offsets -= query
        distances[recording] = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    found = islice(nearest(distances, timeline, name, row), count)
    return [match(name, row, 0), *(match(*place) for place in found)]


def _pose_codes(project: Project, recording: str) -> np.ndarray:
    from ethosplat.store.arrays import Store  # Its codecs are slow to load.

    if not (path := project.store(recording, "morphology")).exists():
        raise InputError(
            f"{recording} has no pose code. Set `morphology: {{enabled: true}}` in "
            f"{project.config}, and run `ethosplat run`."
        )
    return Store(path).read("pose_code")
