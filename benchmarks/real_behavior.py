"""Behavior on real mice's 3D keypoints, against the labels that people gave them.

Whole animals are left out in three folds. With ``--test``, all labeled mice teach, and those of
another folder are scored. Every frame counts, so a prediction in unassigned time is a false alarm.
"""

import copy
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import adjusted_mutual_info_score, f1_score
from support import avatar, few_labels, projects

from ethosplat.behavior.bouts import find_bouts
from ethosplat.behavior.features import Features
from ethosplat.behavior.learning import Learned
from ethosplat.behavior.sample import OTHER
from ethosplat.project.config import BehaviorConfig

ROLLING_FRAMES = (5, 15, 45)  # the baseline's windows
RANDOM_DRAWS = 3
RATES = {20: (20, 10, 5), 5: (5, 20)}  # frames a second that teach, and that are then scored
RATE_TAUGHT = ("adult_6112", "adult_7678")
RATE_TESTED = ("young_8294", "young_8301")

Split = tuple[dict[str, avatar.Labeled], dict[str, avatar.Labeled]]
"""The recordings that teach, and those that are scored."""


def read_splits(folder: Path, test: Path | None) -> list[Split]:
    """Return the three folds, or the one split between two folders."""

    def read(own: Path) -> dict[str, avatar.Labeled]:
        if not (names := avatar.labeled_names(own)):
            sys.exit(f"{own} has no recording in both coords/ and annots/.")
        return {name: avatar.read_folder(own, name, BehaviorConfig().window_s) for name in names}

    every = read(folder)
    if test:
        tested = read(test)
        if both := sorted(set(map(avatar.number, every)) & set(map(avatar.number, tested))):
            print(f"Both folders have animal {', '.join(both)}, which is then not left out.")
        return [(every, tested)]
    return [tuple({n: every[n] for n in names} for names in fold) for fold in avatar.folds(every)]


def truths_of(splits: list[Split]) -> list[np.ndarray]:
    """Return the labels of each scored recording."""
    return [labels for _, tested in splits for _, labels in tested.values()]


def name_steps(splits: list[Split], classifiers: Iterable[Learned]) -> list[np.ndarray]:
    """Return what each split's classifier makes of its scored recordings."""
    return [
        avatar.named(learned, features)
        for learned, (_, tested) in zip(classifiers, splits, strict=True)
        for features, _ in tested.values()
    ]


def show(splits: list[Split], found: list[np.ndarray]) -> None:
    """Print each behavior's scores, and each recording's."""
    truths, names = truths_of(splits), [name for _, tested in splits for name in tested]
    true, own = np.concatenate(truths), np.concatenate(found)
    behaviors = {
        "f1": f1_score(true, own, labels=avatar.NAMED, average=None, zero_division=np.nan),
        "labeled": [np.mean(true == name) for name in avatar.NAMED],
        "predicted": [np.mean(own == name) for name in avatar.NAMED],
    }
    each = [avatar.score([a], [b]) for a, b in zip(truths, found, strict=True)]
    for table in (pd.DataFrame(behaviors, avatar.NAMED), pd.DataFrame(each, names)):
        print(table.round(3).to_string(), end="\n\n", flush=True)


def classifier(splits: list[Split]) -> dict[str, float]:
    """Score the product's classifier, which learns from label files of the four behaviors."""
    classifiers, gaps, changes = [], [], []
    for taught, tested in splits:
        bouts = {n: avatar.bouts_of(own.time_s, labels) for n, (own, labels) in taught.items()}
        classifiers.append(learned := avatar.teach({n: taught[n][0] for n in taught}, bouts))
        for features, labels in tested.values():
            behavior, sure = learned.fit.model.predict(features)
            truth = np.where(np.isin(labels, avatar.NAMED), labels, OTHER)
            gaps.append(pd.Series(sure - (np.array(learned.behaviors)[behavior] == truth), sure))
            changes += budget_changes(partial(avatar.named, learned), features, labels)
    show(splits, found := name_steps(splits, classifiers))
    gap = pd.concat(gaps)
    return avatar.score(truths_of(splits), found) | {
        "calibration_error": gap.groupby((gap.index * 10).astype(int)).sum().abs().sum() / len(gap),
        "budget_slope": slope(changes),
    }


def budget_changes(
    named: Callable[[Features], np.ndarray], features: Features, labels: np.ndarray
) -> Iterator[list]:
    """Yield how a behavior's true and predicted shares change in an animal that shows more of it.

    That animal is this one, with only every third of its other bouts valid.
    """
    runs = find_bouts(np.unique(labels, return_inverse=True)[1], features.time_s, avatar.FPS)
    third = np.repeat(np.arange(len(runs.first)) % 3 == 0, runs.stop - runs.first)
    usual, thinned = named(features), copy.copy(features)
    for name in avatar.NAMED:
        thinned.valid = kept = third | (labels == name)
        pairs = (labels, labels), (named(thinned), usual)
        yield [np.mean(after[kept] == name) - np.mean(before == name) for after, before in pairs]


def slope(changes: list[list]) -> float:
    """Return the share of the true `budget_changes` that shows in the predicted ones."""
    true, seen = np.transpose(changes)
    return true @ seen / (true @ true)


def rolling(features: Features) -> np.ndarray:
    """Return rolling means and SDs of the same description of the keypoints, and of the track."""
    read = features._track.read
    track = read("speed_mm_s"), read("hull_height_mm"), read("floor_position")[:, 2]
    turning = np.abs(np.gradient(read("heading_deg")))
    frame = pd.DataFrame(
        np.column_stack(
            [features.posture(slice(None)), *np.divide(track, features.size_mm), turning]
        )
    )
    frame[~features.valid] = np.nan
    windows = [frame.rolling(size, min_periods=1, center=True) for size in ROLLING_FRAMES]
    return np.hstack([values for own in windows for values in (own.mean(), own.std())])


def trees(splits: list[Split]) -> dict[str, float]:
    """Score scikit-learn's boosted trees, with their defaults, on every frame's rolling values."""

    def named(model: HistGradientBoostingClassifier, features: Features) -> np.ndarray:
        return model.predict(rolling(features))

    found, changes = [], []
    for taught, tested in splits:
        inputs, labels = zip(*((rolling(own), y) for own, y in taught.values()), strict=True)
        model = HistGradientBoostingClassifier(random_state=0)
        model.fit(np.concatenate(inputs), np.concatenate(labels))
        for features, labels in tested.values():
            found.append(named(model, features))
            changes += budget_changes(partial(named, model), features, labels)
    show(splits, found)
    scores = avatar.score(truths_of(splits), found) | {"budget_slope": slope(changes)}
    return {f"trees_{key}": value for key, value in scores.items()}


def rates(splits: list[Split]) -> dict[str, float]:
    """Score the classifier at other frame rates than it learned at, by dropping frames."""
    every = splits[0][1] | splits[0][0]
    scores = {}
    for labeled, scored in RATES.items():
        features = {n: avatar.slowed(every[n], labeled)[0] for n in RATE_TAUGHT}
        bouts = {n: avatar.bouts_of(every[n][0].time_s, every[n][1]) for n in RATE_TAUGHT}
        learned = avatar.teach(features, bouts)
        for fps in scored:
            tested, truths = zip(*(avatar.slowed(every[n], fps) for n in RATE_TESTED), strict=True)
            found = [avatar.named(learned, own) for own in tested]
            scores[f"{labeled}_to_{fps}fps"] = avatar.score(truths, found)
    print(pd.DataFrame(scores).round(3).to_string(), end="\n\n", flush=True)
    return {f"{rate}_{key}": value for rate, own in scores.items() for key, value in own.items()}


def labels(splits: list[Split]) -> dict[str, float]:
    """Score the classifier after some minutes of suggested clips, and of random ones."""

    def f1s(series: Iterable[Iterator[Learned]]) -> list[float]:
        return [
            avatar.score(truths_of(splits), name_steps(splits, classifiers))["f1"]
            for classifiers in zip(*series, strict=True)
        ]

    draws = [f1s(few_labels.at_random(t, seed) for t, _ in splits) for seed in range(RANDOM_DRAWS)]
    arms = {
        "suggested": f1s(few_labels.suggested(t) for t, _ in splits),
        "random": np.mean(draws, 0),
    }
    table = pd.DataFrame(arms, pd.Index(few_labels.MINUTES, name="minutes"))
    spread = {"worst draw": np.min(draws, axis=0), "best draw": np.max(draws, axis=0)}
    print(table.assign(**spread).round(3).to_string(), end="\n\n", flush=True)
    return {f"{arm}_{minutes}min_f1": f1 for (minutes, arm), f1 in table.stack().items()}


def motifs(splits: list[Split]) -> dict[str, float]:
    """Score motifs and as many k-means clusters, of the same standardized features.

    Both are fitted to the teaching animals. The adjusted mutual information is that of the frames
    that people assigned. For the F1, a motif is named after its commonest label in those animals.
    """
    scores: dict[str, list] = {"motif": [], "kmeans": []}
    for taught, tested in splits:
        recordings = [*taught.values(), *tested.values()]
        model = few_labels.motifs_of([own for own, _ in taught.values()])
        values = [model.standardize(own.at(np.arange(len(y)))) for own, y in recordings]
        kmeans = KMeans(BehaviorConfig().motifs, n_init=4, random_state=0)
        kmeans.fit(np.concatenate(values[: len(taught)])[::4])
        arms = {
            "motif": [model.predict(own)[0] for own, _ in recordings],
            "kmeans": list(map(kmeans.predict, values)),
        }
        true, first = (
            np.concatenate([y for _, y in recordings]),
            sum(map(len, values[: len(taught)])),
        )
        for arm, parts in arms.items():
            states = pd.Series(np.concatenate(parts))
            names = pd.crosstab(states[:first], true[:first]).idxmax(axis=1)
            assigned = np.isin(true, avatar.NAMED) & (states.index >= first)
            agreement = adjusted_mutual_info_score(true[assigned], states[assigned])
            scores[arm].append((agreement, states[first:].map(names).fillna("").to_numpy(str)))
    result = {}
    for arm, parts in scores.items():
        agreements, found = zip(*parts, strict=True)
        f1 = avatar.score([np.concatenate(truths_of(splits))], [np.concatenate(found)])["f1"]
        result |= {f"{arm}_ami": np.mean(agreements), f"{arm}_f1": f1}
    print(pd.Series(result).round(3).to_string(), end="\n\n", flush=True)
    return result


def main() -> None:
    """Print each part's tables, and then the figures as JSON."""
    parts = {part.__name__: part for part in (classifier, trees, rates, labels, motifs)}
    parser, every = projects.parser(__doc__), [*parts, "replay"]
    parser.add_argument("--test", type=Path, help="a folder like avatar_mice, to score its mice")
    parser.add_argument("--only", nargs="+", choices=every, default=every, help="parts to run")
    options, result = parser.parse_args(), {}
    splits = read_splits(options.data / "avatar_mice", options.test)
    for name in options.only:
        print(f"{name}:", flush=True)
        if name == "replay":
            from support import replay

            result |= replay.figures(options)
        else:
            result |= parts[name](splits)
    print(json.dumps({key: round(float(value), 4) for key, value in result.items()}))


if __name__ == "__main__":
    main()
