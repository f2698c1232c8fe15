"""What the animal did, by step and in bouts: as predicted, as motifs and as scored."""

import numpy as np
import pandas as pd

from ethosplat.behavior.bouts import durations, find_bouts
from ethosplat.behavior.merging import named_motifs
from ethosplat.errors import InputError
from ethosplat.export.source import Source
from ethosplat.io.labels import Bout, ScoredBout
from ethosplat.io.labels.scored import ACCEPTED
from ethosplat.project.acquisition import Clock
from ethosplat.project.labeling import file_bouts, placed, saved_bouts
from ethosplat.social import bouts as social_bouts


def step_behaviors(source: Source) -> tuple[pd.DataFrame, bool]:
    """Return each step's ``behavior``, ``confidence`` and ``motif``, and if it is supervised."""
    store = source.open("behavior")
    supervised = store.attributes["supervised"]
    behavior, (motifs, motif) = store.read("behavior"), named_motifs(store)
    columns = {
        "behavior": pd.Categorical.from_codes(behavior, store.attributes["behaviors"]),
        "confidence": np.where(behavior >= 0, store.read("confidence"), np.nan),
        "motif": pd.Categorical.from_codes(motif, motifs),
    }
    return pd.DataFrame(columns), supervised


def all_bouts(source: Source, clock: Clock) -> pd.DataFrame:
    """Return the bouts of each ``kind`` (predicted, motif, social, scored, accepted), by time.

    ``start_s`` and ``stop_s`` count from step 0, and ``start_clock_s`` and ``stop_clock_s`` are on
    the acquisition clock. ``confidence`` is the mean over a bout's steps, where there is one.
    A social bout has a ``partner``.
    """
    steps, supervised = step_behaviors(source)
    confidence = steps["confidence"].to_numpy(float)
    # Without labels the behaviors are the motifs, and the confidence is theirs.
    parts = [bout_table(steps["behavior"], confidence, clock, source.recording.fps)]
    kinds = ["predicted" if supervised else "motif"]
    if supervised:
        parts.append(bout_table(steps["motif"], confidence * np.nan, clock, source.recording.fps))
        kinds.append("motif")
    if source.has("social"):
        parts.append(_social(source, clock))
        kinds.append("social")
    try:
        for kind, bouts in _labels(source).items() if source.named else ():
            parts.append(_scored(bouts, source, clock))
            kinds.append(kind)
    except InputError as error:
        source.warn(f"The scored bouts are left out. {error}")
    return pd.concat([part.assign(kind=kind) for part, kind in zip(parts, kinds, strict=True)])


def bout_table(names: pd.Series, confidence: np.ndarray, clock: Clock, fps: float) -> pd.DataFrame:
    """Lay out the runs of a categorical series by step. A missing value or a pause ends one."""
    found = find_bouts(names.cat.codes.to_numpy(np.int64), clock.clock_s, fps)
    totals = np.append(0, np.nancumsum(confidence))
    mean = (totals[found.stop] - totals[found.first]) / (found.stop - found.first)
    return pd.DataFrame(
        {
            "behavior": np.array(names.cat.categories, object)[found.behavior],
            "start_s": clock.time_s[found.first],
            "stop_s": (clock.time_s + durations(clock.time_s, fps))[found.stop - 1],
            "start_clock_s": found.start_s,
            "stop_clock_s": found.stop_s,
            "confidence": np.where(np.isnan(confidence[found.first]), np.nan, mean),
        }
    )


def _social(source: Source, clock: Clock) -> pd.DataFrame:
    bouts = social_bouts.bout_table(source.open("social"), clock.time_s, source.recording.fps)
    return bouts[["behavior", "partner", "start_s", "stop_s"]].assign(
        start_clock_s=clock.at(bouts["start_s"].to_numpy()),
        stop_clock_s=clock.at(bouts["stop_s"].to_numpy()),
        confidence=np.nan,
    )


def _labels(source: Source) -> dict[str, list[Bout]]:
    """Read the labels as they are now. Accepted predictions are a kind of their own."""
    # The videos may have gone since the last run. This lets the track's times stand in for them.
    recording = source.recording.model_copy(update={"archived": True})
    bouts = file_bouts(recording, source.annotations)
    kinds: dict[str, list[Bout]] = {}
    for bout in sorted([*bouts, *placed(recording, saved_bouts(recording.project, source.name))]):
        accepted = isinstance(bout, ScoredBout) and bout.origin == ACCEPTED
        kinds.setdefault("accepted" if accepted else "scored", []).append(bout)
    return dict(sorted(kinds.items(), reverse=True))


def _scored(bouts: list[Bout], source: Source, clock: Clock) -> pd.DataFrame:
    """Return the scored bouts that touch the recording's steps. They may overlap, or be points."""
    start, stop = (np.array([bout[edge] for bout in bouts], float) for edge in (0, 1))
    first, end = clock.time_s[0], clock.time_s[-1] + 1 / source.recording.fps
    touches = (start < end) & ((stop > first) | (start >= first))
    start, stop = start[touches], stop[touches].clip(max=end)
    return pd.DataFrame(
        {
            "behavior": np.array([bout.behavior for bout in bouts], object)[touches],
            "start_s": start,
            "stop_s": stop,
            "start_clock_s": clock.at(start),
            "stop_clock_s": clock.at(stop),
            "confidence": np.nan,
        }
    )
