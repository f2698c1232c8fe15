import pytest
from checking import assert_fatal
from relative import HERE
from small_project import write_plan

from ethosplat.project.plan import Plan
from ethosplat.project.skins import choose_skins
from ethosplat.store.weights import save_weights

ON, DETECT = {"enabled": True}, {"detect": True}


@pytest.mark.parametrize(
    ("skinning", "keypoints", "message"),
    [
        ({}, {}, "needs 3D keypoints, and there are none. Set `keypoints.detect: true`"),
        ({}, DETECT, "good has 6 steps to learn a skin from, and 30 are needed"),
        ({"recordings": ["Day"]}, DETECT, "names Day, which the sheet lacks. Did you mean `day`"),
        ({"bones": [["neck", "noze"], ["neck", "back"]]}, DETECT, "`noze`.*Did you mean `nose`"),
        ({"bones": [["neck", "nose"]]}, DETECT, "3 to 64 keypoints, and that of good would have 2"),
        ({"bones": [["a", "b"], ["b", "a"]]}, DETECT, r"\[b, a\] closes a loop"),
        ({"bones": [["a", "b"], ["c", "d"]]}, DETECT, "no bones lead from a to c"),
    ],
)
def test_the_stage_says_what_it_needs_before_anything_runs(
    project, monkeypatch, skinning, keypoints, message
):
    for name in ("view_problems", "swap_problems"):
        monkeypatch.setattr(f"ethosplat.checks.project.{name}", lambda *arguments: [])
    assert_fatal(project, message, {"skinning": ON | skinning, "keypoints": keypoints})


def test_a_missing_extra_is_named(project, monkeypatch):
    monkeypatch.setattr("ethosplat.checks.extras.find_spec", lambda name: name != "pygltflib")
    assert_fatal(project, r"needs pygltflib.*\[skinning\]", {"skinning": ON})


def test_an_animal_has_one_skin_and_keeps_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notes = {"a": {"animal": "m1"}, "b": {"animal": "M1"}, "c": {"animal": "m1"}}
    notes["theirs"] = {"animal": "m1", "keypoints": "k.csv"}

    def teachers(lengths, **settings):
        recordings = {name: {"stop": stop} for name, stop in lengths.items()}
        write_plan(recordings, notes, skinning=ON | settings, keypoints=DETECT)
        skins = choose_skins(plan := Plan.load(HERE))
        for teacher, recipe in skins.values():
            if not (file := HERE.skin(teacher, recipe)).exists():
                save_weights(file, {}, {"animal": plan.annotations[teacher].animal})
        return {name: teacher for name, (teacher, _) in skins.items()}

    lengths = {"a": 20, "b": 200, "theirs": 900, "other": 100}
    assert teachers(lengths) == {"a": "b", "b": "b", "theirs": "theirs", "other": "other"}
    assert teachers({"c": 900} | lengths, recordings=["c"]) == {"c": "b"}
    assert teachers({"a": 20, "c": 900}) == {"a": "b", "c": "b"}
    notes["b"] = {"animal": "other"}
    assert teachers({"c": 900} | lengths, recordings=["b", "other"]) == dict.fromkeys(
        ["b", "other"], "other"
    )
    assert teachers({"c": 900} | lengths, recordings=["c"]) == {"c": "c"}
    notes["b"] = {"animal": "m1"}
    assert teachers({"c": 900} | lengths, recordings=["b", "c"], iterations=5)["b"] == "c"
