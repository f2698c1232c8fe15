import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st
from relative import HERE
from small_project import BEHAVIORS, FPS, acted, write_plan, write_store
from typer.testing import CliRunner

import ethosplat
from ethosplat.cli.export import export
from ethosplat.errors import InputError
from ethosplat.measurements import table as tables
from ethosplat.measurements.tally import BUDGET, MOTION, RATE, Tally, tally_spans
from ethosplat.project.bins import bin_length, bin_rows
from ethosplat.project.plan import Plan
from ethosplat.report.pages.measures import describe_measures
from ethosplat.store.files import read_json, write_json
from ethosplat.store.schema import NOT_FOUND

SPEED = MOTION, "speed (mm/s)"
START = 7  # the first step
STEPS = 32 * FPS


def write_recording(name, found, speed):
    steps, valid = range(START, START + len(found)), found >= 0
    track, embedding = acted(found.clip(0), 0, valid)
    track |= {"time_s": np.array(steps) / FPS, "reason": NOT_FOUND * ~valid}
    write_store(name, "track", steps, track | {"speed_mm_s": speed * np.ones(len(found))})
    write_store(name, "body", steps, {"height_mm": track["hull_height_mm"]})
    write_store(name, "embedding", steps, {"embedding": embedding})
    write_store(name, "splats", steps, {"hull": np.zeros((len(found), 3))})
    for unread in ("masks", "kinematics", "gait"):
        write_store(name, unread, steps, {"valid": valid})
    facts = {"behaviors": BEHAVIORS, "motifs": 4, "supervised": False}
    write_store(name, "behavior", steps, {"behavior": found, "motif": found}, **facts)


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    """Each recording grooms for 10 s, rears for 10 s, walks for 12 s, and slows down."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tables, "SOURCES", [tables.own_measures])
    found, speed = (
        np.repeat(own, [10 * FPS, 10 * FPS, 12 * FPS]) for own in ([0, 1, 3], [9, 5, 1])
    )
    write_recording("a1", found, speed)
    write_recording("a2", found, 3 * speed)
    write_recording("b", np.where(np.arange(STEPS) // (7 * FPS) == 0, -1, found), 10 * speed)
    write_recording("lost", np.where(found == 3, 3, -1), speed)
    write_recording("nameless", found, speed)
    wild = {"genotype": "wt", "cage": "007", "value": "-5", "weight": "20,5"}
    notes = {
        "a1": {"animal": "a", "metadata": wild},
        "a2": {"animal": "a", "metadata": wild | {"genotype": "WT"}},
        "b": {"metadata": {"genotype": "=<b>$ko$", "cage": "12", "value": "1"}},
        "nameless": {"anonymous": True},
    }
    names = "a1", "a2", "b", "lost", "nameless"
    write_plan(
        {name: {"start": START, "stop": START + STEPS} for name in names},
        notes,
        measures={"bin_s": 10},
    )
    write_json(HERE.plan, read_json(HERE.plan) | {"own_measures": {"a1": {"Rotarod (s)": 30}}})


def exported(*words):
    app = typer.Typer()
    app.command()(export)
    return CliRunner().invoke(app, ["measures", *words], catch_exceptions=False).output


def test_bins_count_from_the_first_step_and_leave_out_what_is_partial_or_invalid():
    measured = tables.measure_cohort(Plan.load(HERE))
    assert measured.bins.loc["a1", SPEED].to_dict() == pytest.approx({1: 9, 2: 5, 3: 1})
    assert list(measured.bins.loc["a1", (BUDGET, "rear")]) == pytest.approx([0, 100, 0])
    assert list(measured.bins.loc["a1", (RATE, "rear")]) == pytest.approx([0, 6, 0])
    assert list(measured.bins.loc["b", SPEED]) == pytest.approx([np.nan, 50, 10], nan_ok=True)
    assert list(measured.valid_s["b"]) == pytest.approx([3, 10, 10])
    assert measured.whole.loc["a1", SPEED] == pytest.approx((90 + 50 + 12) / 32)


def test_a_nameless_recording_is_measured_but_not_compared_and_a_lost_one_is_neither():
    measured = tables.measure_cohort(Plan.load(HERE))
    assert list(measured.whole.index) == ["a1", "a2", "b", "nameless"]
    assert list(measured.recordings.index) == ["a1", "a2", "b"]
    dot = measured.pooled(["a1", "a2"])
    assert dot[SPEED] == pytest.approx(2 * 152 / 32) and dot[tables.OWN, "Rotarod (s)"] == 30


def test_the_sums_of_any_parts_add_up_to_the_whole():
    rng = np.random.default_rng(0)
    write_recording("noisy", rng.integers(-1, 4, 60).repeat(rng.integers(1, 12, 60)), 1)
    stores = [
        Plan.load(HERE).recordings["a1"].model_copy(update={"name": "noisy"}).open(kind)
        for kind in ("track", "body", "behavior")
    ]
    cuts = [0, *np.sort(rng.integers(0, len(stores[0].steps), 30)), None]
    whole, *parts = tally_spans(*stores, FPS, [slice(None), *map(slice, cuts, cuts[1:])])
    assert whole.transitions.sum() > 20
    for own, summed in zip(whole, Tally.pooled(parts), strict=True):
        np.testing.assert_allclose(own, summed)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([15, 30, 50, 120]), st.integers(0, 10**6), st.integers(1, 9))
def test_bins_of_a_steady_clock_have_equal_steps(fps, start, bin_s):
    rows = bin_rows(np.arange(start, start + 4 * fps * bin_s + 1) / fps, fps, bin_s)
    assert [own.stop - own.start for own in rows] == [fps * bin_s] * 4


def test_the_usual_bin_is_a_round_length_and_too_many_are_refused():
    assert [bin_length(None, [5, s, s, 2 * s]) for s in (40, 599.9, 1800.1, 3600)] == [
        5,
        60,
        300,
        300,
    ]
    assert bin_length(None, [20, 20, 180]) == 5 and bin_length(None, [20, 20, 1800]) == 10
    for length in (1, 0, -5, np.nan):
        with pytest.raises(InputError, match="Make them 9 s or longer"):
            bin_length(length, [1800])


def test_the_table_is_tidy_with_one_spelling_for_a_group_and_numbers_as_numbers():
    table = ethosplat.measures(".")
    assert list(table.columns) == [
        *("recording", "animal", "rig", "genotype", "cage", "sheet_value", "weight", "valid_s"),
        *("family", "measure", "value"),
    ]
    assert not table.duplicated(["recording", "family", "measure"]).any()
    speed = table.query("measure == 'speed (mm/s)'").set_index("recording")
    assert list(speed.loc["a2", "genotype":"valid_s"]) == ["wt", "007", -5, 20.5, 32]
    assert speed.loc["a2", "value"] == pytest.approx(3 * 152 / 32)
    assert pd.isna(speed.loc["nameless", "animal"])
    wide = ethosplat.measures(".", bins=16, wide=True).set_index(["recording", "bin"])
    assert list(wide.loc[("a1", 2), ["start_s", "stop_s", "motion: speed (mm/s)"]]) == [
        16,
        32,
        pytest.approx(2),
    ]


def test_the_export_keeps_text_as_text_and_says_what_it_leaves_out():
    assert "lost is left out, since over half" in exported()
    table = pd.read_csv("exports/measures/measures.csv")
    assert set(table["genotype"].dropna()) == {"wt", "'=<b>$ko$"}
    np.testing.assert_allclose(table["value"], ethosplat.measures(".")["value"])
    exported("b", "--bins", "--wide")
    binned = pd.read_csv("exports/measures/measures-binned-wide.csv")
    assert list(binned["motion: speed (mm/s)"]) == pytest.approx([np.nan, 50, 10], nan_ok=True)
    with pytest.raises(InputError, match="whole bin of 60 s"):
        exported("--bin-s", "60")


@pytest.mark.parametrize("store", ["behavior", "gait"])
def test_an_unfinished_recording_is_left_out_and_named(store):
    shutil.rmtree(HERE.store("b", store))
    assert "measured without b," in exported("--wide")
    table = pd.read_csv("exports/measures/measures-wide.csv")
    assert list(table["recording"]) == ["a1", "a2", "nameless"]
    with pytest.warns(UserWarning, match="measured without b,"):
        assert list(ethosplat.measures(".", wide=True)["recording"]) == ["a1", "a2", "nameless"]


@pytest.mark.parametrize("cages", [("1.1", "1.10"), ("900123456789012345", "800123456789012345")])
def test_names_that_look_like_numbers_keep_their_digits(cages):
    plan = Plan.load(HERE)
    for name, cage in zip(("a1", "a2", "b"), (cages[0], *cages), strict=True):
        plan.annotations[name].metadata["cage"] = cage
    write_json(HERE.plan, plan.model_dump(mode="json"))
    assert tuple(ethosplat.measures(".", wide=True)["cage"][1:3]) == cages


def test_each_animal_weighs_the_same_in_a_curve_and_names_stay_text():
    plan = Plan.load(HERE)
    by_genotype, *_ = describe_measures(plan, tables.measure_cohort(plan), Path())["courses"]
    (file,) = (own["file"] for own in by_genotype["figures"] if own["family"] == MOTION)
    picture = ElementTree.parse(file).getroot()
    wild, knockout, speed, *_ = picture
    assert ["".join(own.itertext()) for own in (wild, knockout)] == [
        "wt (n = 1)",
        "=<b>$ko$ (n = 1)",
    ]
    ticks = {
        float(own.text): float(own.get("y")) - 3 for own in speed if own.get("text-anchor") == "end"
    }
    curves = [own[1].get("d")[1:].split("L") for own in speed if own.tag.endswith("}g")]
    scale = np.polyfit(list(ticks.values()), list(ticks), 1)
    shown = [np.polyval(scale, [float(point.split()[1]) for point in own]) for own in curves]
    assert shown[0] == pytest.approx([18, 10, 2], abs=0.1)
    assert shown[1] == pytest.approx([50, 10], abs=0.1)
