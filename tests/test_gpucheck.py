import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import torch

from ethosplat import gpucheck
from ethosplat.carve.hull import carve
from ethosplat.gpucheck.crosscheck import CrossCheck
from ethosplat.render import cuda

# The modules of ethosplat's requirements that a bare machine lacks. PyTorch brings jinja2.
MODULES = {"opencv-python-headless": "cv2", "pyyaml": "yaml", "scikit-learn": "sklearn"}
MODULES |= {"huggingface-hub": "huggingface_hub", "google-crc32c": "google_crc32c"}
PRESENT = {"torch", "numba", "llvmlite", "numpy", "jinja2"}


@pytest.mark.slow
def test_the_rehearsal_passes_with_only_torch_and_numba():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    names = {re.split(r"[^\w-]", line)[0] for line in project["dependencies"]} - PRESENT
    absent = sorted(MODULES.get(name, name) for name in names)
    assert {"zarr", "safetensors", "cv2", "pydantic", "scipy"} <= set(absent)
    program = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent}));"
        "runpy.run_module('ethosplat.gpucheck', run_name='__main__')"
    )
    command = [sys.executable, "-c", program, "--device", "cpu"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    summary = json.loads(result.stdout.splitlines()[-1])
    assert summary["ok"]
    wanted = {"surface voxels", "losses", "offsets", "gradient of means", "logits"}
    assert wanted <= {*summary["checks"]}


@pytest.mark.slow
def test_a_wrong_batched_path_fails_the_check(monkeypatch, capsys):
    monkeypatch.setattr(
        gpucheck.kernels, "carve_batched", lambda views, mm: carve(views, 1.02 * mm)
    )
    with pytest.raises(SystemExit) as stop:
        gpucheck.main(["--device", "cpu"])
    assert stop.value.code == 1
    summary = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert not summary["checks"]["surface voxels"]["ok"]
    assert summary["checks"]["offsets"]["ok"]


def test_a_result_that_is_not_finite_fails():
    run = CrossCheck(torch.device("cpu"), 1)
    run.expect("image", torch.ones(2), torch.tensor([1.0, torch.nan]), 0.1)
    assert run.checks["image"] == {"error": None, "limit": 0.1, "ok": False}


@pytest.mark.parametrize(("gpu", "remedy"), [(False, "--device cpu"), (True, "--compile")])
def test_what_is_missing_is_named(monkeypatch, tmp_path, gpu, remedy):
    monkeypatch.setattr(cuda, "build_folder", lambda: tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setattr(cuda, "find_spec", lambda name: name == "gsplat")
    with pytest.raises(SystemExit, match=remedy):
        gpucheck.main([])
