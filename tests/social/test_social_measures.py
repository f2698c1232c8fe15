import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from relative import HERE
from small_project import FPS, write_plan, write_store

from ethosplat.measurements import social
from ethosplat.measurements.table import Measurements
from ethosplat.measurements.tally import Tally
from ethosplat.measurements.tidy import tidy_table
from ethosplat.project.plan import Plan
from ethosplat.report.pages.measures import describe_measures
from ethosplat.report.pages.statistics import write_comparisons
from ethosplat.social.touch import SECTORS, STATIONS

STEPS = 60 * FPS


def during(*spans):
    time_s = np.arange(STEPS) / FPS
    return np.any([(time_s >= a) & (time_s < b) for a, b in (*spans, (0, 0))], axis=0)


def group(touching, names="ab", doubted=(), lost=(), approaches=(), named=True):
    """``touching`` has the spans of each pair. The first of a pair is on top, and approaches."""
    unknown, steps = during(*doubted, *lost), range(STEPS)
    for name in names:
        pairs = ["".join(sorted(name + other)) for other in names if other != name]
        contact = np.column_stack([during(*touching.get(pair, ())) for pair in pairs])
        first = np.array([pair[0] == name for pair in pairs])
        arrays = {"contact": contact, "surface_distance_mm": 100.0 * ~contact}
        arrays |= dict.fromkeys(["nose_to_nose", "nose_to_rear", "following"], 0 * contact)
        arrays |= {"on_top": contact * (2 * first - 1), "facing_deg": np.where(contact, 10, 90)}
        arrays |= {"approaching": during(*approaches)[:, None] * first}
        arrays = {key: np.where(unknown[:, None], np.nan, own) for key, own in arrays.items()}
        arrays["rough_distance_mm"] = np.where(during(*lost)[:, None], np.nan, 100.0 * ~contact)
        arrays["touched"] = np.zeros((*contact.shape, STATIONS, SECTORS), bool)
        arrays["touched"][:, :, -1, 0] = arrays["contact"] == 1
        write_store(name, "social", steps, arrays, size_mm=33)
        write_store(name, "track", steps, {"time_s": np.arange(STEPS) / FPS}, named=named)
    return {name: {"stop": STEPS, "together": names, "members": list(names)} for name in names}


def measure(recordings, *bins):
    write_plan(recordings)
    return social.social_measures(
        Plan.load(HERE), dict.fromkeys(recordings, (slice(0, STEPS), *bins))
    )


def test_a_pair_shares_its_numbers_and_each_animal_has_its_own():
    pair = group({"ab": [(6, 12), (40, 49)]}, approaches=[(4, 6), (20, 21), (38, 40)])
    found = measure(pair | {"alone": {"stop": STEPS}}, slice(0, STEPS // 2))
    (a, early), (b, _) = found["a"], found["b"]
    shared = {
        social.CONTACT: 25,
        social.CONTACT_RATE: 2,
        social.CONTACT_LENGTH: 7.5,
        social.LATENCY: 6,
        social.DISTANCE: 75,
        social.NOSE_TO_NOSE: 0,
    }
    for own in (a, b):
        assert {k: v for k, v in own.items() if k[0] == social.WHOLE_GROUP} == pytest.approx(shared)
    own = (social.ON_TOP, social.APPROACHES, social.FACING, social.AT_HEAD, social.AT_REAR)
    assert [[m[key] for key in own] for m in (a, b)] == [[25, 3, 25, 100, 0], [0, 0, 25, 100, 0]]
    assert (early[social.CONTACT], early[social.APPROACHES]) == (20, 4)
    assert "alone" not in found and set(a) == set(social.KEYS) - {social.ANY_CONTACT}


def test_contact_that_is_in_doubt_still_counts_and_lost_time_does_not():
    touching = {"ab": [(6, 12), (30, 54)]}
    found = measure(group(touching, doubted=[(5, 10), (33, 52)]))["a"][0]
    keys = social.CONTACT, social.CONTACT_RATE, social.CONTACT_LENGTH, social.LATENCY
    assert [found[key] for key in keys] == [50, 2, 15, 6]
    assert measure(group(touching, lost=[(0, 20)]))["a"][0][social.CONTACT] == 60


def test_three_animals_have_the_mean_of_their_pairs_and_their_own_contact():
    found = measure(group({"ab": [(0, 12)], "ac": [(6, 30)]}, "abc"))
    assert [found[name][0][social.ANY_CONTACT] for name in "abc"] == [50, 20, 40]
    assert {found[name][0][social.CONTACT] for name in "abc"} == {20}


def test_a_pair_that_never_meets_has_the_whole_time_as_its_latency():
    found = measure(group({}) | group({"cd": [(9, 12)]}, "cd"))
    assert [found[name][0][social.LATENCY] for name in "ac"] == pytest.approx([60, 9])
    assert np.isnan(found["a"][0][social.CONTACT_LENGTH]) and found["a"][0][social.CONTACT] == 0


def test_the_table_gives_no_genotype_to_an_animal_that_no_click_names():
    recordings = group({}) | group({}, "cd", named=False)
    notes = {
        name: {"together": own["together"], "metadata": {"sex": "f", "genotype": genotype}}
        for (name, own), genotype in zip(recordings.items(), ["wt", "ko"] * 2, strict=True)
    }
    write_plan(recordings, notes)
    columns = pd.MultiIndex.from_tuples([social.CONTACT], names=["family", "measure"])
    whole = pd.DataFrame(0.0, pd.Index(list(recordings), name="recording"), columns)
    tallies = dict.fromkeys(recordings, SimpleNamespace(seconds=np.ones(1)))
    table = tidy_table(Plan.load(HERE), SimpleNamespace(whole=whole, tallies=tallies), False, False)
    assert table[["animal", "together", "sex", "genotype"]].fillna("").values.tolist() == [
        ["a", "ab", "f", "wt"],
        ["b", "ab", "f", "ko"],
        ["", "cd", "f", ""],
        ["", "cd", "f", ""],
    ]
    assert table["named"].tolist() == [True, True, False, False]


@pytest.fixture
def mixed():
    """Two pairs of wild types, two mixed pairs and a lone knockout, in two time bins."""
    recordings = {n: own for pair in ("ab", "cd", "ef", "gh") for n, own in group({}, pair).items()}
    recordings["lone"] = {"stop": STEPS}
    notes = {
        name: {"metadata": {"genotype": "wt" if name in "abcdeg" else "ko"}} for name in recordings
    }
    write_plan(recordings, notes, comparisons={"primary": ["contact bouts per minute"]})
    keys = [social.CONTACT_RATE, social.ON_TOP]
    values = np.c_[np.repeat([1, 2, 7, 9, np.nan], 2)[:9], [*range(8), np.nan]]
    columns = pd.MultiIndex.from_tuples([*keys, ("motion", "speed")], names=["family", "measure"])
    whole = pd.DataFrame(
        np.c_[values, range(9)], pd.Index([*recordings], name="recording"), columns
    )
    bins = pd.concat({1: whole, 2: whole}, names=["bin"]).swaplevel()
    one, three = np.ones(1), np.ones(3)
    tallies = dict.fromkeys(
        recordings, Tally(9, 0, 0, one, one, one, np.ones((1, 1)), three, three)
    )
    measured = Measurements({}, tallies, ["rest"], (), whole, bins, 30, bins[keys[0]])
    return Plan.load(HERE), measured


def test_a_curve_counts_a_pair_once_under_its_kind_and_no_lone_animal_as_social(mixed):
    legends = {
        (course["column"], own["family"]): re.findall(
            r">([^<>]* \(n = \d+\))<", Path(own["file"]).read_text("utf-8")
        )
        for course in describe_measures(*mixed, Path())["courses"]
        for own in course["figures"]
    }
    assert legends == {
        ("genotype", "motion"): ["wt (n = 4)", "ko (n = 3)"],
        ("genotype", social.SOCIAL): ["wt (n = 4)", "ko (n = 2)"],
        ("genotype of the whole group", social.WHOLE_GROUP): ["wt + wt (n = 2)", "wt + ko (n = 2)"],
    }


def test_the_report_compares_kinds_of_pairs_and_takes_no_family_for_a_unit(mixed, monkeypatch):
    monkeypatch.setattr("ethosplat.report.pages.statistics.open_shapes", lambda plan: {})
    monkeypatch.setattr("ethosplat.report.pages.statistics.write_differences", lambda *_: [])
    own, kinds = write_comparisons(*mixed, Path())["comparisons"]
    (row,) = kinds["primary"]
    assert (row["second"], row["difference"], row["unit"]) == ("wt + ko", 6.5, "")
    assert not own["primary"]
