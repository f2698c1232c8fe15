"""Runs that are killed, run out of disk or lose a cluster job end as an undisturbed one does."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import cluster
import numpy as np
import pandas as pd
import pytest
import torch
from lab import HEADER, assert_same_results, command, config, ethosplat, row, shards, write_project
from relative import HERE
from small_project import pass_gates

from ethosplat import devices
from ethosplat.errors import InputError

pytestmark = pytest.mark.xdist_group("unattended")
STAGES = [
    *("check", "teach", "screen", "admit", "survey", "train", "masks", "seal", "track", "splat"),
    *("measure", "kinematics", "gait", "shape", "floor"),
    *("fit_basis", "embed", "fit_behavior", "behavior", "score", "pictures", "gallery", "report"),
]
ON_SLURM = [
    *("--profile", "slurm", "--slurm-status-command", "squeue", "--slurm-no-account"),
    *("--latency-wait", "5", "--seconds-between-status-checks", "1"),
    *("--slurm-init-seconds-before-status-checks", "1"),
]


def cohort(data, project, chunk_steps=12, ignore=("cam2", "cam4", "cam5")):
    settings = config(data, holdout=[], ignore=[*ignore])
    settings |= {"masks": {"method": "import", "keyframes": 4}, "chunk_steps": chunk_steps}
    settings |= {"splat": {"iterations": 2, "sample_steps": 8}, "behavior": {"window_s": 0.18}}
    return write_project(project, settings, HEADER, row(data, "mouse1", stop=24))


@pytest.fixture(scope="module")
def undisturbed(data, tmp_path_factory):
    project = cohort(data, tmp_path_factory.mktemp("undisturbed"))
    ethosplat("run", "-d", project, "--cores", 2)
    return project


def assert_as_undisturbed(project, undisturbed, tolerance=0.0):
    assert_same_results(project / "results/mouse1", undisturbed / "results/mouse1", tolerance)
    for table in ("track.csv", "behavior.csv"):
        ours, theirs = (pd.read_csv(p / "results/mouse1" / table) for p in (project, undisturbed))
        pd.testing.assert_frame_equal(ours, theirs, atol=tolerance)
    assert (project / HERE.report).exists() and not list(
        (project / (HERE.work / "scratch")).glob("*")
    )


def wait_for(condition, process, seconds=400):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    return found


def test_imported_masks_from_three_cameras_run_with_a_notice(undisturbed):
    assert "Accuracy needs four" in (undisturbed / HERE.report).read_text()
    assert json.loads((undisturbed / "results/mouse1/metrics.json").read_text())["valid_share"] == 1
    assert pd.read_csv(undisturbed / "results/mouse1/behavior.csv").behavior.nunique() > 1


def test_two_cameras_run_from_end_to_end(data, tmp_path):
    project = cohort(data, tmp_path, chunk_steps=24, ignore=["cam2", "cam3", "cam4", "cam5"])
    ethosplat("run", "-d", project, "--cores", 2)
    assert "Two cameras cannot check each other" in (project / HERE.report).read_text()
    track = pd.read_csv(project / "results/mouse1/track.csv")
    truth = np.load(data / "truth/mouse1/truth.npz")["center"][:24]
    misses = np.linalg.norm(track[["x_mm", "y_mm", "z_mm"]].to_numpy() - truth, axis=1)
    assert np.median(misses) < 5 and misses.max() < 13
    assert pd.read_csv(project / "results/mouse1/behavior.csv").behavior.notna().all()


def test_a_kill_in_every_stage_loses_no_finished_chunk(data, undisturbed, tmp_path):
    project, finished = cohort(data, tmp_path), {}
    logs, results = project / "results/logs", project / "results/mouse1"

    def under_way(stage):
        """A chunked stage is stopped when its second chunk begins, and any other at its start."""
        started = [*logs.glob(f"{stage}.log"), *logs.glob(f"{stage}/**/*.log")]
        return len(started) > (stage in ("masks", "splat", "embed"))

    for number, stage in enumerate(STAGES):
        if under_way(stage):  # The stages' order is only partly fixed.
            continue
        words = command("run", "-d", project)
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, start_new_session=True) as run:
            wait_for(lambda stage=stage: under_way(stage), run)
            # By turns the whole group is killed, and only the command, which its job must follow.
            (os.killpg if number % 2 else os.kill)(run.pid, signal.SIGKILL)
        for receipt in results.glob("*.zarr/step/chunk-*.json"):
            for name in json.loads(receipt.read_text())["files"]:
                if not name.endswith("zarr.json"):
                    name = receipt.parents[1].name + name.removeprefix("..")
                    finished.setdefault(name, shards(results)[name])
    ethosplat("run", "-d", project)
    assert shards(results) == finished
    assert_as_undisturbed(project, undisturbed)


def test_a_full_disk_stops_the_run_until_there_is_room(data, undisturbed, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", tmp_path]).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        project, ballast = cohort(data, tmp_path), tmp_path / "ballast"
        shutil.copytree(undisturbed / "results/models", project / "results/models")
        words = command("run", "-d", project, "results/mouse1/behavior.csv")
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as run:
            wait_for((project / HERE.log("splat/mouse1/0")).exists, run)
            with suppress(OSError):
                ballast.write_bytes(bytes(64 << 20))
        assert run.returncode and not (project / "results/mouse1/splats.zarr/zarr.json").exists()
        before = shards(project / "results/mouse1/")
        ballast.unlink()
        ethosplat("run", "-d", project, "results/mouse1/behavior.csv")
        masks = {name: date for name, date in before.items() if name.startswith("masks")}
        assert masks and masks.items() <= shards(project / "results/mouse1").items()
        folders = project / "results/mouse1", undisturbed / "results/mouse1"
        assert_same_results(*folders, unmade=("kinematics", "gait"))
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def kill_always(project, *words):
    """Have every job whose command holds all the words killed, as Python starts."""
    package = Path(sys.modules["ethosplat"].__file__).resolve().parent
    links = project / ".snakemake/ethosplat" / hashlib.sha256(bytes(package)).hexdigest()[:12]
    links.mkdir(parents=True, exist_ok=True)
    doomed = f"all(word in str(sys.orig_argv) for word in {words})"
    (links / "sitecustomize.py").write_text(f"import os, sys\nif {doomed}: os.kill(os.getpid(), 9)")


def test_a_job_that_is_always_killed_spares_the_report_and_freezes_nothing(
    data, undisturbed, tmp_path, monkeypatch
):
    monkeypatch.chdir(project := shutil.copytree(undisturbed, tmp_path / "copy", symlinks=True))
    model = HERE.model_file("default", "")
    next(model.glob("behavior-*")).unlink()
    frozen = set(model.iterdir())
    with HERE.sheet.open("a") as sheet:
        sheet.write(row(data, "mouse2"))
    kill_always(project, "screen/mouse2", "job.py")
    output = ethosplat("run", status=1)
    assert output.count("once more") == 1 and "Going on without mouse2" in output
    page = HERE.report.read_text()
    assert "recordings/mouse1.html" in page and "was killed" in page and "provisional" in page
    assert set(model.iterdir()) == frozen and len([*HERE.outdated.rglob("behavior-*")]) == 1

    scheduled = pass_gates("check")
    assert list(scheduled["recordings"]) == ["mouse1", "mouse2"]
    assert {"fit_behavior", "behavior/mouse1"} <= set(scheduled["jobs"])


def test_the_check_settles_the_device_for_every_job(undisturbed, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(undisturbed, tmp_path / "copy", symlinks=True))
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    for problem, device in ((None, "cuda"), ("it is on fire.", "cpu")):
        monkeypatch.setattr(devices, "_gpu_problem", lambda problem=problem: problem)
        assert pass_gates("check")["device"] == device
    with pytest.raises(InputError, match="on fire"):
        pass_gates("check", overrides={"device": "cuda"})
    assert pass_gates("check", overrides={"device": "cuda"}, cluster=True)["device"] == "cuda"


@pytest.fixture
def slurm():
    if os.geteuid() or not all(map(shutil.which, (*cluster.DAEMONS, *cluster.CLIENTS))):
        pytest.skip("needs root, and the packages slurmctld, slurmd, slurm-client and munge")
    with cluster.one_node() as own:
        yield own


def test_a_batch_of_small_jobs_fits_a_node_of_two_cores(data, slurm, tmp_path):
    settings = config(data, holdout=[]) | {"masks": {"method": "import", "keyframes": 4}}
    rows = [row(data, "mouse1", stop=24).replace("mouse1", name, 1) for name in "abcd"]
    project = write_project(tmp_path, settings, HEADER, *rows)
    words = command("run", "-d", project, "admit", *ON_SLURM)
    subprocess.run(words, env=slurm.environment, check=True, timeout=400)
    asked = re.findall(r"(\d+) rule_screen", slurm.ask("squeue", "-h", "-t", "all", "-o", "%C %k"))
    assert set(asked) == {"2"}


def test_a_cluster_run_with_a_cancelled_job(data, undisturbed, slurm, tmp_path):
    project, output = cohort(data, tmp_path / "my cohort", chunk_steps=24), tmp_path / "output"
    words = command("run", "-d", project, "--executor", "slurm", *ON_SLURM)
    # The login node seems to have a GPU, and the compute node has none to give.
    (slurm.folder / "bin/nvidia-smi").touch(0o755)
    words += ["--config", "device=auto"]

    def running_masks():
        if not list(project.glob("results/logs/masks/*/*.log")):
            return None
        jobs = slurm.ask("squeue", "-h", "-t", "R", "-o", "%i %k")
        return re.search(r"(\d+) rule_masks", jobs)

    with (
        output.open("w") as file,
        subprocess.Popen(words, stdout=file, stderr=file, cwd="/", env=slurm.environment) as run,
    ):
        try:
            slurm.ask("scancel", wait_for(running_masks, run)[1])
            run.wait(900)
        finally:
            run.terminate()
    printed = output.read_text() + (project / HERE.log("workflow")).read_text()
    assert run.returncode == 0, printed[-6000:]
    assert "CANCELLED" in printed and f"log: {project}/results/logs/masks/" in printed
    asked = slurm.ask("squeue", "-h", "-t", "all", "-o", "%k %m")
    assert len(set(re.findall(r"rule_masks\S* (\S+)", asked))) == 2  # The retry got more memory.
    assert "threads:" not in printed  # Every job asked for one core.
    assert "Using the CPU: `device: auto` cannot see" in printed
    assert_as_undisturbed(project, undisturbed, 0.01)
