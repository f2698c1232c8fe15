"""One batch that is not finite spoils no network, and spoiled weights are never kept or used."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch import nn

import ethosplat
from ethosplat.checks.frozen import bind_to_model
from ethosplat.errors import InputError
from ethosplat.keypoints.patches import SIZE
from ethosplat.keypoints.translator import Translator
from ethosplat.morphology.training import _optimize
from ethosplat.optimizer import Optimizer
from ethosplat.progress import Progress
from ethosplat.project.config import Config
from ethosplat.project.paths import Project
from ethosplat.store.weights import load_weights, save_weights

SPOILERS = {
    "input": lambda network, images: network(images * torch.nan).square().mean(),
    "loss": lambda network, images: network(images).square().mean() + torch.inf,
    "gradient": lambda network, images: (network(images) * 0).sqrt().mean(),
}


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(2, 16, 3), nn.BatchNorm2d(16), nn.Conv2d(16, 1, 1))


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_bad_batch_leaves_no_trace(spoiler):
    network, images = small_network(), torch.rand(4, 2, 8, 8)
    optimizer = Optimizer(network, 0.01, 8)
    optimizer.step(network(images).square().mean())
    before = optimizer.state()
    optimizer.step(SPOILERS[spoiler](network, images))
    np.testing.assert_equal(optimizer.state(), before | {"done": 2})
    optimizer.step(network(images).square().mean())
    after = optimizer.state()
    assert all(np.isfinite(array).all() for array in after.values())
    assert not np.array_equal(after["network/0.weight"], before["network/0.weight"])


def test_training_that_keeps_failing_stops():
    network, images = small_network(), torch.rand(4, 2, 8, 8)
    optimizer = Optimizer(network, 0.01, 8)
    with pytest.raises(FloatingPointError, match="3 of 8 batches"):
        for _ in range(8):
            optimizer.step(SPOILERS["gradient"](network, images))


def test_morphology_learns_past_a_bad_batch():
    network, calls = nn.Linear(1, 1, bias=False), itertools.count()

    def loss(_):
        return (network.weight - 3).square().sum() * (torch.nan if next(calls) == 5 else 1)

    _optimize(network, loss, 0.2, Progress("", 150))
    assert network.weight.item() == pytest.approx(3, abs=0.02)


@pytest.mark.slow
def test_the_translator_and_its_critics_outlast_a_bad_batch(caplog):
    torch.manual_seed(0)
    patches = np.random.default_rng(0).integers(256, size=(8, SIZE, SIZE, 4), dtype=np.uint8)
    translator, calls = Translator(), itertools.count()
    translator.painter.register_forward_hook(
        lambda _, __, painted: painted * (torch.nan if next(calls) == 1 else 1)
    )
    translator.fit(patches, patches, 4, torch.device("cpu"))
    assert all(weight.isfinite().all() for weight in translator.parameters())
    assert len(caplog.records) == 2  # The translator's step, and that of the critic of its colors.


def test_no_network_is_trained_without_the_guard():
    sources = {file: file.read_text() for file in Path(ethosplat.__file__).parent.rglob("*.py")}
    plain = {f.name for f, text in sources.items() if re.search(r"\.backward\(\)", text)}
    assert plain == {"optimizer.py", "warmup.py", "angles.py"}  # The last two train no network.


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_spoiled_weights_are_not_saved(tmp_path, value):
    save_weights(tmp_path / "file", {"w": np.ones(2)}, {})
    with pytest.raises(FloatingPointError, match="`w` is not finite"):
        save_weights(tmp_path / "file", {"w": np.array([1, value], np.float16)}, {})
    assert load_weights(tmp_path / "file")[0]["w"].tolist() == [1, 1]


@pytest.mark.parametrize("part", ["splat", "behavior-0", "detector-box-0"])
def test_a_spoiled_part_of_a_model_fails_the_check(tmp_path, part):
    file = Project(tmp_path).model_file("default", f"{part}.safetensors")
    file.parent.mkdir(parents=True)
    info = {"info": '{"format_version": 1, "settings": {}}'}
    safetensors.numpy.save_file({"w": np.array([np.nan])}, file, info)
    with pytest.raises(InputError, match="not finite"):
        load_weights(file)
    config = Config(rigs={"box": {"calibration": "c.toml", "units": "mm"}})
    (problem,) = bind_to_model(Project(tmp_path), config, config.rigs)[1]
    assert problem.startswith(f"{file} cannot be used") and "`model.name`" in problem
