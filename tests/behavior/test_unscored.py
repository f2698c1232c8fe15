"""Labels that name only some behaviors, or only some of their bouts."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from behaving import fit, predict, validate
from small_project import BEHAVIORS, run_job, schedule

from ethosplat.behavior.sample import UNLABELED, UNSCORED
from ethosplat.behavior.watched import training_targets, watched_targets
from ethosplat.io.labels import Bout

pytestmark = pytest.mark.slow

TWO = ["groom", "rear", None, None]
TRUTHS = {"a": schedule(720, 0), "b": schedule(720, 1)}
UNSEEN = {"c": np.tile(np.repeat([2, 0, 3, 1], [90, 30, 60, 20]), 3)}


def budget(name):
    return predict(name)["behavior"].value_counts(normalize=True).to_dict()


@pytest.mark.parametrize(
    ("marked", "partly"), [(slice(None), False), (slice(0, None, 3), True), (slice(4), False)]
)
def test_what_is_no_scored_behavior_comes_out_as_other(marked, partly):
    info = fit(TRUTHS | UNSEEN, "ab", names=TWO, marked=marked)
    assert info["behaviors"] == ["groom", "rear", "other"]
    assert budget("c") == pytest.approx({"groom": 0.15, "rear": 0.1, "other": 0.75}, abs=0.04)
    assert ("only a part" in " ".join(info["notes"])) == partly


def test_one_scored_behavior_is_enough():
    fit(TRUTHS | UNSEEN, "ab", names=[None, "rear", None, None])
    assert budget("c") == pytest.approx({"rear": 0.1, "other": 0.9}, abs=0.02)


def test_a_scorers_own_other_takes_in_the_unscored_time():
    info = fit(TRUTHS | UNSEEN, "ab", names=["groom", "rear", None, "Other"])
    assert info["behaviors"] == ["Other", "groom", "rear"]
    assert budget("c")["Other"] == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize("bouts", [6, 14])
def test_time_that_nobody_watched_makes_no_behavior(bouts):
    assert fit(TRUTHS, "ab", marked=slice(bouts))["behaviors"] == BEHAVIORS


def test_validation_counts_false_alarms_in_watched_time():
    fit({name: schedule(480, k) for k, name in enumerate("abc")}, "abc", names=TWO, identity=0.3)
    own, motion, _ = validate()
    assert own["behaviors"] == ["groom", "rear", "other"] and own["macro_f1"] > 0.9
    # Motion cannot tell grooming from stillness, which nobody scored.
    assert motion["f1"][1] > 0.9 and motion["f1"][0] < 0.75
    assert motion["confusion"][2][0] > 50


def rewrite(name, keep):
    header, *rows = Path(f"{name}.csv").read_text().splitlines()
    Path(f"{name}.csv").write_text("\n".join([header, *filter(keep, rows)]))


def test_long_rests_between_bouts_that_follow_each_other_are_other():
    truth = np.tile(np.repeat([0, 1, 3, 2], [30, 30, 30, 120]), 6)
    fit(dict.fromkeys("abc", truth), "ab", names=["groom", "rear", None, "walk"])
    assert budget("c")["groom"] == pytest.approx(1 / 7, abs=0.03)
    assert np.sum(validate()[0]["confusion"][3]) == 2 * 5 * 120


def test_the_time_between_scored_clips_is_no_false_alarm():
    fit({name: schedule(1200, k) for k, name in enumerate("ab")}, "ab")
    for name in "ab":
        rewrite(name, lambda row: not 15 < float(row.split(",")[0]) < 63)
    run_job("fit_behavior", classifier="d")
    assert "other" not in budget("a") and validate()[0]["macro_f1"] > 0.9


def test_a_file_is_not_blamed_for_behaviors_that_it_never_scores():
    fit({name: schedule(480, k) for k, name in enumerate("ab")}, "ab", identity=0.3)
    rewrite("b", lambda row: row.endswith(("groom", "rear")))
    run_job("fit_behavior", classifier="d")
    own = validate()[0]
    assert own["macro_f1"] > 0.9 and own["f1"][2:4] == [None, None]


def test_watched_time_follows_from_the_bouts():
    time_s, names = np.arange(0, 300, 0.1), ["rear", "walk"]

    def at(steps, bouts, *seconds):
        return steps(bouts, time_s, names)[np.searchsorted(time_s, seconds)].tolist()

    few = [Bout(10, 12, "rear"), Bout(12.3, 14, "walk"), Bout(30, 32, "rear")]
    assert at(watched_targets, few, 5, 11, 12.1, 20, 99) == [-1, 0, -1, UNSCORED, -1]
    assert at(training_targets, few, 5, 12.1, 99) == [UNSCORED, UNLABELED, UNSCORED]
    assert at(training_targets, [*few, Bout(150, 152, "rear")], 99, 200) == [UNSCORED, UNLABELED]
    running = [Bout(2 * k, 2 * k + 2, names[k % 2]) for k in (*range(12), 13, 20)]
    assert at(training_targets, running, 25, 35, 250) == [UNSCORED, UNSCORED, UNLABELED]
    assert at(partial(watched_targets, in_clips=True), running, 25, 35) == [UNSCORED, UNLABELED]
