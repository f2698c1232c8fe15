from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pytest
from behaving import CLASSIFIER, opened, predict, validate
from relative import HERE
from small_project import FPS, acted, run_job, schedule, write_plan, write_store

from ethosplat.behavior import validation
from ethosplat.behavior.partner import nearest_partner
from ethosplat.io.labels import Bout
from ethosplat.project.plan import Plan
from ethosplat.project.prompts import Click
from ethosplat.stages.classifier import taught_by
from ethosplat.store.arrays import Store
from ethosplat.store.weights import load_info

STEPS = range(480)
NAMES = np.array(["sniff", "rear", "still", "walk"])
FILMED = {"cam": {"files": [], "frames": [9999], "size": (2, 2), "stamps": []}}


def write_social(name, gaps, rough=None):
    gaps = np.reshape(gaps, (len(gaps), -1)).astype(float)
    arrays = dict.fromkeys(["surface_distance_mm", "nose_to_rear_mm"], gaps)
    arrays |= dict.fromkeys(["nose_to_nose_mm", "rear_to_nose_mm"], gaps + 80)
    others = ["facing_deg", "approach_mm_s", "partner_facing_deg", "partner_approach_mm_s"]
    arrays |= dict.fromkeys([*others, "following", "on_top"], 0 * gaps)
    arrays |= {
        "contact": (gaps < 3) + 0 * gaps,
        "rough_distance_mm": gaps if rough is None else rough,
    }
    write_store(name, "social", range(len(gaps)), arrays, size_mm=33)


def act(name, seed, together="", named=True):
    """Sniffing is being still beside the partner, so the animal's own pose does not show it."""
    truth = schedule(len(STEPS), seed)
    truth[(truth == 0) & (not together)] = 2
    track, embedding = acted(np.where(truth == 0, 2, truth), seed)
    track["body_to_world"] = np.tile(np.eye(4), (len(truth), 1, 1))
    write_store(name, "track", STEPS, track, named=named)
    write_store(name, "embedding", STEPS, {"embedding": embedding}, basis_digest="basis")
    write_store(name, "splats", STEPS, {"hull": np.ones((len(truth), 3))})
    if together:
        write_social(name, np.where(truth == 0, 1, 150))
    edges = np.cumsum([0, *(len(list(run)) for _, run in groupby(truth))])
    rows = [f"{a / FPS:.4f},{b / FPS:.4f},{NAMES[truth[a]]}" for a, b in pairwise(edges)]
    Path(f"{name}.csv").write_text("\n".join(["start,stop,behavior", *rows]))
    members = [f"{together}1", f"{together}2"] * bool(together)
    fields = {"stop": len(STEPS), "videos": FILMED, "fps_from_sheet": True}
    return NAMES[truth], fields | {"together": together, "members": members}


def fit(labeled, named=True):
    groups = {"a1": "a", "a2": "a", "b1": "b", "b2": "b", "lone": "", "other": ""}
    acts = {n: act(n, seed, own, named) for seed, (n, own) in enumerate(groups.items(), 1)}
    notes = {name: {"labels": f"{name}.csv"} for name in labeled}
    write_plan({name: fields for name, (_, fields) in acts.items()}, notes)
    run_job("fit_behavior", classifier="d")
    return {name: truth for name, (truth, _) in acts.items()}, load_info(CLASSIFIER)


@pytest.mark.slow
def test_a_behavior_toward_the_partner_is_learned_and_a_lone_animal_never_shows_it(monkeypatch):
    truths, info = fit(["a1", "b1", "lone"])
    assert info["social"]
    assert np.mean(predict("b2")["behavior"] == truths["b2"]) > 0.9
    alone = predict("other")["behavior"]
    assert "sniff" not in set(alone) and np.mean(alone == truths["other"]) > 0.9

    tried = validation.cross_validate
    quick = iter([tried, tried])
    monkeypatch.setattr(validation, "cross_validate", lambda *a: next(quick, lambda *_: None)(*a))
    used, without = validate()
    sniff = used["behaviors"].index("sniff")
    assert (used["left_out"], without["features"]) == ("groups", "no_partner")
    assert used["f1"][sniff] > 0.9 > 0.7 > without["f1"][sniff]


def test_a_classifier_of_lone_animals_reads_groups_without_their_partners():
    truths, info = fit(["lone", "other"])
    expected = np.where(truths["a1"] == "sniff", "still", truths["a1"])
    assert "social" not in info and np.mean(predict("a1")["behavior"] == expected) > 0.9


def test_labels_wait_for_a_click_and_a_new_click_asks_for_a_new_classifier():
    _, info = fit(["a1"], named=False)
    assert not info["supervised"] and "labels of a1 are not used" in info["notes"][0]
    plan = Plan.load(HERE).model_copy(update={"label_digests": {"a1": "x", "lone": "y"}})
    before = taught_by(plan)["footage"]
    plan.recordings["a2"].clicks.append(Click(camera="cam", step=3, pixel=(1, 1)))
    after = taught_by(plan)["footage"]
    assert before["a1"] != after["a1"] and before["lone"] == after["lone"]


def test_no_fold_learns_the_partners_view_of_the_moments_that_test_it(monkeypatch):
    truths, taught = {name: schedule(480, seed) for seed, name in enumerate("ab")}, []
    features = {name: opened(*acted(truth, 1)) for name, truth in truths.items()}
    labels = {
        name: [Bout(k / FPS, k / FPS + 2, NAMES[truth[k]]) for k in STEPS[::30]]
        for name, truth in truths.items()
    }
    monkeypatch.setattr(validation, "fit_labels", lambda sample, *_: taught.append(sample))
    same = dict.fromkeys("ab", "pair")
    validation.cross_validate(features.get, labels, same, sorted(NAMES), together=same)
    assert set(taught[0].recording) == {0, 1} and taught[0].time_s.min() > 0.4 * 32


def test_the_nearest_partner_counts_and_no_other_stands_in_for_an_invalid_one():
    write_social("a", [[1, 200], [200, 1], [np.nan, 200]], np.array([[1, 200], [200, 1], [1, 200]]))
    first, second, third = nearest_partner(Store(HERE.store("a", "social")))
    assert first.tolist() == second.tolist() and first[1] > 0.9 and np.isnan(third).all()
