from checking import assert_fatal
from relative import HERE
from small_project import write_plan

from ethosplat.checks.codes import code_problems
from ethosplat.checks.frozen import bind_to_model
from ethosplat.project.plan import Plan
from ethosplat.stages.classifier import choose_classifier, note_classifier
from ethosplat.stages.records import Records
from ethosplat.store.files import write_json
from ethosplat.store.weights import save_weights

ON = {"enabled": True}


def test_the_check_names_what_the_codes_need(project, monkeypatch):
    assert_fatal(project, "pose_code, which needs `morph", {"behavior": {"features": "pose_code"}})
    assert_fatal(project, "min_animals", {"morphology": ON | {"min_animals": 1}})
    monkeypatch.setattr("ethosplat.checks.extras.find_spec", lambda name: name == "skimage")
    assert_fatal(project, r"needs robust_laplacian.*\[morphology\]", {"morphology": ON})


def test_a_config_that_leaves_the_settings_out_takes_those_of_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_plan({"a": {"stop": 1}}, morphology=ON | {"iterations": 7})
    config = Plan.load(HERE).config
    file = HERE.morphology("default", config.morphology_digest)
    save_weights(file, {}, {"settings": config.frozen_settings("morphology")})
    silent = type(config)(rigs=config.rigs, morphology=ON)
    assert bind_to_model(HERE, silent, {})[0].morphology.iterations == 7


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
    assert "which is gone" in code_problems(HERE, config)[0]
    save_weights(HERE.morphology("default", config.morphology_digest), {}, {})
    assert not code_problems(HERE, config)


def test_a_copied_classifier_outlasts_a_trial_of_the_pose_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def chosen(**config):
        write_plan({"a": {"stop": 1}}, **config)
        plan = Plan.load(HERE)
        plan.classifier = choose_classifier(plan, Records())
        note_classifier(plan)
        return plan.classifier

    write_plan({"a": {"stop": 1}})
    info = {
        "settings": Plan.load(HERE).config.behavior_settings(),
        "labels": {"far": "x"},
        "spans": {},
    }
    save_weights(HERE.classifier("default", "theirs"), {}, info)
    write_json(HERE.model_file("default", "behavior.json"), {"digest": "theirs"})
    assert chosen(behavior={"features": "pose_code"}, morphology=ON) != "theirs" == chosen()
