from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from relative import HERE
from small_project import FPS, run_job, write_chunks, write_plan, write_store

import ethosplat
from ethosplat.behavior.similar import Timeline, find_similar, write_index
from ethosplat.errors import InputError
from ethosplat.measurements.bodies import BODY, VOLUME
from ethosplat.morphology.model import PRETRAINED, Model
from ethosplat.morphology.nearest import chamfer
from ethosplat.morphology.surface import find_surface
from ethosplat.project.plan import Plan
from ethosplat.report.pages.morphology import describe_morphology
from ethosplat.store.weights import load_info, save_weights
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.build import COATS, Build

STEPS = 24


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@cache
def skins(size):
    """Points on a mouse's skin through one round of its behaviors, the same at any size."""
    mouse = Mouse(Build(), COATS["gray"], 12, np.random.default_rng(5))
    poses = [mouse.pose(step / 2) for step in range(STEPS)]
    return size * np.array([pose.to_body(pose.vertices[::2]) for pose in poses])


def fit(sizes, scale=1, lost=(), **settings):
    """Write recordings of animals that are ``scale`` times a mouse, and fit their model."""
    config = {"morphology": {"enabled": True, **settings}, "model": {"train_share": 0.9}}
    write_plan({name: {"stop": STEPS} for name in sizes}, **config)
    for name, size in sizes.items():
        valid, means = (np.arange(STEPS) != 3) & (name not in lost), skins(size) * scale
        means[~valid] = np.nan
        write_chunks(name, "splats", {"means": means, "opacities": 1 + 0 * means[..., 0]})
        volumes = np.full(STEPS, (32 * size * scale) ** 3)
        write_store(name, "track", range(STEPS), {"valid": valid, "hull_volume_mm3": volumes})
        write_store(name, "body", range(STEPS), {"volume_mm3": 0.9 * volumes})
    digest = Plan.load(HERE).config.morphology_digest
    run_job("fit_morphology")
    return load_info(HERE.morphology("default", digest))


def coded(name):
    run_job(f"morphology/{name}/0")
    run_job(f"seal/{name}/morphology")
    return ethosplat.open(HERE.folder(name))


def contrast(code, *animals):
    """How far two animals that move alike lie apart, over how far two steps of one do."""
    first, second = (own[code].dropna("step").to_numpy() for own in animals)
    return np.sqrt(((first - second) ** 2).sum(1).mean() / (2 * first.var(0).sum()))


@pytest.mark.slow
def test_too_few_animals_get_the_shipped_weights_at_their_own_size():
    info = fit({"small": 0.88, "large": 1.12, "lost": 1.12}, scale=0.05, lost=["lost"])
    assert info["shipped"] and info["animals"] == 2 and info["variance_ratio"] > 1
    assert info["unit_mm"] == pytest.approx(1.5, rel=0.1)
    small, large, lost = map(coded, ("small", "large", "lost"))
    assert contrast("pose_code", small, large) < 0.3 and contrast("build_code", small, large) > 3
    for name in ("pose_code", "build_code", "body_volume_mm3", "surface_error_mm"):
        assert small[name].dropna("step").step.size == STEPS - 1 and small[name][3].isnull().all()
        assert lost[name].isnull().all()

    facts = describe_morphology(Plan.load(HERE), Path())
    volumes = [facts["measures"][name][BODY, VOLUME] for name in ("small", "large", "lost")]
    assert volumes[1] / volumes[0] == pytest.approx((1.12 / 0.88) ** 3, rel=0.05)
    assert np.isnan(volumes[2]) and len(pd.read_csv("morphology/builds.csv")) == 3
    assert [(row["poor"], row["strange"]) for row in facts["rows"]] == [(False, False)] * 2
    for picture in ("transfer", "interpolation", "samples"):
        assert 0.05 < (np.array(Image.open(f"morphology/{picture}.png"))[..., 0] < 220).mean() < 0.6

    timeline = Timeline(np.arange(STEPS) * FPS, np.arange(STEPS))
    for name in ("small", "large"):
        write_index(HERE.search_index(name), np.zeros((STEPS, 2)), timeline, 0, ["x"] * STEPS)
    found = [find_similar(HERE, "small", k, 1, pose_code=True)[1] for k in range(4, STEPS, 2)]
    nearest = {"small": small, "large": large}[found[0].recording].pose_code[found[0].step]
    assert found[0].distance == pytest.approx(np.linalg.norm(nearest - small.pose_code[4]))
    assert sum(match.recording == "large" for match in found) >= 3


@pytest.mark.slow
def test_enough_animals_train_a_model_of_their_own():
    info = fit({"a": 0.88, "b": 1.12}, min_animals=2, iterations=100)
    assert not info["shipped"] and info["trained_on"] == {"a": [0, 21], "b": [0, 21]}
    assert info["live_build"] and len(info["live_pose"]) > 3
    animals = coded("a"), coded("b")
    assert contrast("pose_code", *animals) < 0.3 and contrast("build_code", *animals) > 3


def test_a_cohort_that_never_shows_a_body_is_refused():
    with pytest.raises(InputError, match=r"training steps of a show a whole body.*track\.csv"):
        fit({"a": 0.88}, lost=["a"])


def test_a_transfer_lands_nearer_the_truth_than_either_donor():
    model, _ = Model.load(PRETRAINED)
    small, large = (
        np.array([find_surface(points, 32 * size).points for points in skins(size)])
        for size in (0.88, 1.12)
    )
    elsewhere = np.roll(large, 7, axis=0)
    moved = model.transfer(small, model.encode(elsewhere)[1])
    own, *donors = (chamfer(*map(torch.tensor, (x, large))) for x in (moved, small, elsewhere))
    assert (own < torch.minimum(*donors)).float().mean() > 0.8


def test_another_versions_model_is_refused():
    save_weights(Path("other.safetensors"), {"nats": np.zeros(3)}, {"unit_mm": 30})
    with pytest.raises(InputError, match="Delete it"):
        Model.load(Path("other.safetensors"))
