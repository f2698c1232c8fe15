"""What validation must not score."""

from pathlib import Path

import numpy as np
import pytest
from behaving import CLASSIFIER, fit, opened, predict, validate
from relative import HERE
from small_project import BEHAVIORS, acted, run_job, schedule

from ethosplat.behavior import validation
from ethosplat.behavior.echoes import repeats
from ethosplat.behavior.fitting import Fit
from ethosplat.io.labels import Bout, ScoredBout
from ethosplat.store.weights import load_info

TRUTHS = {"a": schedule(480, 0), "b": schedule(480, 1)}


def feed_back(name, rename):
    """Make a recording's `behavior.csv` its label file."""
    table = predict(name)[["step", "behavior"]].rename(columns={"step": "frame"})
    table.assign(behavior=table["behavior"].map(rename)).to_csv(f"{name}-fed.csv", index=False)
    return {"labels": f"{name}-fed.csv"}


def keep_model(name):
    CLASSIFIER.rename(HERE.classifier("default", name))


def test_renamed_motifs_teach_but_get_no_f1():
    fit(TRUTHS)
    notes = {name: feed_back(name, lambda motif: f"kind {int(motif[-1]) % 3}") for name in TRUTHS}
    keep_model("motifs")
    info = fit(TRUTHS, "ab", notes=notes)
    assert info["behaviors"] == ["kind 0", "kind 1", "kind 2"]
    assert "of a, b repeat ethosplat's own motifs" in info["notes"][-1]
    assert validate() == []


def test_fed_back_predictions_are_an_echo_and_a_scorers_edited_labels_are_not():
    fit(TRUTHS, "a")
    notes = {"b": feed_back("b", str.upper)}
    keep_model("first")
    info = fit(TRUTHS, "ab", notes=notes, marked=slice(1, None))
    assert {name: own["echo"] for name, own in info["echoes"].items()} == {
        "a": None,
        "b": "predictions",
    }
    keep_model("second")
    HERE.classifier("default", "first").unlink()
    Path("a.csv").write_text(Path("a.csv").read_text().replace("walk", "run"))
    run_job("fit_behavior", classifier="d")
    assert [own["echo"] for own in load_info(CLASSIFIER)["echoes"].values()] == [
        None,
        "predictions",
    ]


@pytest.mark.parametrize(
    ("moved", "source", "echo"),
    [
        (0, "predictions", True),
        (10, "predictions", True),
        (40, "predictions", False),
        (30, "motifs", True),
        (70, "motifs", False),
    ],
)
def test_an_echo_stays_one_when_a_few_bouts_are_corrected(moved, source, echo):
    found, edges = np.arange(4020) // 20 % 5, 20 * np.arange(1, 201)
    assert repeats(edges + (np.arange(200) % 100 < moved), found, source) == echo


def test_few_edges_or_long_steps_make_no_echo():
    assert not repeats(20 * np.arange(1, 6), np.arange(400) // 20, "motifs")
    assert not repeats(np.arange(1, 20), np.arange(400), "motifs")


def bouts(truth, origin=None):
    spans = [(2 * k, 2 * k + 2, BEHAVIORS[own]) for k, own in enumerate(truth[::30])]
    return [ScoredBout(*span, origin) if origin else Bout(*span) for span in spans]


@pytest.fixture
def score(monkeypatch):
    """Validate a stand-in that takes all of `a`'s grooming and `b`'s rearing for the other."""
    features = {name: opened(*acted(truth, 1)) for name, truth in TRUTHS.items()}
    mistakes = {"a": [1, 1, 2, 3], "b": [0, 0, 2, 3]}
    found = {features[name]: np.take(mistakes[name], truth) for name, truth in TRUTHS.items()}

    class Mistaken:
        def predict(self, own):
            return found[own], np.ones(480)

    monkeypatch.setattr(validation, "fit_labels", lambda *_: Fit(Mistaken(), np.arange(4), {}))
    return lambda labels, **more: validation.cross_validate(
        features.get, labels, {"a": "a", "b": "b"}, BEHAVIORS, **more
    )


def test_budget_errors_of_two_recordings_do_not_cancel(score):
    result = score({name: bouts(truth) for name, truth in TRUTHS.items()})
    assert result["budget_error"] == [0.25, 0.25, 0, 0] and result["f1"] == [0.5, 0.5, 1, 1]


@pytest.mark.parametrize("origin", ["accepted", "suggested"])
def test_only_freely_marked_bouts_are_scored(score, origin):
    led = {name: bouts(truth, origin) for name, truth in TRUTHS.items()}
    assert score(led) is None
    result = score(led | {"a": bouts(TRUTHS["a"], "marked")[:8] + led["a"][8:]})
    assert np.sum(result["confusion"], axis=1).tolist() == [60] * 4


def test_bouts_that_are_marked_over_an_echo_are_scored(score):
    labels = {name: bouts(truth) for name, truth in TRUTHS.items()}
    labels["a"] += bouts(TRUTHS["a"], "marked")[:4]
    assert np.sum(score(labels, echoes={"a": "motifs"})["confusion"]) == 120 + 480


@pytest.fixture
def lessons(monkeypatch):
    """Return what each fold of a validation is taught."""
    features, seen = {name: opened(*acted(truth, 1)) for name, truth in TRUTHS.items()}, []
    monkeypatch.setattr(validation, "fit_labels", lambda sample, *_: seen.append(sample))

    def validate(labels, animals="ab", **more):
        validation.cross_validate(
            features.get, labels, dict(zip("ab", animals, strict=True)), BEHAVIORS, **more
        )
        return [sample[sample.target >= 0] for sample in seen]

    return validate


@pytest.mark.parametrize(("source", "teaching"), [("motifs", {0, 1}), ("predictions", {0})])
def test_fed_back_predictions_do_not_hand_a_fold_the_labels_that_test_it(lessons, source, teaching):
    folds = lessons({name: bouts(truth) for name, truth in TRUTHS.items()}, echoes={"b": source})
    assert [set(fold.recording) for fold in folds] == [teaching] * 5


def test_a_bout_is_never_tested_on_itself(lessons):
    spans = [(0, 18, "groom"), (18, 24, "walk"), (24, 30, "rear")]
    folds = lessons({"a": [ScoredBout(*span, "marked") for span in spans]})
    assert [set(fold.target) for fold in folds] == [{1, 3}, {1, 3}, {1, 3}, {0, 1}, {0, 3}]


def test_one_bout_gets_no_f1():
    features = {"a": opened(*acted(np.repeat([2, 3, 2], 90), 1))}.get
    labels, behaviors = {"a": [Bout(6, 12, "walk")]}, ["walk", "other"]
    assert validation.cross_validate(features, labels, {"a": "a"}, behaviors) is None


def test_behaviors_that_no_fold_could_learn_get_no_macro_f1():
    features = {"a": opened(*acted(np.repeat([2, 0, 1, 3, 2], [90, 30, 30, 30, 90]), 1))}.get
    labels = {"a": [Bout(6, 8, "groom"), Bout(8, 10, "rear"), Bout(10, 12, "walk")]}
    assert validation.cross_validate(features, labels, {"a": "a"}, [*BEHAVIORS, "other"]) is None


def test_a_clip_may_fill_the_only_gap_of_a_label_file(monkeypatch):
    info, whole = fit(TRUTHS, "ab"), bouts(TRUTHS["a"])
    filled = [*whole[:4], *whole[5:], ScoredBout(*whole[4], "suggested")]
    monkeypatch.setattr(
        validation, "cohort_labels", lambda _: {"a": filled, "b": bouts(TRUTHS["b"])}
    )
    own = validate()[0]
    assert own["behaviors"] == [*info["behaviors"], "other"]
    assert np.sum(own["confusion"], axis=1)[-1] == 30
