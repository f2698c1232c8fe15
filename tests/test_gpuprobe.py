"""The probe's steps, on machines whose card and toolkit are made up."""

import os
import sys
import sysconfig
import types

import pytest
import torch

from ethosplat import gpuprobe
from ethosplat.carve.hull import carve
from ethosplat.errors import InputError
from ethosplat.gpucheck import kernels
from ethosplat.render import cuda


@pytest.fixture
def environ(monkeypatch, tmp_path):
    own = os.environ | {"TORCH_EXTENSIONS_DIR": str(tmp_path), "TORCH_CUDA_ARCH_LIST": "9.0"}
    monkeypatch.setattr(os, "environ", own)
    return own


def test_a_child_process_builds_in_the_same_folder_and_another_environment_not(
    environ, monkeypatch, tmp_path
):
    first = cuda.build_folder.__wrapped__()
    assert first.parent == tmp_path and cuda.build_folder.__wrapped__() == first
    environ["TORCH_EXTENSIONS_DIR"] = str(tmp_path)
    monkeypatch.setattr(sys, "prefix", "/another")
    assert cuda.build_folder.__wrapped__() != first


def test_a_build_without_a_card_asks_for_its_architecture(environ, monkeypatch):
    del environ["TORCH_CUDA_ARCH_LIST"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="TORCH_CUDA_ARCH_LIST"):
        cuda.build_folder.__wrapped__()


@pytest.mark.parametrize("has_nvcc", [True, False])
def test_condas_toolkit_is_preferred_to_the_machines(environ, monkeypatch, tmp_path, has_nvcc):
    from torch.utils import cpp_extension

    headers = tmp_path / "targets/x86_64-linux/include"
    for file in [headers / "cuda_runtime.h", *[tmp_path / "bin/nvcc"] * has_nvcc]:
        file.parent.mkdir(parents=True)
        file.touch()
    environ["CUDA_HOME"] = "/machine"
    monkeypatch.setattr(cpp_extension, "CUDA_HOME", "/machine")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    cuda._prefer_conda_toolkit()
    searched = cpp_extension.include_paths("cuda")
    assert (str(headers) in searched, "/machine/include" in searched) == (has_nvcc, not has_nvcc)


def test_a_build_that_was_cut_short_keeps_its_objects(monkeypatch, tmp_path):
    rules = "rule add\n  command = echo made >> $out\nbuild one.o: add\nbuild all.so: add one.o\n"
    (tmp_path / "build.ninja").write_text(rules)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"))
    monkeypatch.setenv("MAX_JOBS", "1")
    for _ in range(2):
        cuda._resume_build(tmp_path / "all.so")
        (tmp_path / "all.so").unlink()
    assert (tmp_path / "one.o").read_text() == "made\n"


@pytest.mark.parametrize(
    ("card", "built", "runs"),
    [
        ((6, 1), ["sm_75", "sm_90", "compute_90"], False),
        ((12, 0), ["sm_75", "sm_90a"], False),
        ((8, 0), ["sm_86"], False),
        ((8, 9), ["sm_75", "sm_86", "sm_120"], True),
        ((12, 0), ["sm_90", "compute_90"], True),
    ],
)
def test_a_card_that_this_pytorch_lacks_is_named(monkeypatch, capsys, card, built, runs):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: card)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Card")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    assert gpuprobe.main("start") == (not runs)
    assert ("has no kernels for the Card" in capsys.readouterr().out) == (not runs)


@pytest.mark.parametrize(
    ("backend", "ninja", "reason"),
    [
        ("_C = 1; subprocess.run(['ninja'], check=True)", True, ""),
        ("raise RuntimeError('Ninja is required')", False, "pip install ninja"),
        ("_C = None", True, "no nvcc"),
        ("import absent_package", True, "pip install absent_package"),
        ("raise RuntimeError('Error building\\nmore')", True, "Error building). Set CUDA_HOME"),
    ],
)
def test_what_the_build_lacks_is_named(tmp_path, monkeypatch, capsys, backend, ninja, reason):
    (tmp_path / "_backend.py").write_text(f"import subprocess; {backend}")
    if ninja:  # Beside Python, and off the PATH.
        (tmp_path / "ninja").write_text("#!/bin/sh\n")
        (tmp_path / "ninja").chmod(0o755)
    monkeypatch.setenv("PATH", "/absent")
    monkeypatch.setenv("MAX_JOBS", "1")
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    monkeypatch.setattr(cuda, "build_folder", lambda: tmp_path)
    monkeypatch.setattr(gpuprobe, "compile_kernels", cuda.compile_kernels.__wrapped__)
    package = types.ModuleType("gsplat.cuda")
    package.__path__ = [str(tmp_path)]
    for name in ("gsplat", "gsplat.cuda"):
        monkeypatch.setitem(sys.modules, name, package)
    monkeypatch.setitem(sys.modules, "gsplat.cuda._backend", None)
    del sys.modules["gsplat.cuda._backend"]
    assert gpuprobe.main("build") == bool(reason)
    printed = capsys.readouterr().out
    assert reason in printed and printed.count("\n") == bool(reason)


@pytest.mark.slow
def test_wrong_numbers_fail_the_comparison(monkeypatch):
    monkeypatch.setattr(kernels, "carve_batched", lambda views, mm: carve(views, 1.02 * mm))
    with pytest.raises(InputError, match=r"differ from the CPU's \(surface"):
        gpuprobe.compare("cpu")
