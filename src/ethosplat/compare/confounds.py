"""How well the embedding tells things that are not pose."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import r2_score, recall_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ethosplat.compare.comparison import MAX_GROUPS
from ethosplat.embedding.nuisances import body_size
from ethosplat.project import groups
from ethosplat.project.naming import as_known
from ethosplat.project.plan import Plan
from ethosplat.sampling import evenly

_STEPS = 12_000  # sampled in all
_FEWEST_STEPS = 10  # of a recording
_FEWEST_ANIMALS = 4  # to regress a number on, with each left out in turn
_LATER = "later steps"
_OTHERS = "other animals"


class Confound(NamedTuple):
    """A linear model's ``score`` on single steps, or None if the cohort cannot show it."""

    name: str
    tested_on: str
    score: float | None = None
    chance: float = 0
    measure: str = ""


def find_confounds(plan: Plan) -> list[Confound]:
    """Try to read the animal, its size, the day and each sheet column from the embedding."""
    samples, sizes, plan = {}, {}, as_known(plan)
    # Recordings of unnamed animals could not be kept apart from others of the same animal.
    for name in (name for name in plan.recordings if not plan.annotations[name].anonymous):
        track, embedding = map(plan.recordings[name].open, ("track", "embedding"))
        values = embedding.read("embedding")
        rows = np.flatnonzero(np.isfinite(values[:, 0]))
        if len(rows) >= _FEWEST_STEPS:
            rows = evenly(rows, max(_STEPS // len(plan.recordings), _FEWEST_STEPS))
            samples[name], sizes[name] = values[rows], body_size(track)
    animals, units = groups.values_of(plan, "animal"), groups.units_of(plan, samples)
    days = list(_days(samples, animals))
    found = [
        Confound("identity", _LATER, *_in_later_steps(samples, animals)),
        Confound("measured size", _OTHERS, *_in_other_animals(samples, sizes, units)),
        Confound("day, among an animal's recordings", _LATER),
    ]
    if days:
        score, chance = np.mean(days, axis=0).tolist()
        found[-1] = found[-1]._replace(score=score, chance=chance, measure="balanced accuracy")
    for column in ["rig", *groups.columns(plan)]:
        cells = {n: cell for n, cell in groups.values_of(plan, column).items() if n in samples}
        if len(set(cells.values())) > 1:
            known = groups.as_numbers(cells) if groups.is_continuous(cells, animals) else cells
            result = _in_other_animals(samples, known or {}, units)
            found.append(Confound(f"column {column}", _OTHERS, *result))
    return found


def _days(samples: Mapping[str, np.ndarray], animals: Mapping[str, str]) -> Iterator[tuple]:
    for animal in dict.fromkeys(animals.values()):
        own = {name: steps for name, steps in samples.items() if animals[name] == animal}
        if result := _in_later_steps(own, {name: name for name in own}):
            yield result[:2]


def _in_later_steps(samples: Mapping[str, np.ndarray], classes: Mapping[str, str]) -> tuple:
    """Learn from the first half of each recording, and classify the second."""
    if (count := len({classes[name] for name in samples})) < 2:
        return ()
    (early, known), (late, truth) = (
        _stacked({name: np.array_split(steps, 2)[k] for name, steps in samples.items()}, classes)
        for k in (0, 1)
    )
    model = make_pipeline(StandardScaler(), RidgeClassifier(class_weight="balanced"))
    found = model.fit(early, known).predict(late)
    return recall_score(truth, found, average="macro"), 1 / count, "balanced accuracy"


def _in_other_animals(
    samples: Mapping[str, np.ndarray], values: Mapping[str, float | str], animals: Mapping[str, str]
) -> tuple:
    """Leave out animals or filmed groups in turn. Text is classified, if two or more have it."""
    numeric = not any(isinstance(value, str) for value in values.values())
    cases = Counter(value for _, value in {(animals[n], v) for n, v in values.items()})
    samples = {n: samples[n] for n, value in values.items() if numeric or cases[value] > 1}
    count, kinds = len({animals[n] for n in samples}), len({values[n] for n in samples})
    if count < (_FEWEST_ANIMALS if numeric else 2) or kinds < 2:
        return ()
    if not numeric and kinds > 4 * MAX_GROUPS:
        return ()
    steps, truth = _stacked(samples, values)
    model = Ridge(0.01 * len(steps)) if numeric else RidgeClassifier(class_weight="balanced")
    found = cross_val_predict(
        make_pipeline(StandardScaler(), model),
        steps,
        truth,
        groups=_stacked(samples, animals)[1],
        cv=GroupKFold(min(count, 50)),
    )
    if numeric:
        return r2_score(truth, found), 0, "R²"
    return recall_score(truth, found, average="macro"), 1 / kinds, "balanced accuracy"


def _stacked(samples: Mapping[str, np.ndarray], values: Mapping) -> tuple[np.ndarray, np.ndarray]:
    lengths = [len(steps) for steps in samples.values()]
    return np.concatenate(list(samples.values())), np.repeat([values[n] for n in samples], lengths)
