"""A scorer who labels only some clips: those that ethosplat suggests, or any."""

from collections.abc import Iterator, Mapping
from types import SimpleNamespace

import numpy as np
from support import avatar

from ethosplat.behavior.features import Features
from ethosplat.behavior.learning import Learned
from ethosplat.behavior.model import Model
from ethosplat.behavior.motifs import draw_runs, fit_motifs
from ethosplat.behavior.sample import OTHER
from ethosplat.behavior.suggestions import CLIP_S, Clip, candidates, suggest
from ethosplat.io.labels import ScoredBout
from ethosplat.io.labels.scored import SUGGESTED
from ethosplat.project.config import BehaviorConfig
from ethosplat.store.schema import motif_names

MINUTES = (2, 5, 10)
_RUNS = (1, 2, 3, 5, 7, 10)  # minutes of labels after which the project is run again


def motifs_of(recordings: list[Features]) -> Model:
    """Fit motifs with the default settings."""
    return fit_motifs(*draw_runs(recordings, len(recordings)), BehaviorConfig().motifs, seed=0)


def suggested(taught: Mapping[str, avatar.Labeled]) -> Iterator[Learned]:
    """Begin with the motifs' clips, go on with the classifier's, and yield it at `MINUTES`."""
    features, chosen = {name: own for name, (own, _) in taught.items()}, list[Clip]()
    model = motifs_of(list(features.values()))
    names = motif_names(len(model.transitions))
    for minutes in _RUNS:
        scored = _scored(taught, chosen)
        pool = [
            clip
            for name, own in features.items()
            for clip in _clips(name, own, *model.predict(own), names, scored.get(name, []))
        ]
        chosen += suggest(pool, not isinstance(model, Model), _count(minutes) - len(chosen))
        learned = avatar.teach(features, _scored(taught, chosen))
        if learned.fit:
            model, names = learned.fit.model, learned.behaviors
        if minutes in MINUTES:
            yield learned


def at_random(taught: Mapping[str, avatar.Labeled], seed: int) -> Iterator[Learned]:
    """Draw from the same clips, and yield the classifier at `MINUTES`."""
    features = {name: own for name, (own, _) in taught.items()}
    pool = [
        clip
        for name, own in features.items()
        for clip in _clips(name, own, own.valid - 1, own.valid * 1.0, [OTHER], [])
    ]
    order = np.random.default_rng(seed).permutation(len(pool))
    for minutes in MINUTES:
        yield avatar.teach(features, _scored(taught, [pool[k] for k in order[: _count(minutes)]]))


def _count(minutes: float) -> int:
    return round(60 * minutes / CLIP_S)


def _clips(
    name: str,
    features: Features,
    behavior: np.ndarray,
    confidence: np.ndarray,
    names: list[str],
    scored: list[ScoredBout],
) -> Iterator[Clip]:
    arrays = {"time_s": features.time_s, "behavior": behavior, "confidence": confidence}
    store = SimpleNamespace(
        read=arrays.get, steps=np.arange(len(behavior)), attributes={"behaviors": names}
    )
    return candidates(name, store, store, scored)


def _scored(taught: Mapping[str, avatar.Labeled], clips: list[Clip]) -> dict[str, list[ScoredBout]]:
    """Copy the people's labels within some clips, where unassigned time is marked as other."""
    scored: dict[str, list[ScoredBout]] = {}
    for clip in sorted(clips):
        features, labels = taught[clip.recording]
        rows = slice(clip.start_step, np.abs(features.time_s - clip.stop_s).argmin() + 1)
        names = np.where(np.isin(labels[rows], avatar.NAMED), labels[rows], OTHER)
        bouts = avatar.bouts_of(features.time_s[rows], names, [*avatar.NAMED, OTHER])
        scored.setdefault(clip.recording, []).extend(ScoredBout(*b, SUGGESTED) for b in bouts)
    return scored
