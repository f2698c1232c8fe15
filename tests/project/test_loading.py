import re
import time
from pathlib import Path

import pytest
from relative import HERE

from ethosplat.errors import InputError
from ethosplat.project.config import Config
from ethosplat.project.loading import load_config
from ethosplat.project.paths import Project
from ethosplat.project.reference import config_page, config_template

RIG = "rigs:\n  box:\n    calibration: c.toml\n    units: mm\n"


@pytest.fixture
def load(tmp_path):
    def load(text, overrides=None):
        (tmp_path / HERE.config).parent.mkdir(exist_ok=True)
        (tmp_path / HERE.config).write_text(text, encoding="utf-8")
        return load_config(Project(tmp_path), overrides)

    return load


def test_overrides_merge_into_sections(load):
    config = load(RIG + "model: {name:\xa0a, seed: 3}", {"model": {"name": "b"}, "device": "cpu"})
    assert (config.model.name, config.model.seed, config.device) == ("b", 3, "cpu")


def test_names_stay_as_typed_and_numbers_convert(load):
    config = load(
        "\ufeff" + RIG + "    cameras: {010: no, 1: 1.10}\n    up: [0, -1e0, .5]\n"
        "model: {name: 2024-01-02}\nmasks: {sam2_size: 256}\nsplat:\n"
    )
    assert config.rigs["box"].cameras == {"010": "no", "1": "1.10"}
    assert config.rigs["box"].up == (0, -1, 0.5)
    assert (config.model.name, config.masks.sam2_size) == ("2024-01-02", 256)


def test_rigs_can_share_keys(load):
    config = load("rigs:\n  a: &a {calibration: c.toml, units: mm}\n  b: {<<: *a, units: m}")
    assert (config.rigs["b"].calibration, config.rigs["b"].units) == ("c.toml", "m")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "`rigs` is missing"),
        ("- a", "must hold `key: value`"),
        (RIG + "    hold_out: [a]", "`rigs.box.hold_out` is not a setting. Did you mean `holdout`"),
        (RIG + "units: mm", "It belongs under a rig's name"),
        (RIG + "    units: m", "line 5: `units` is set twice"),
        (RIG + "    holdout: a", "list in brackets"),
        (RIG.replace("c.toml", "{camera}_params.mat"), "line 3: .* Put the path in quotes"),
        (RIG.replace("c.toml", '"C:\\Users\\c.toml"'), "forward slashes"),
        (RIG.replace("  box", "\tbox"), "line 2: .* tabs"),
        (RIG.replace("    calibration: c", "\tcalibration: x/{camera}"), "line 3: .* tabs"),
        (RIG.replace("box", "../box"), "letters, digits"),
        (RIG + "device: !!python/name:os.getcwd", "line 5"),
        (RIG + "device: gpu\nsplat: {iterations: -1}", "(?s)`device` is 'gpu'.*\n.*`splat.iter"),
    ],
)
def test_mistakes_are_explained(load, text, message):
    with pytest.raises(InputError, match=message) as error:
        load(text)
    assert all("config.yaml" in line for line in str(error.value).splitlines())


def layered(form, first="[x, x]", levels=30):
    """Each line names what the one before it holds."""
    lines = (f"a{k + 1}: &a{k + 1} {form.replace('*', f'*a{k}')}" for k in range(levels))
    return "\n".join([f"a0: &a0 {first}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (layered("[*, *, *, *, *, *, *, *, *]"), "line 10: with every alias .* over 100,000"),
        (layered("{<<: [*, *, *, *, *, *, *, *]}", "{x: 1}"), "over 100,000"),
        (layered("[*, *, *, *]", "x" * 9000, 2), "over 100,000"),
        (layered("[*]"), "line 24: .* nested over 20 levels"),
        ("splat: &a [*a]", "line 5: `\\*a` lies inside"),
        ("splat: " + "[" * 5000 + "]" * 5000, "line 5: .* nested over 20 levels"),
        ("splat: " + "{a: " * 5000, "nested over 20 levels"),
        ("splat:\n" + "- " * 5000, "nested over 20 levels"),
        ("splat: *unknown", "undefined alias"),
        ("chunk_steps: " + "9" * 5000, "line 5: this is no valid int"),
        ("device: !!timestamp today", "no valid timestamp"),
        ("#" * 1_000_001, "over 1 MB"),
    ],
    ids=range(12),
)
def test_a_config_past_the_limits_is_refused_quickly(load, text, message):
    started = time.process_time()
    with pytest.raises(InputError, match=f"config.yaml.*{message}"):
        load(RIG + text)
    assert time.process_time() - started < 3


def test_the_template_states_the_defaults(load):
    config = load(config_template())
    assert config == Config(rigs=config.rigs)
    uncommented, count = re.subn(r"(?m)^( *)# (?=\w+: )", r"\1", config_template())
    assert count > 15 and load(uncommented) == config


def test_the_manual_is_current():
    page = (Path(__file__).parents[2] / "docs/config.md").read_text(encoding="utf-8")
    assert page == config_page(), "python -m ethosplat.project.reference > docs/config.md"
