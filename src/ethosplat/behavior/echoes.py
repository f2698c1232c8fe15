"""Label files that only hand back ethosplat's own motifs or predictions, under any names.

A classifier learns such labels almost perfectly, which says nothing of the animals. Their timing
gives them away: no scorer begins and ends bouts on the very steps that a model does.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import binom

from ethosplat.behavior.classifier import Classifier
from ethosplat.behavior.features import open_features, posture_digest, posture_kind, with_partner
from ethosplat.behavior.model import Model, Models
from ethosplat.behavior.sample import label_steps
from ethosplat.behavior.watched import independent
from ethosplat.io.labels import Bout, ScoredBout
from ethosplat.project.plan import Plan
from ethosplat.store.files import digest, named_like
from ethosplat.wording import listed

# The share of a scorer's edges that each source could hit to the step. On real mice they hit 3%
# and 15%, but a classifier hits most edges of a synthetic animal's exact labels.
_MOST_BY_SKILL = {"motifs": 0.5, "predictions": 0.8}
_LEVEL = 0.005  # the chance of as many hits at that rate, below which labels are an echo
_FEWEST_EDGES = 8  # that are an echo if every one is hit

_Stored = Sequence[tuple[Models, dict[str, Any]]]


def repeats(edges: np.ndarray, found: np.ndarray, source: str) -> bool:
    """Tell whether too many of the rows at which labels change are where a source's states do.

    That holds if those were renamed, merged or left out, and if a few bouts were corrected.
    """
    seen, changes = (found[:-1] >= 0) & (found[1:] >= 0), np.diff(found) != 0
    hits = changes[edges - 1][seen[edges - 1]]
    if len(hits) < _FEWEST_EDGES:
        return False
    chance = changes[seen].mean()  # Where steps are long, many of them are a change.
    skill = max(_MOST_BY_SKILL[source], chance**0.5)
    whole = hits.all() and chance ** len(hits) < _LEVEL**2
    return bool(whole or binom.sf(hits.sum() - 1, len(hits), skill) < _LEVEL)


def find_echoes(plan: Plan, labels: Mapping[str, Sequence[Bout]]) -> dict[str, dict[str, Any]]:
    """Compare each recording's label file with every stored behavior model.

    Returns
    -------
    verdicts
        For each recording, what its ``file`` is an ``echo`` of (or None), and the steps at which
        the scorer's ``own`` labels change. A verdict in a stored model's provenance stands.
    """
    files = named_like(plan.project.classifier(plan.config.model.name, "*"))
    stored, verdicts = list(map(Models.load, files if labels else [])), {}
    for name, bouts in labels.items():
        track = plan.recordings[name].open("track")
        time_s, filed = track.read("time_s"), [b for b in bouts if not isinstance(b, ScoredBout)]
        earlier = [info["echoes"][name] for _, info in stored if name in info.get("echoes", {})]
        known = {v["file"]: v["echo"] for v in earlier}
        # A classifier repeats the labels that taught it, which makes no echo of those.
        taught, edges = [step for v in earlier for step in v["own"]], _edges(filed, time_s)
        new, key = edges[~np.isin(track.steps[edges], taught)], digest(track.steps[edges].tolist())
        echo = known[key] if key in known else next(_echoed(plan, name, edges, new, stored), None)
        own = [b for b in independent(bouts) if isinstance(b, ScoredBout) or not echo]
        steps = track.steps[_edges(own, time_s)].tolist()
        verdicts[name] = {"file": key, "echo": echo, "own": steps}
    return verdicts


def echoes_of(
    plan: Plan, labels: Mapping[str, Sequence[Bout]], classifier: Mapping[str, Any]
) -> dict[str, str]:
    """Return what each echoing label file repeats, given the provenance of the model in use."""
    verdicts = classifier["echoes"] if "echoes" in classifier else find_echoes(plan, labels)
    return {name: v["echo"] for name, v in verdicts.items() if v["echo"] and name in labels}


def echo_notes(echoes: Mapping[str, str]) -> list[str]:
    """Tell the user which label files get no F1, and why."""
    return [
        f"The labels of {listed(names)} repeat ethosplat's own {source}, to the step. They are "
        "learned from, but get no F1, since that would only compare ethosplat with itself. To "
        "test the classifier, score a stretch of the video yourself."
        for source in _MOST_BY_SKILL
        if (names := [name for name in echoes if echoes[name] == source])
    ]


def _edges(bouts: Sequence[Bout], time_s: np.ndarray) -> np.ndarray:
    target = label_steps(bouts, time_s, sorted({bout.behavior for bout in bouts}))
    return np.flatnonzero(np.diff(target)) + 1


def _echoed(
    plan: Plan, name: str, edges: np.ndarray, new: np.ndarray, stored: _Stored
) -> Iterator[str]:
    """Yield each source that a file repeats. Its ``new`` edges have taught no classifier."""
    motifs = {models.motifs.motif_set: (models.motifs, info) for models, info in stored}
    sources: list[tuple[str, Classifier | Model, dict[str, Any], np.ndarray]] = [
        *(("motifs", model, info, edges) for model, info in motifs.values()),
        *(
            ("predictions", models.classifier, info, new)
            for models, info in stored
            # Older models do not say which edges taught them.
            if models.classifier and ("echoes" in info or name not in info["trained_on"])
        ),
    ]
    for source, model, info, rows in sources:
        kind, window_s = posture_kind(info["settings"]), info["settings"]["behavior.window_s"]
        if len(rows) < _FEWEST_EDGES or kind not in ("embedding", plan.config.behavior.features):
            continue
        if info["basis_digest"] == posture_digest(plan.project, name, kind):
            features = open_features(plan.project, name, window_s, kind)
            if info.get("social"):
                features = with_partner(features, plan.recordings[name])
            if repeats(rows, model.predict(features)[0], source):
                yield source
