"""What the scoring page is told of a run's results: time budgets, motifs' bouts and clips."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ethosplat.behavior.bouts import durations, find_bouts
from ethosplat.behavior.merging import stored_names
from ethosplat.behavior.suggestions import Clip, candidates, suggest
from ethosplat.io.labels import Bout
from ethosplat.project.scored import StepClock
from ethosplat.report.figures.colors import behavior_colors, motif_color
from ethosplat.report.pages.to_score import clip_steps
from ethosplat.sampling import evenly
from ethosplat.store.weights import load_info

_SHOWN_BOUTS = 12  # of each motif
_LONGEST_SHOWN_S = 4.0  # of a bout, so that its loop stays short


def describe_predictions(clock: StepClock) -> dict[str, Any]:
    """Describe a recording's finished behavior store. Shares are of its valid time."""
    recording = clock.recording
    store, steps = recording.open("behavior"), recording.steps
    about, time_s = store.attributes, clock.times[steps.start : steps.stop]
    lasting, motif = durations(time_s, recording.fps), store.read("motif")

    def shares(found: np.ndarray, count: int) -> list[float]:
        seconds = np.bincount(found[found >= 0], lasting[found >= 0], count)
        return (seconds / (seconds.sum() or 1)).tolist()

    names = about["behaviors"] if about["supervised"] else []
    budget = shares(store.read("behavior"), len(names)) if names else []
    bouts, longest = find_bouts(motif, time_s, recording.fps), _LONGEST_SHOWN_S * recording.fps
    motifs = []
    for number, share in enumerate(shares(motif, about["motifs"])):
        first, stop = (edge[bouts.behavior == number] for edge in (bouts.first, bouts.stop))
        # The longer half shows what a motif is, and not how it flickers.
        longer = np.sort(np.argsort(first - stop)[: max(len(first) // 2, _SHOWN_BOUTS)])
        spare = (stop - first - int(longest)).clip(0) // 2
        shown = np.column_stack([first + spare, stop - spare])[evenly(longer, _SHOWN_BOUTS)]
        own = {"share": share, "color": motif_color(number), "ranAs": stored_names(store)[number]}
        motifs.append(own | {"bouts": (shown + steps.start).tolist()})
    file = recording.project.classifier(about.get("model", ""), about.get("classifier", ""))
    return {
        "classifier": about.get("classifier"),
        "notes": load_info(file).get("notes", []) if file.exists() else [],
        "budget": [
            {"name": name, "color": color, "share": share}
            for name, color, share in zip(names, behavior_colors(names), budget, strict=True)
        ],
        "motifSet": about.get("motif_set"),
        "motifs": motifs,
    }


def clips_to_score(scored: Sequence[tuple[StepClock, Sequence[Bout]]], count: int) -> list[dict]:
    """Choose among some recordings' clips. With no classifier, each has a ``motif`` for a guess."""
    clocks, pool, motifs, supervised = {}, list[Clip](), {}, False
    for clock, bouts in scored:
        name = clock.recording.name
        track, behavior = map(clock.recording.open, ("track", "behavior"))
        pool += candidates(name, track, behavior, bouts)
        clocks[name], motifs[name] = clock, behavior.read("motif")
        supervised |= behavior.attributes["supervised"]
    clips = []
    for clip in suggest(pool, supervised, count):
        clock = clocks[clip.recording]
        first, stop = clip_steps(clip, clock)
        own = motifs[clip.recording][first - clock.recording.start : stop - clock.recording.start]
        guess = (
            {"guess": clip.guess}
            if supervised
            else {"motif": int(np.bincount(own[own >= 0]).argmax())}
        )
        place = {"recording": clip.recording, "first": first, "stop": stop}
        clips.append(place | guess | {"confidence": clip.confidence})
    return clips
