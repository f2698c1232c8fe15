"""What the check says of signals, and what they make a run do."""

import shutil

import numpy as np
import pytest
from rehearsal import Lab

from ethosplat.checks.project import check_project
from ethosplat.errors import RecordingError
from ethosplat.project.plan import Plan
from ethosplat.stages import failures, runner
from ethosplat.stages.execute import do
from ethosplat.stages.job import Job
from ethosplat.store.files import read_json

NEURAL = {"align/a", "neural/a", "report"}


def made(root):
    lab = Lab(root)
    lab.settings = {"chunk_steps": 20}
    return lab


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    lab = made(tmp_path_factory.mktemp("finished"))
    lab.film()
    lab.run()
    return lab.root


@pytest.fixture
def lab(finished, tmp_path):
    lab = made(shutil.copytree(finished, tmp_path / "my [2024] mice"))
    spikes = np.random.default_rng(0).uniform(9, 13, 50)
    np.savetxt(lab.root / "spikes.csv", spikes, header="time", comments="")
    np.save(lab.root / "ttl.npy", 10 + np.arange(60) / 30)
    lab.rows["a"] |= {"signals": "spikes.csv", "sync": "ttl.npy"}
    lab.rows["b"] |= {"signals": "NA"}
    lab.settings["neural"] = {"enabled": True}
    return lab


def test_signals_redo_only_their_own_stages(lab):
    assert set(lab.run()) == NEURAL
    assert Plan.load(lab.project).annotations["a"].metadata == {}
    (lab.root / "spikes.csv").rename(lab.root / "moved.csv")
    lab.rows["a"]["signals"] = "moved.csv"
    assert lab.run() == []
    np.save(lab.root / "ttl.npy", 10.5 + np.arange(60) / 30)
    assert set(lab.run()) == NEURAL
    lab.settings["neural"]["window_s"] = 1
    assert set(lab.run()) == {"neural/a", "report"}


def test_the_columns_are_metadata_until_the_stage_is_on(lab):
    del lab.settings["neural"]
    lab.rows["b"] |= {"events": "two"}
    assert lab.run() == ["report"]
    plan = Plan.load(lab.project)
    assert plan.annotations["b"].metadata["events"] == "two"
    assert "not read until" in plan.recordings["a"].notes[-1] and not plan.recordings["b"].notes


def test_a_fault_spares_all_else(lab):
    lab.run()
    np.save(lab.root / "ttl.npy", 10 + np.arange(64) / 30)
    (line,) = check_project(lab.project).lines()
    assert line.startswith("Recording a: It has no neural results.") and "spans 64 frames" in line
    assert lab.run() == ["report"] and read_json(lab.last.schedule("admit"))["incomplete"]
    assert read_json(lab.project.status("a"))["usable"]
    assert not (lab.project.folder("a") / "neural/units.csv").exists()


@pytest.mark.parametrize("killed", [False, True])
def test_a_failed_job_spares_all_else(lab, killed):
    lab.run(until="admit")
    if killed:
        failures.note_failure(lab.project, [failures.FailedJob("neural/a", 2)], {}, "embedding")
    else:
        with pytest.raises(SystemExit):
            runner._fail(RecordingError(["a"], "Changed."), lab.last, "align/a")
    assert lab.run() == ["report"]
    plan = Plan.load(lab.project)
    assert list(plan.recordings) == ["a", "b"] and list(plan.unusable_signals) == ["a"]


def test_aligned_signals_stand_without_their_files(lab):
    lab.run(until="admit")
    do(Job(Plan.load(lab.project), "align/a"))
    before = check_project(lab.project).plan.signals["a"].contents
    (lab.root / "spikes.csv").rename(lab.root / "moved.csv")
    lab.rows["a"]["signals"] = "moved.csv"
    lab.run(until="admit")
    (lab.root / "moved.csv").unlink()
    assert check_project(lab.project).plan.signals["a"].contents == before
    np.save(lab.root / "ttl.npy", 10.5 + np.arange(60) / 30)
    assert "ttl.npy has changed" in check_project(lab.project).lines()[0]
    lab.rows["a"]["sync"] = "10"
    lab.save()
    assert "moved.csv, which does not exist" in check_project(lab.project).lines()[0]


def test_a_reader_that_crashes_spares_all_else(lab, monkeypatch):
    lab.save()
    monkeypatch.setattr("ethosplat.project.signals.read_activity", lambda source: [][0])
    plan = check_project(lab.project).plan
    assert list(plan.recordings) == ["a", "b"] and "IndexError" in plan.unusable_signals["a"][0]


def test_a_missing_extra_is_named(lab, monkeypatch):
    lab.save()
    monkeypatch.setattr("ethosplat.checks.extras.find_spec", lambda name: name != "pynapple")
    (line,) = check_project(lab.project).lines()
    assert "needs pynapple" in line and "'.[neural]'" in line
