"""The choice of device, on machines whose GPU, toolkit and probe are made up."""

import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from ethosplat import cli, devices
from ethosplat.compute import pick_device
from ethosplat.errors import InputError

CONFIG = "rigs: {box: {calibration: c.toml, units: mm}}\n"


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    """A machine with NVIDIA's tool, and no card that PyTorch may use."""
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def probe_that(monkeypatch, step, statement):
    program = f"import os, sys, time\nif sys.argv[1] == '{step}': {statement}"
    monkeypatch.setattr(devices, "_PROBE", [sys.executable, "-S", "-c", program])


def test_a_machine_without_a_gpu_starts_nothing(monkeypatch, caplog):
    monkeypatch.setattr(devices, "has_gpu", lambda: False)
    monkeypatch.delattr(subprocess, "Popen")
    assert pick_device("auto").type == "cpu" and not caplog.messages
    with pytest.raises(InputError, match=r"no GPU.*--profile slurm-gpu.*device: auto"):
        devices.choose_device("cuda")


def test_a_gpu_that_passes_every_step_is_taken(gpu, monkeypatch):
    probe_that(monkeypatch, "compare", "print('fine')")
    assert [*map(devices.choose_device, ("auto", "cuda", "cpu"))] == ["cuda", "cuda", "cpu"]


@pytest.mark.parametrize(
    ("step", "statement", "reason"),
    [
        ("start", "os.kill(os.getpid(), 9)", "crashed (Killed) in the step `start`"),
        ("build", "os._exit(3)", "failed in the step `build`"),
        ("compare", "time.sleep(60)", "hung for 1 s in the step `compare`"),
        ("compare", "print('noise\\nits results differ.'); sys.exit(1)", ": its results differ."),
        ("no gsplat", "pass", "pip install '.[cuda]'"),
    ],
)
def test_a_gpu_that_fails_is_passed_over_or_refused(
    gpu, monkeypatch, caplog, step, statement, reason
):
    probe_that(monkeypatch, step, statement)
    if "sleep" in statement:
        monkeypatch.setitem(devices._STEPS, step, 1)
    if step == "no gsplat":
        monkeypatch.setitem(sys.modules, "gsplat", None)
    assert pick_device("auto").type == "cpu"
    (line,) = caplog.text.splitlines()
    assert "Using the CPU" in line and reason in line
    with pytest.raises(InputError) as error:
        devices.choose_device("cuda")
    assert reason in str(error.value)


def test_a_cluster_is_not_judged_by_its_login_node(gpu, monkeypatch, caplog):
    monkeypatch.delattr(subprocess, "Popen")
    assert [*map(devices.choose_for_cluster, ("auto", "cuda", "cpu"))] == ["cpu", "cuda", "cpu"]
    assert len(caplog.messages) == 1 and "slurm-gpu" in caplog.text
    monkeypatch.setitem(sys.modules, "gsplat", None)
    with pytest.raises(InputError, match="gsplat is not installed"):
        devices.choose_for_cluster("cuda")


@pytest.mark.slow
def test_the_check_command_runs_the_real_probe(gpu, tmp_path):
    (tmp_path / "config").mkdir()
    (tmp_path / "config/config.yaml").write_text(CONFIG + "device: cuda")
    error = CliRunner().invoke(cli.app, ["check", "-d", str(tmp_path)]).exception
    assert "recordings.csv" in str(error) and "GPU cannot be used: PyTorch " in str(error)
