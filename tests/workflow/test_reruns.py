"""What runs again after a change, and what must not."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import av
import numpy as np
import pandas as pd
import pytest
from lab import (
    HEADER,
    assert_same_results,
    command,
    config,
    dates,
    ethosplat,
    row,
    rules_run,
    run,
    shards,
    write_project,
)
from relative import HERE
from small_project import run_job
from spoiling import frames_of, save

import ethosplat as package
from ethosplat.checks.project import check_project
from ethosplat.cli.launch import PIPELINE
from ethosplat.errors import InputError
from ethosplat.keypoints import likeness
from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.store.files import read_json, write_json
from ethosplat.store.weights import load_weights, save_weights

pytestmark = [pytest.mark.xdist_group("taught"), pytest.mark.filterwarnings("ignore:.*outdated")]


def changed(folder, before):
    """Records are written again once, when the files that they list have been copied."""
    files = {file for file, date in dates(folder).items() if before.get(file) != date}
    return {file for file in files if not re.search("records/|chunk-", file.as_posix())}


def damage(video, frame):
    """Spoil one frame's data, and leave the container sound."""
    with av.open(video) as container:
        packet = [packet for packet in container.demux(video=0) if packet.size][frame]
    with video.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)


def test_new_recordings_change_nothing_old_and_bad_ones_spare_the_rest(data, copy):
    videos = frames_of(data / "mouse2", 12)
    save(copy / "bumped", videos | {"cam3": [np.roll(i, 25, 0) for i in videos["cam3"]]})
    save(copy / "damaged", frames_of(data / "mouse1", 40))
    damage(copy / "damaged/cam2.mp4", 39)
    kept = [copy / "results/models", copy / "results/rigs", copy / "results/mouse1"]
    before = [dates(folder) for folder in kept]
    rows = [
        row(data, "mouse2", start=3, stop=18),
        *(row(copy, n) for n in ("lost", "bumped", "damaged")),
    ]
    with (copy / "config/recordings.csv").open("a") as sheet:
        sheet.write("\n".join(rows))
    output = ethosplat("run", "-d", copy, status=1)

    assert not any(map(changed, kept, before))
    assert rules_run(copy)["masks"] == 1 and "Going on without damaged" in output
    assert package.open(copy / "results/mouse2").step.values.tolist() == list(range(3, 18))
    page = (copy / "results/report.html").read_text()
    assert "recordings/mouse2.html" in page
    for name, words in (("lost", "No file"), ("bumped", "cam3 misses"), ("damaged", "Frame 39 of")):
        assert f"{name} was excluded" in page and words in page and f"Recording {name}" in output
        assert words in read_json(copy / HERE.status(name))["problems"][0]
    assert not (copy / HERE.failures).exists()
    asked = ethosplat("run", "-d", copy, "results/lost/track.csv", status=1)
    assert "Recording lost cannot run. No file" in asked


def test_metadata_the_device_and_the_chunk_length_rerun_only_the_report(data, copy):
    labels = data / "mouse1/labels.csv"
    settings = config(data) | {"device": "cpu", "chunk_steps": 30}
    write_project(
        copy, settings, HEADER + ",animal,sex", row(data, "mouse1", labels) + ",m7,female"
    )
    before = dates(copy / "results/mouse1")
    assert run(copy) == {"report"}
    assert "female" in (copy / "results/report.html").read_text()
    assert changed(copy / "results/mouse1", before) == set()


def test_a_result_asked_for_by_name_follows_changed_labels(data, copy):
    (copy / "l.csv").write_text((data / "mouse1/labels.csv").read_text().replace("walk", "run"))
    write_project(copy, config(data), HEADER, row(data, "mouse1", "l.csv"))
    (copy / ".snakemake/locks").mkdir(exist_ok=True)  # as after a kill
    (copy / ".snakemake/locks/0.output.lock").write_text("results/mouse1/behavior.csv\n")
    assert run(copy, "results/mouse1/behavior.csv") == {"fit_behavior", "behavior"}
    assert pd.read_csv(copy / "results/mouse1/behavior.csv").behavior[10] == "run"


def test_detected_keypoints_come_and_go_with_their_setting(data, copy, monkeypatch):
    monkeypatch.chdir(copy)
    unlabeled = row(data, "mouse1", data / "mouse1/labels.csv").rpartition(",")[0]
    write_project(
        copy, config(data) | {"keypoints": {"detect": True, "iterations": 200}}, HEADER, unlabeled
    )
    ran = run(copy, HERE.store("mouse1", "keypoints") / "zarr.json")
    assert ran == {"train_detector", "detect", "seal", "keypoints"}
    found, truth = package.open("results/mouse1"), np.load(data / "truth/mouse1/truth.npz")
    for name in ("nose", "tail_base", "ear_left", "ear_right"):
        true = truth["joints"][:, truth["joint_names"].tolist().index(name)]
        errors = np.linalg.norm(found["keypoints"].sel(keypoint=name) - true, axis=1)
        assert (errors < 11).mean() > 0.7, name

    for job in ("kinematics/mouse1", "gait/mouse1", "pictures/mouse1", "report"):
        run_job(job)
    page = (HERE.pages / "keypoints.html").read_text()
    shown = re.findall(r'src="(.*?)"', page)
    assert len(shown) == 2 and all((HERE.pages / file).exists() for file in shown)

    monkeypatch.setattr(likeness, "LEAST_LIKENESS", 0.99)
    with pytest.raises(InputError, match=r"rig `arena` is too unlike.*keypoints\.detect"):
        run_job("train_detector/arena")
    write_project(copy, config(data) | {"keypoints": {"detect": True}}, HEADER, unlabeled)
    assert (
        check_project(Project(copy)).plan.config.detector_digest
        == Plan.load(HERE).config.detector_digest
    )
    write_project(copy, config(data), HEADER, unlabeled)
    run(copy, "check")
    assert not {"keypoints", "keypoint_pixels"} & set(package.open("results/mouse1"))


def test_a_fix_redoes_only_its_own_chunk_of_a_training_recording(data, copy):
    Project(copy).fixes.write_text(EMPTY_FIXES + "mouse1,,2,4,exclude")
    before, model = shards(copy / "results/mouse1"), dates(copy / "results/models")
    ethosplat("run", "-d", copy, HERE.store("mouse1", "embedding") / "zarr.json")
    after = shards(copy / "results/mouse1")
    assert {name.split("/")[-1][:3] for name in after if after[name] != before[name]} == {"c.0"}
    assert dates(copy / "results/models") == model
    stores = package.open(copy / "results/mouse1")
    assert "behavior" not in stores
    assert np.flatnonzero(stores["embedding"].isnull().all("component")).tolist() == [2, 3]
    assert set(pd.read_csv(copy / "results/mouse1/track.csv").reason.dropna()) == {"excluded"}


def test_a_dry_run_says_what_the_status_does_and_snakemakes_lists_the_same_jobs(copy):
    def snakemake():
        words = [sys.executable, "-m", "snakemake", "-n", "-s", PIPELINE / "Snakefile", "-d", copy]
        return subprocess.check_output(words, text=True)

    assert "Nothing to be done" in snakemake()
    next(copy.glob("results/mouse1/embedding.zarr/embedding/c.1*")).write_bytes(b"")
    before, status = dates(copy / "results"), ethosplat("status", "-d", copy)
    assert re.search(r"Redo `embed` for mouse1: .*embedding/c\.1\.0 is damaged", status)
    assert ethosplat("run", "-n", "-d", copy) == status
    planned = re.findall(r"(?m)^(?:local)?rule (\w+):", snakemake())
    assert planned.count("embed") == 1 and "behavior" in planned and "splat" not in planned
    assert dates(copy / "results") == before


def test_a_second_run_is_refused_and_the_first_shows_only_its_progress(data, copy):
    shutil.rmtree(copy / "results/mouse1/embedding.zarr")
    with subprocess.Popen(command("run", "-d", copy), stdout=subprocess.PIPE, text=True) as first:
        lines = [next(line for line in first.stdout if "%" in line)]
        first.send_signal(signal.SIGSTOP)
        try:
            assert "Another run is working" in ethosplat("run", "-d", copy, status=1)
        finally:
            first.send_signal(signal.SIGCONT)
        lines += first.stdout
    shares = [int(share) for share in re.findall(r"(\d+)% .* left", "".join(lines))]
    assert first.returncode == 0 and len(lines) < 25 and shares == sorted(shares)
    assert rules_run(copy)["embed"] == 2


def test_archived_videos_cost_no_result_and_labels_can_still_change(data, copy):
    shutil.copytree(data / "mouse1", copy / "mouse1")
    write_project(copy, config(data), HEADER, row(copy, "mouse1", "mouse1/labels.csv"))
    assert run(copy) == {"report"}
    for video in copy.glob("mouse1/*.mp4"):
        video.unlink()
    shutil.rmtree(copy / "results/work")
    (copy / "mouse1/labels.csv").write_text(
        (data / "mouse1/labels.csv").read_text().replace("walk", "run")
    )
    before, sheet = shards(copy), (copy / "results/mouse1/report/masks.png").read_bytes()
    assert run(copy) == {"fit_behavior", "behavior", "validate", "pictures", "gallery", "report"}
    assert (
        shards(copy) == before
        and "archived" in (copy / HERE.pages / "recordings/mouse1.html").read_text()
    )
    assert pd.read_csv(copy / "results/mouse1/behavior.csv").behavior[10] == "run"
    assert (copy / "results/mouse1/report/masks.png").read_bytes() == sheet


def test_a_model_file_that_an_older_one_replaces_outdates_what_used_it(copy):
    file = copy / HERE.model_file("default", "basis.safetensors")
    arrays, info = load_weights(file)
    save_weights(file, arrays | {"weights": -arrays["weights"]}, info)
    os.utime(file, (1, 1))
    before = package.open(copy / "results/mouse1")["embedding"].values
    assert run(copy, "--until", "embed") == {"embed", "seal"}
    np.testing.assert_allclose(
        package.open(copy / "results/mouse1")["embedding"], -before, atol=1e-3
    )


def test_ctrl_c_stops_a_run_in_which_a_recording_has_failed(data, copy):
    write_project(copy, config(data), HEADER, row(data, "mouse2"))
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # Background jobs ignore it.
    words = command("run", "-d", copy)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as started:
        while not (copy / HERE.log("screen/mouse2")).exists():
            assert started.poll() is None
            time.sleep(0.05)
        write_json(copy / HERE.failures / "a.json", {"recordings": ["mouse2"], "problem": "?"})
        time.sleep(1)  # Snakemake can lose a signal that comes while it starts a job.
        started.send_signal(signal.SIGINT)
        assert started.stderr.read().startswith("Stopped.") and started.wait()


def test_a_copied_model_gives_its_own_results_in_another_project(data, project, tmp_path):
    # No setting or labels, another name and chunk length, two threads, and no temporary data.
    settings = {"rigs": config(data)["rigs"], "scratch_gb": 0}
    write_project(
        tmp_path, settings, "recording,rig,videos", f"day,arena,{data}/mouse1/{{camera}}.mp4"
    )
    shutil.copytree(project / "results/models/default", tmp_path / "results/models/default")
    model = dates(tmp_path / "results/models")
    ethosplat("run", "-d", tmp_path, "results/day/behavior.csv", "--cores", 2)
    assert dates(tmp_path / "results/models") == model
    assert_same_results(
        tmp_path / "results/day", project / "results/mouse1", 0.01, ("kinematics", "gait")
    )
