"""The poses in a whole cohort that are nearest to one step's. It imports little, to start fast."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.wording import suggest
from ethosplat.store import paths
from ethosplat.store.arrays import Store
from ethosplat.store.files import read_json

MARGIN_S = 0.5  # Steps this near to a bout still show its pose.


class Match(NamedTuple):
    """A step, and its embedding's distance from the query's."""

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


def find_similar(project: Path, name: str, step: int, count: int) -> list[Match]:
    """Return the query itself, and then its ``count`` nearest steps, each from another bout."""
    admitted = project / paths.ADMITTED
    names = list(read_json(admitted)["recordings"]) if admitted.exists() else []
    if name not in names:
        advice = suggest(name, names) if names else "Run `ethosplat run` first."
        raise InputError(f"{project / paths.RESULTS} holds no recording `{name}`. {advice}")

    @cache
    def store(recording: str, kind: str) -> Store:
        return Store(project / paths.store(recording, kind))

    @cache
    def timeline(recording: str) -> Timeline:
        found = store(recording, "behavior").read("behavior")
        return Timeline(store(recording, "track").read("time_s"), found)

    def match(recording: str, row: int, distance: float) -> Match:
        (time_s, found), known = timeline(recording), store(recording, "behavior")
        behavior = known.attributes["behaviors"][found[row]]
        return Match(recording, int(known.steps[row]), float(time_s[row]), behavior, distance)

    own = store(name, "embedding")
    if step not in own.steps:
        raise InputError(f"{name} has steps {own.steps[0]} to {own.steps[-1]}, not {step}.")
    rows = own.rows(range(step, step + 1))
    if np.isnan(query := own.read("embedding", rows)[0]).any():
        raise InputError(f"Step {step} of {name} is invalid, and has no pose. Choose another.")

    def measure(recording: str) -> np.ndarray:
        offsets = store(recording, "embedding").read("embedding")
        offsets -= query
        return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))

    with ThreadPoolExecutor(4) as pool:
        distances = dict(zip(names, pool.map(measure, names), strict=True))
    found = islice(nearest(distances, timeline, name, rows.start), count)
    return [match(name, rows.start, 0), *(match(*place) for place in found)]
