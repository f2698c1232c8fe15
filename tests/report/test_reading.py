"""What the report tells a reader: bad scores, the camera at fault, names and colors."""

from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from ethosplat.compare.comparison import Comparison, contrast_groups
from ethosplat.report.figures.colors import behavior_colors, motif_color
from ethosplat.report.figures.comparisons import plot_comparison
from ethosplat.report.figures.worst_moments import worst_moments
from ethosplat.report.pages.quality import rank, worst_scores
from ethosplat.store.schema import REASONS, TOO_FEW_VIEWS, VALID, VIEWS_DISAGREE, motif_names


def scores(valid=1.0, fit=0.9, held_out=0.8):
    cameras = {"a": (False, 0.95), "b": (False, fit), "c": (True, held_out)}
    metrics = {"valid_share": valid, "invalid": {}, "voting_share": {"a": 1, "b": 0.99}}
    metrics["cameras"] = {n: {"held_out": apart, "iou": iou} for n, (apart, iou) in cameras.items()}
    return worst_scores(metrics)


def test_the_worst_recording_is_that_with_the_worst_score_of_any_kind():
    cohort = {"good": scores(), "gaps": scores(valid=0.96), "wrong": scores(held_out=0.4)}
    cohort["misfit"] = scores(fit=0.65)
    assert sorted(cohort, key=lambda n: rank(cohort[n])) == ["wrong", "misfit", "gaps", "good"]
    flawed = {n: [s.subject for s in own.values() if s.flaw] for n, own in cohort.items()}
    assert flawed == {"good": [], "gaps": [], "wrong": ["c"], "misfit": ["b"]}


@pytest.mark.parametrize(
    ("reason", "used", "agreement", "words"),
    [
        (VALID, [1, 1, 1, 1], [0.95, 0.6, 0.94, 0.96], "mask of b holds more"),
        (VIEWS_DISAGREE, [1, 1, 1, 0], [0.4, 0.45, 0.9, 0], "mask of c seems to miss"),
        (VALID, [1, 1, 1, 0], [0.9, 0.9, 0.9, 0.5], "outvoted d"),
        (TOO_FEW_VIEWS, [0, 1, 0, 1], [0, 0.9, 0, 0.9], "no usable mask from a, c"),
        (VALID, [1, 1, 1, 1], [0.9, 0.91, 0.92, 0.9], "No one camera"),
    ],
)
def test_a_worst_moment_names_its_camera(reason, used, agreement, words):
    arrays = {"view_used": np.array([used], bool), "agreement": np.array([agreement])}
    arrays |= {"time_s": np.zeros(1), "reason": np.array([reason])}
    store = SimpleNamespace(read=arrays.get, steps=np.arange(1), attributes={"reasons": REASONS})
    (moment,) = worst_moments(store, store, list("abcd"))
    assert words in moment.finding


def test_a_figure_keeps_long_names_whole_and_says_that_p_is_corrected(tmp_path):
    names = [f"Shank3 knockout with {drug} for two weeks" for drug in ("saline", "ketamine")]
    values = pd.DataFrame(
        np.arange(8.0),
        pd.MultiIndex.from_arrays([np.repeat(names, 4), range(8)], names=["group", "animal"]),
        pd.MultiIndex.from_tuples([("motion", "speed")], names=["family", "measure"]),
    )
    tests = contrast_groups(values, names, 0)[0].assign(p_all_columns=0.057, finding=False)
    plot_comparison(Comparison("g", None, values, tests, []), list(values), tmp_path / "a.svg")
    text = " ".join("".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext()).split())
    assert all(words in text for words in (*names, "corrected p = 0.057"))


def test_motifs_have_colors_of_their_own():
    behaviors = behavior_colors([*"abcdefghijklmnopqr", "other"])
    motifs = behavior_colors(motif_names(20))
    assert len({*behaviors, *motifs}) == 39 and motifs[3] == motif_color(3)
