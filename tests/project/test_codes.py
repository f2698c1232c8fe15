from pathlib import Path

from checking import assert_fatal
from ethosplat.stages.admission import _choose_classifier
from relative import HERE
from small_project import write_plan, write_store

from ethosplat.checks.codes import choose_morphology, code_problems
from ethosplat.checks.frozen import bind_to_model
from ethosplat.project.plan import Plan
from ethosplat.store.files import digest, write_json
from ethosplat.store.weights import save_weights

ON = {"enabled": True}


def test_the_check_names_what_the_codes_need(project, monkeypatch):
    assert_fatal(project, "pose_code, which needs `morph", {"behavior": {"features": "pose_code"}})
    assert_fatal(project, "min_animals", {"morphology": ON | {"min_animals": 1}})
    monkeypatch.setattr("ethosplat.checks.extras.find_spec", lambda name: name == "skimage")
    assert_fatal(project, r"needs robust_laplacian.*\[morphology\]", {"morphology": ON})


def test_other_settings_name_another_model_and_take_the_old_codes_away(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def planned(**settings):
        write_plan({"a": {"stop": 1}}, excluded={"bad": ["why"]}, morphology=ON | settings)
        return Plan.load(HERE)

    first = planned(iterations=7)
    file = HERE.morphology("default", choose_morphology(first))
    save_weights(file, {}, {"settings": first.config.frozen_settings("morphology")})
    for name in ("a", "bad"):
        write_store(name, "morphology", [0], {}, code_digest=digest(file.read_bytes()))
    assert choose_morphology(first) in file.name and HERE.store("a", "morphology").exists()

    # A config that leaves the settings out takes those of a model that is there.
    silent = type(first.config)(rigs=first.config.rigs, morphology=ON)
    assert bind_to_model(Path(), silent, {})[0].morphology.iterations == 7

    assert choose_morphology(planned(iterations=8)) not in file.name and file.exists()
    assert not list(HERE.results.glob("*/morphology.zarr"))
    assert len(list(HERE.outdated.glob("bad-*/morphology.zarr/zarr.json"))) == 1


def test_behavior_is_bound_to_the_morphology_only_through_the_pose_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def settings(**config):
        write_plan({"a": {"stop": 1}}, **config)
        return Plan.load(HERE).config.behavior_settings()

    assert settings() == settings(morphology=ON) and "behavior.features" not in settings()
    coded = {"behavior": {"features": "pose_code"}}
    assert settings(**coded, morphology=ON) != settings(**coded, morphology=ON | {"iterations": 9})

    save_weights(
        HERE.classifier("default", "a"), {}, {"settings": settings(**coded, morphology=ON)}
    )
    config = Plan.load(HERE).config
    assert "which is gone" in code_problems(Path(), config)[0]
    save_weights(HERE.morphology("default", config.morphology_digest), {}, {})
    assert not code_problems(Path(), config)


def test_a_copied_classifier_outlasts_a_trial_of_the_pose_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def chosen(**config):
        write_plan({"a": {"stop": 1}}, **config)
        return _choose_classifier(Plan.load(HERE))

    write_plan({"a": {"stop": 1}})
    info = {
        "settings": Plan.load(HERE).config.behavior_settings(),
        "labels": {"far": "x"},
        "spans": {},
    }
    save_weights(HERE.classifier("default", "theirs"), {}, info)
    write_json(HERE.model_file("default", "behavior.json"), {"digest": "theirs"})
    assert chosen(behavior={"features": "pose_code"}, morphology=ON) != "theirs" == chosen()
