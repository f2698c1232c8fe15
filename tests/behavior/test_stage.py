import shutil
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from behaving import CLASSIFIER, fit, predict, validate
from relative import HERE
from sklearn.metrics import adjusted_rand_score, f1_score
from small_project import (
    BEHAVIORS,
    FPS,
    run_job,
    schedule,
    write_acted,
    write_plan,
    write_store,
)

from ethosplat.behavior.bouts import find_bouts
from ethosplat.behavior.model import Model
from ethosplat.behavior.suggestions import candidates, suggest
from ethosplat.errors import InputError
from ethosplat.io.labels import Bout
from ethosplat.store.arrays import Store
from ethosplat.store.weights import load_info


def test_labels_carry_over_to_unseen_animals():
    truths = {name: schedule(720, seed) for seed, name in enumerate("abcde")}
    info = fit(truths, labeled="ab")
    assert info["trained_on"] == {"a": [0, 720], "b": [0, 720]}
    for name in "cde":
        table, truth = predict(name), np.array(BEHAVIORS)[truths[name]]
        right = table["behavior"] == truth
        assert f1_score(truth, table["behavior"], average="macro") > 0.9
        assert abs(table["confidence"].mean() - right.mean()) < 0.15
        assert table["confidence"][right].mean() > table["confidence"][~right].mean()
        assert len(list(groupby(table["behavior"]))) < 1.3 * len(list(groupby(truth)))


def test_a_recording_of_one_behavior_is_not_mistaken_for_an_average_one():
    only = {behavior: np.full(150, number) for number, behavior in enumerate(BEHAVIORS)}
    fit({"a": schedule(720, 0), "b": schedule(720, 1)} | only, labeled="ab", identity=0.4)
    for behavior in BEHAVIORS:
        assert (predict(behavior)["behavior"] == behavior).mean() > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("labeled", ["ab", ""])
def test_an_offset_does_not_relabel_a_dominant_behavior(labeled):
    lazy = np.tile(np.repeat([2, 0, 1, 3], [360, 30, 30, 30]), 2)
    truths = {"a": schedule(720, 0), "b": schedule(720, 1)} | dict.fromkeys("cdef", lazy)
    fit(truths, labeled, behavior={"motifs": 4}, model={"recordings": ["a", "b"]})
    (still,) = predict("a")["behavior"][truths["a"] == 2].mode()
    for name in "cdef":
        assert (predict(name)["behavior"][lazy == 2] == still).mean() > 0.97


def test_a_model_of_format_1_keeps_its_behaviors_and_its_motifs_numbers():
    truth = schedule(720, 2)
    write_acted("c", truth, 3, identity=0.4)
    write_plan({"c": {"stop": 720}})
    CLASSIFIER.parent.mkdir(parents=True)
    shutil.copyfile(Path(__file__).with_name("format-1.safetensors"), CLASSIFIER)
    assert load_info(CLASSIFIER)["format_version"] == 1
    assert (predict("c")["behavior"] == np.array(BEHAVIORS)[truth]).mean() > 0.97
    motif = Store(HERE.store("c", "behavior")).read("motif")
    assert (motif == np.array([2, 0, 1, 3])[truth]).mean() > 0.93  # As that release numbered them.
    lazy = np.tile(np.repeat([2, 0, 1, 3], [360, 30, 30, 30]), 2)
    kept = []
    for seed in range(4, 12):
        write_acted("c", lazy, seed)
        kept.append((predict("c")["behavior"][lazy == 2] == "still").mean())
    assert np.mean(kept) > 0.95  # which is as much as in animals that are seldom still


def test_behaviors_that_nobody_scored_do_not_spoil_the_scored_ones():
    truths = {"a": schedule(360, 0), "b": schedule(360, 1)}
    truths["lazy"] = np.repeat([2, 0, 2, 1, 2, 3], [200, 30, 200, 30, 200, 30])
    fit(truths, "ab", names=["groom", "rear", None, "walk"])
    scored = truths["lazy"] != 2
    assert (predict("lazy")["behavior"] == np.array(BEHAVIORS)[truths["lazy"]])[scored].mean() > 0.9


def test_a_linear_classifier_does_not_inflate_a_rare_behavior():
    rng, ticks = np.random.default_rng(0), 6000
    truth = (np.arange(ticks) % 200 < 6).astype(int)
    odds = rng.normal(2.5 * (truth - 0.5))[:, None].repeat(3, axis=0)
    features = SimpleNamespace(
        valid=np.ones(len(odds), bool), time_s=np.arange(len(odds)) / FPS, tick_s=0.2
    )
    features.at, features.blocks = odds.__getitem__, lambda: [(slice(None), odds)]
    model = Model(0, 1, None, np.array([[0, 2.5], [0, 0]]), 1, np.zeros((2, 2)), True)
    found, confidence = model.predict(features, offset=0)
    assert found.mean() == pytest.approx(0.03, abs=0.004)
    assert confidence[found == 1].mean() <= truth.repeat(3)[found == 1].mean()


def test_invalid_steps_stay_empty_and_names_stay_text():
    valid = np.ones(240, bool)
    valid[100:140] = valid[141] = False
    truths = {"a": schedule(240, 0), "lost": schedule(30, 0)}
    valid_steps = {"a": valid, "lost": np.zeros(30, bool)}
    fit(truths, "a", valid_steps, names=[None, "=cmd", None, "walk"])
    table, store = predict("a"), Store(HERE.store("a", "behavior"))
    assert list(table) == ["step", "time_s", "behavior", "confidence"]
    assert set(table["behavior"][valid]) == {"'=cmd", "walk", "other"}
    assert table[~valid][["behavior", "confidence"]].isna().all(axis=None)
    assert store.attributes["behaviors"] == ["=cmd", "walk", "other"]
    assert ((store.read("behavior") == -1) == ~valid).all()
    assert (np.isnan(store.read("confidence")) == ~valid).all()
    assert predict("lost")["behavior"].isna().all()


def test_motifs_are_behaviors_that_animals_share_and_go_by_frequency():
    truth = np.tile(np.repeat([3, 2, 1], [90, 60, 30]), 3)
    truths = {name: np.roll(truth, 50 * shift) for shift, name in enumerate("abc")}
    info = fit(truths, identity=2, behavior={"motifs": 3}, model={"recordings": ["a", "b"]})
    assert not info["supervised"] and list(info["trained_on"]) == ["a", "b"]
    found = pd.concat([predict(name)["behavior"] for name in truths])
    assert found.value_counts().index.tolist() == ["motif_1", "motif_2", "motif_3"]
    middles = [np.load(HERE.search_index(name))["poses"].mean(axis=0) for name in truths]
    assert np.std(middles, axis=0).max() < 0.3  # The animals' own offsets are about 3.
    assert adjusted_rand_score(np.concatenate(list(truths.values())), found) > 0.8


@pytest.mark.parametrize(
    ("bouts", "supervised", "note"),
    [
        ([30, 0, 0, 0], False, "at least two behaviors"),
        ([20, 2, 0, 20], True, "labeled valid steps: rear."),
        ([1, 0, 0, 0], False, "labeled valid steps: groom."),
    ],
)
def test_very_short_recordings_run_and_say_what_was_not_used(bouts, supervised, note):
    info = fit({"a": np.arange(4).repeat(bouts)}, labeled="a")
    assert info["supervised"] == supervised
    assert note in " ".join(info["notes"])
    assert predict("a")["behavior"].isin(info["behaviors"]).all()


def test_labels_that_miss_every_valid_step_are_named():
    truths = {"a": schedule(120, 0), "b": schedule(120, 1)}
    info = fit(truths, labeled="ab", valid={"a": np.zeros(120, bool)})
    assert list(info["trained_on"]) == ["b"]
    assert "No bout in a.csv covers a valid step of a. It has none" in info["notes"][0]


def test_a_cohort_without_a_valid_step_is_refused():
    with pytest.raises(InputError, match=r"No step of a is valid.*track\.csv"):
        fit({"a": schedule(30, 0)}, valid={"a": np.zeros(30, bool)})


def test_validation_sets_each_baseline_beside_the_embedding():
    truths = {name: schedule(240, seed) for seed, name in enumerate("abc")}
    fit(truths, "abc", identity=0.3, notes={name: {"keypoints": "file"} for name in "ab"})
    results = validate()
    assert [(r["features"], "".join(r["recordings"])) for r in results] == [
        *((kind, "abc") for kind in ("embedding", "motion", "hull")),
        *((kind, "ab") for kind in ("embedding", "keypoints")),
    ]
    own, motion, hull, _, points = results
    assert own["left_out"] == "animals" and np.sum(own["confusion"], axis=1).tolist() == [180] * 4
    assert min(own["macro_f1"], points["macro_f1"]) > 0.88 and own["calibration_error"] < 0.08
    for plain in (motion, hull):  # They cannot tell grooming from stillness.
        assert min(plain["f1"][1::2]) > 0.85 > 0.75 > max(plain["f1"][::2])


@pytest.mark.slow
def test_an_animals_recordings_are_left_out_together():
    # Each animal has behaviors of its own, which only a leak could teach.
    truths = {name: schedule(120, 0) % 2 + 2 * (name in "cd") for name in "abcd"}
    animals = {"a": "m1", "b": "M1", "c": "m2", "d": "m2"}
    fit(truths, "abcd", notes={name: {"animal": animal} for name, animal in animals.items()})
    assert validate()[0]["macro_f1"] == 0


@pytest.mark.slow
def test_one_animal_is_validated_in_blocks_of_time():
    fit({"a": schedule(480, 0)}, "a", names=[None, *BEHAVIORS[1:]])
    own = validate()[0]
    assert own["left_out"] == "blocks of time"
    assert np.sum(own["confusion"], axis=1).tolist() == [120] * 4
    assert own["macro_f1"] > 0.9


def test_motifs_keep_their_numbers_when_labels_and_recordings_come():
    truths = {"a": schedule(360, 0)}
    fit(truths)
    before = predict("a")["behavior"]
    assert validate() == []
    CLASSIFIER.rename(HERE.classifier("default", "earlier"))
    info = fit(truths | {"b": schedule(360, 1)}, "b")
    assert info["supervised"] and list(info["motifs_trained_on"]) == ["a"]
    assert set(predict("a")["behavior"]) == set(BEHAVIORS)
    motif = Store(HERE.store("a", "behavior")).read("motif")
    assert [f"motif_{number + 1}" for number in motif] == before.tolist()


def test_point_events_are_not_learned_and_letter_case_makes_no_new_behavior():
    truths = {"a": schedule(120, 0), "b": schedule(120, 1)}
    fit(truths, "ab")
    Path("b.csv").write_text(Path("b.csv").read_text().upper() + "\n1.0,1.0,jump")
    run_job("fit_behavior", classifier="d")
    info = load_info(CLASSIFIER)
    assert info["behaviors"] == BEHAVIORS and "no length: jump" in info["notes"][0]


def test_a_model_of_another_basis_is_refused():
    fit({"a": schedule(60, 0)})
    write_store("a", "embedding", range(60), {"embedding": np.ones((60, 12))}, basis_digest="new")
    with pytest.raises(InputError, match="another basis"):
        predict("a")


@pytest.mark.slow
def test_the_pose_code_stands_in_for_the_embedding_if_asked():
    truths = {name: schedule(240, seed) for seed, name in enumerate("ab")}

    def write_codes(name, weights):
        codes = np.random.default_rng(0).normal(5 * np.eye(8)[truths[name]])
        codes[100:104] = np.nan
        write_store(name, "morphology", range(240), {"pose_code": codes}, code_digest=weights)

    for name in truths:
        write_codes(name, "first")
    fit(truths, "a", behavior={"features": "pose_code"}, morphology={"enabled": True})
    assert (predict("b")["behavior"] == np.array(BEHAVIORS)[truths["b"]]).mean() > 0.9
    assert np.flatnonzero(predict("b")["behavior"].isna()).tolist() == [100, 101, 102, 103]
    assert np.load(HERE.search_index("b"))["poses"].shape == (240, 8)
    assert [result["features"] for result in validate()][:2] == ["pose_code", "embedding"]

    write_codes("b", "second")
    with pytest.raises(InputError, match="pose code of another morphology"):
        predict("b")


def test_bouts_end_at_invalid_steps_and_pauses():
    time_s = np.r_[np.arange(6), 100, 101] / 10
    bouts = find_bouts(np.array([2, 2, 0, -1, 0, 0, 0, 1]), time_s, 10)
    assert bouts.behavior.tolist() == [2, 0, 0, 0, 1]
    assert bouts.stop_s == pytest.approx([0.2, 0.3, 0.6, 10.1, 10.2])
    assert bouts.follows.tolist() == [False, True, False, False, True]


def test_the_doubtful_unscored_clips_are_suggested_first():
    found = np.repeat([0, 0, -1, 0, 0, 1, 0], 45)
    arrays = {"behavior": found, "confidence": np.repeat([0.1, 0.9, 0, 0.5, 0.55, 0.6, 1], 45)}
    write_store("a", "behavior", range(315), arrays, behaviors=BEHAVIORS)
    write_store("a", "track", range(315), {"time_s": np.arange(315) / FPS})
    stores = [Store(HERE.store("a", kind)) for kind in ("track", "behavior")]
    clips = suggest(candidates("a", *stores, [Bout(0, 2, "groom")]), supervised=True)
    assert [(c.start_s, c.guess) for c in clips] == [
        (9, "groom"),
        (15, "rear"),
        (12, "groom"),
        (3, "groom"),
        (18, "groom"),
    ]
