from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, f1_score
from small_project import BEHAVIORS, FPS, acted, run_script, schedule, write_plan, write_store

from ethosplat.errors import InputError
from ethosplat.store import paths
from ethosplat.store.arrays import Store
from ethosplat.store.weights import load_info

CLASSIFIER = paths.classifier("default", "d")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(truths, labeled=(), valid=None, names=BEHAVIORS, identity=1.0, **config):
    """Act out each recording, write labels for some (none where a name is None), and fit."""
    for seed, (name, truth) in enumerate(truths.items(), 1):
        track, embedding = acted(truth, seed, (valid or {}).get(name), identity)
        write_store(name, "track", range(len(truth)), track)
        write_store(name, "embedding", range(len(truth)), {"embedding": embedding})
    for name in labeled:
        lines, start = ["start,stop,behavior"], 0
        for number, run in groupby(truths[name]):
            stop = start + len(list(run))
            lines += [f"{start / FPS:.4f},{stop / FPS:.4f},{names[number]}"] * bool(names[number])
            start = stop
        Path(f"{name}.csv").write_text("\n".join(lines))
    recordings = {name: {"stop": len(truth)} for name, truth in truths.items()}
    write_plan(recordings, {name: {"labels": f"{name}.csv"} for name in labeled}, **config)
    run_script("fit_behavior", digest="d")
    return load_info(CLASSIFIER)


def predict(name):
    run_script("behavior", recording=name, digest="d")
    return pd.read_csv(paths.recording_file(name, "behavior.csv"))


def test_labels_carry_over_to_unseen_animals():
    truths = {name: schedule(720, seed) for seed, name in enumerate("abcde")}
    info = fit(truths, labeled="ab")
    assert info["trained_on"] == {"a": [0, 720], "b": [0, 720]}
    assert info["validation"]["left_out"] == "animals"
    for name in "cde":
        table, truth = predict(name), np.array(BEHAVIORS)[truths[name]]
        right = table["behavior"] == truth
        assert f1_score(truth, table["behavior"], average="macro") > 0.9
        assert abs(table["confidence"].mean() - right.mean()) < 0.15
        assert table["confidence"][right].mean() > table["confidence"][~right].mean()


def test_a_recording_of_one_behavior_is_not_mistaken_for_an_average_one():
    only = {behavior: np.full(150, number) for number, behavior in enumerate(BEHAVIORS)}
    fit({"a": schedule(720, 0), "b": schedule(720, 1)} | only, labeled="ab", identity=0.4)
    for behavior in BEHAVIORS:
        assert (predict(behavior)["behavior"] == behavior).mean() > 0.95


def test_invalid_steps_stay_empty_and_names_stay_text():
    valid = np.ones(240, bool)
    valid[100:140] = valid[141] = False
    truths = {"a": schedule(240, 0), "lost": schedule(30, 0)}
    valid_steps = {"a": valid, "lost": np.zeros(30, bool)}
    info = fit(truths, "a", valid_steps, names=[None, "=cmd", None, "walk"])
    table, store = predict("a"), Store(paths.store("a", "behavior"))
    assert info["validation"]["left_out"] == "blocks of time"
    assert list(table) == ["step", "time_s", "behavior", "confidence"]
    assert set(table["behavior"][valid]) == {"'=cmd", "walk"}
    assert table[~valid][["behavior", "confidence"]].isna().all(axis=None)
    assert store.attributes["behaviors"] == ["=cmd", "walk"] and store.attributes["supervised"]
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
    assert "No bout in a.csv covers a valid step of a" in info["notes"][0]


def test_a_cohort_without_a_valid_step_is_refused():
    with pytest.raises(InputError, match=r"No step of a is valid.*track\.csv"):
        fit({"a": schedule(30, 0)}, valid={"a": np.zeros(30, bool)})
