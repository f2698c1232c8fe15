"""Every measure of every recording, over all of it and in time bins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ethosplat.measurements import eligibility
from ethosplat.measurements.bodies import morphology_measures
from ethosplat.measurements.gait import gait_measures
from ethosplat.measurements.place import place_measures
from ethosplat.measurements.posture import posture_measures
from ethosplat.measurements.social import social_measures
from ethosplat.measurements.source import Key, Source, Spans, Values
from ethosplat.measurements.tally import Tally, measures, tally_spans
from ethosplat.measurements.tremor import tremor_measures
from ethosplat.project.bins import bin_length, bin_rows, seconds_covered
from ethosplat.project.naming import as_known
from ethosplat.project.plan import Plan
from ethosplat.store.schema import motif_names

OWN = "your measures"


def own_measures(plan: Plan, spans: Spans) -> Values:
    """Return those of ``config/measures.csv``, which are of whole recordings."""
    known = as_known(plan).own_measures
    return {
        name: [
            {(OWN, measure): v for measure, v in known.get(name, {}).items()},
            *({} for _ in rows[1:]),
        ]
        for name, rows in spans.items()
    }


SOURCES: list[Source] = [
    social_measures,
    place_measures,
    posture_measures,
    gait_measures,
    tremor_measures,
    morphology_measures,
    own_measures,
]


@dataclass(frozen=True)
class Measurements:
    """A cohort's measures. Both tables have a column for each, by family and name.

    Attributes
    ----------
    left_out
        Why each recording that takes part in no comparison does not.
    tallies
        The sums of every recording, left out or not.
    behaviors, motifs
        Their names. There are no motifs if they are the behaviors.
    whole
        A row for each recording that is sound, even if it names no animal.
    bins
        A row for each time bin of those, by recording and bin, from 1. It is NaN if over half of
        the bin is invalid.
    bin_s, valid_s
        The length of a bin, and the valid time in each row of ``bins``.
    """

    left_out: dict[str, str]
    tallies: dict[str, Tally]
    behaviors: Sequence[str]
    motifs: Sequence[str]
    whole: pd.DataFrame
    bins: pd.DataFrame
    bin_s: float
    valid_s: pd.Series

    @property
    def recordings(self) -> pd.DataFrame:
        """The rows of ``whole`` that are compared."""
        return self.whole.drop(index=list(self.left_out), errors="ignore")

    def pooled(self, names: Sequence[str]) -> dict[Key, float]:
        """Return an animal's values: of its recordings' summed `Tally`, or else their mean."""
        summed = Tally.pooled([self.tallies[name] for name in names])
        means = self.whole.loc[list(names)].mean().to_dict()
        return means | measures(summed, self.behaviors, self.motifs)


def measure_cohort(plan: Plan, bin_s: float | None = None) -> Measurements:
    """Measure the finished recordings, in bins of ``bin_s`` or else of the config's length."""
    times = {name: own.open("track").read("time_s") for name, own in plan.recordings.items()}
    lengths = [seconds_covered(times[name], own.fps) for name, own in plan.recordings.items()]
    bin_s = bin_length(plan.config.measures.bin_s if bin_s is None else bin_s, lengths)
    spans, sums = dict[str, list[slice]](), dict[str, list[Tally]]()
    for name, recording in plan.recordings.items():
        spans[name] = [slice(0, len(times[name])), *bin_rows(times[name], recording.fps, bin_s)]
        track, body, behavior = map(recording.open, ("track", "body", "behavior"))
        sums[name] = tally_spans(track, body, behavior, recording.fps, spans[name])
    # All of a cohort's recordings have the same behaviors and motifs.
    facts = behavior.attributes
    motifs = facts.get("motif_names") or motif_names(facts["motifs"])
    named = facts["behaviors"], motifs if facts["supervised"] else ()
    tallies = {name: own[0] for name, own in sums.items()}

    # Sources are asked only about the bins that are mostly valid.
    unsound = eligibility.unsound(tallies)
    kept = {
        name: [0, *(k for k, part in enumerate(own[1:], 1) if eligibility.fills(part, bin_s))]
        for name, own in sums.items()
        if name not in unsound
    }
    rows = {(n, k): measures(sums[n][k], *named) for n, numbers in kept.items() for k in numbers}
    for source in SOURCES if kept else ():
        values = source(plan, {name: [spans[name][k] for k in kept[name]] for name in kept})
        for name, found in values.items():
            for number, own in zip(kept[name], found, strict=True):
                rows[name, number] |= own

    keys = list(dict.fromkeys(key for row in rows.values() for key in row))
    families = list(dict.fromkeys(family for family, _ in keys))
    keys.sort(key=lambda key: families.index(key[0]))

    def table(places: list[tuple[str, int]], index: pd.Index) -> pd.DataFrame:
        values = [[rows.get(place, {}).get(key, np.nan) for key in keys] for place in places]
        columns = pd.MultiIndex.from_tuples(keys, names=["family", "measure"])
        return pd.DataFrame(np.reshape(values, (len(places), len(keys))), index, columns, float)

    binned = [(name, k) for name in kept for k in range(1, len(spans[name]))]
    index = pd.MultiIndex.from_tuples(binned, names=["recording", "bin"])
    return Measurements(
        eligibility.left_out(plan, tallies),
        tallies,
        *named,
        table([(name, 0) for name in kept], pd.Index(list(kept), name="recording")),
        table(binned, index),
        bin_s,
        pd.Series([sums[name][k].seconds.sum() for name, k in binned], index, float),
    )
