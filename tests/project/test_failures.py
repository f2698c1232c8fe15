"""Who is blamed for a failed job, what it costs, and what is trained in the meantime."""

import errno
import logging
import os
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from relative import HERE

from ethosplat.errors import InputError, RecordingError
from ethosplat.project.config import Config, ModelConfig
from ethosplat.project.plan import Annotations, Plan
from ethosplat.stages import failures, provisional
from ethosplat.stages import runner as job
from ethosplat.stages.failures import FailedJob, given_up, note_failure, read_failures
from ethosplat.video.indexing import reading

RIGS = {"a": "box", "b": "box", "c": "cage"}
DIGEST = "0" * 12


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(job, "_set_up", lambda threads: threads)


def failed(stage, tries=2, log=None, **wildcards):
    file = Path(f"{stage}{len(list(Path().iterdir()))}.log")
    if log is not None:
        file.write_text(log)
    return FailedJob(stage, wildcards, file, tries)


def run_failing(main, monkeypatch, caplog):
    """Run a job of the recording `a`, and let the workflow note that it failed on each try."""
    monkeypatch.setattr(sys, "argv", ["masks.py", "recording=a", "chunk=0"])
    caplog.handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    with pytest.raises((SystemExit, Exception)):
        job.run(lambda _: main())
    note_failure([failed("masks", log=caplog.text, recording="a", chunk="0")], RIGS, "embedding")


def raising(error):
    def main():
        raise error

    return main


def unreadable(number):
    def main():
        try:
            with reading(Path("a.mp4")):
                raise OSError(number, os.strerror(number))
        except InputError as error:
            raise RecordingError(["a"], str(error)) from None

    return main


@pytest.mark.parametrize(
    ("main", "cause"),
    [
        (lambda: torch.empty(1 << 60, dtype=torch.uint8), "RuntimeError: "),
        (lambda: np.empty(1 << 60, np.uint8), "MemoryError"),
        (raising(torch.OutOfMemoryError("CUDA out of memory.")), "CUDA out of memory. See"),
        (raising(torch.AcceleratorError("CUDA error: launch failure\nmore")), "failure. See"),
        (raising(cv2.error("Insufficient memory")), "Insufficient memory"),
        (raising(RuntimeError("can't start new thread")), "new thread"),
        (unreadable(errno.ENOMEM), os.strerror(errno.ENOMEM)),
        (unreadable(errno.ESTALE), os.strerror(errno.ESTALE)),
    ],
)
def test_the_machines_faults_are_not_the_recordings(main, cause, monkeypatch, caplog):
    run_failing(main, monkeypatch, caplog)
    assert read_failures() == {}
    (problem,) = read_failures(outcome=failures.UNFINISHED)["a"]
    assert cause in problem and "re-encode" not in problem


def test_a_fault_that_a_job_finds_in_its_recording_excludes_that(monkeypatch, caplog):
    run_failing(raising(RecordingError(["a"], "Frame 3 is damaged.")), monkeypatch, caplog)
    assert read_failures() == {"a": ["Frame 3 is damaged."]}
    assert read_failures(outcome=failures.UNFINISHED) == {}


@pytest.mark.parametrize("error", [InputError("Mend the config."), OSError(errno.ENOSPC, "Full")])
def test_what_the_user_must_mend_is_not_tried_again(error, monkeypatch, caplog):
    run_failing(raising(error), monkeypatch, caplog)
    assert not given_up(Path()) and not failures.tried_once(Path())


def test_a_job_is_given_up_only_after_a_second_try():
    note_failure([failed("splat", 1, recording="a", chunk="0")], RIGS, "embedding")
    note_failure([failed("splat", 1, recording="a", chunk="1")], RIGS, "embedding")
    assert not given_up(Path()) and len(failures.tried_once(Path())) == 2
    note_failure([failed("splat", 1, recording="a", chunk="1")], RIGS, "embedding")
    assert "was killed" in read_failures(outcome=failures.UNFINISHED)["a"][0]


@pytest.mark.parametrize(
    ("stage", "wildcards", "posture", "lost"),
    [
        ("learn_skin", {"recording": "a"}, "embedding", {"a's skin"}),
        ("teach", {"rig": "box"}, "embedding", {"a", "b"}),
        ("train_detector", {"rig": "box"}, "embedding", {"the job `train_detector`"}),
        ("fit_morphology", {}, "embedding", {"the job `fit_morphology`"}),
        ("fit_morphology", {}, "morphology", set()),
        ("train", {}, "embedding", set()),
    ],
)
def test_a_job_that_is_given_up_costs_only_what_needs_it(stage, wildcards, posture, lost):
    blocking = note_failure([failed(stage, **wildcards)], RIGS, posture)
    assert given_up(Path()) == lost and bool(blocking) == (not lost)


def test_a_killed_group_costs_only_the_job_that_was_running():
    group = [
        failed("score", log="12:00:00,000 done in 1.5 s, with at most 9 MB", recording="a"),
        failed("score", log="", recording="b"),
        failed("score", recording="c"),
    ]
    note_failure(group, RIGS, "embedding")
    assert given_up(Path()) == {"b"}


def test_the_check_tells_a_failing_disk_from_a_bad_file():
    excluded = {"killed": ["It was killed."]}
    for name, number in (("disk", errno.EIO), ("folder", errno.EISDIR)):
        with pytest.raises(InputError) as error:
            unreadable(number)()
        excluded[name] = [str(error.value)]
    found = failures.unfinished_among(excluded, {"killed": ["It was killed."]})
    assert set(found) == {"killed", "disk"} and "re-encode" not in str(found)


def make(*files):
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(file.name)
    return files


def finish(name):
    return make(*(HERE.store(name, k) / "zarr.json" for k in ("splats", "embedding", "behavior")))


def watch(running, unfinished, chosen=(), labeled=()):
    notes = {
        name: Annotations(animal=name, rig=rig, labels="l.csv" if name in labeled else None)
        for name, rig in (running | unfinished).items()
    }
    config = Config.model_construct(model=ModelConfig(name="m", recordings=[*chosen]))
    plan = {"recordings": running, "annotations": notes, "unfinished": [*unfinished]}
    provisional.watch_training(Plan.model_construct(config=config, **plan))


@pytest.mark.parametrize(
    ("chosen", "labeled", "withdrawn"),
    [
        ("a", "a", ""),
        ("a", "b", "behavior"),
        ("c", "c", "segmenter"),  # No recording of its rig is chosen, so all teach the segmenter.
        ("c", "a", "segmenter behavior"),
        ("ab", "", "segmenter splat basis behavior"),
    ],
)
def test_a_part_that_never_learns_from_the_missing_recording_is_frozen(chosen, labeled, withdrawn):
    watch({"a": "box", "c": "cage"}, {"b": "box"}, chosen, labeled)
    parts = {name: HERE.model_file("m", f"{name}.safetensors") for name in ("splat", "basis")}
    parts |= {"segmenter": HERE.segmenter("m", "box"), "behavior": HERE.classifier("m", DIGEST)}
    make(*parts.values())
    results = finish("c")
    provisional.retire_provisional([])
    assert {name for name, file in parts.items() if not file.exists()} == set(withdrawn.split())
    assert results[0].exists() == ("splat" not in withdrawn)


@pytest.mark.parametrize("ended", [True, False])
def test_only_what_was_trained_without_a_recording_is_provisional(ended):
    kept = make(HERE.model_file("m", "splat.safetensors"), HERE.classifier("m", "1" * 12))
    watch({"a": "box", "c": "cage"}, {"b": "box"})
    kept += make(HERE.segmenter("m", "cage"), HERE.detector("m", "cage", DIGEST))
    made = make(HERE.model_file("m", "basis.safetensors"), HERE.classifier("m", DIGEST))
    made += make(HERE.detector("m", "box", DIGEST), HERE.morphology("m", DIGEST))
    results = finish("c")
    provisional.retire_provisional(["b", "a"])  # The same command goes on, without one more.
    assert all(file.exists() for file in (*made, *results))
    if ended:
        provisional.withdraw()
        assert all(file.exists() for file in results) and not any(file.exists() for file in made)
        kept += make(HERE.classifier("m", "2" * 12))  # The user has copied it here since.
    provisional.retire_provisional([])
    assert set(HERE.model_file("m", "").iterdir()) == set(kept)
    assert {f.name for f in HERE.outdated.rglob("*.safetensors")} == {f.name for f in made}
    assert [file.exists() for file in results] == [True, False, False]


def test_a_rig_that_was_surveyed_without_a_recording_is_surveyed_again():
    samples = make(*(HERE.rig_file(rig, "sample.zarr") / "zarr.json" for rig in ("box", "cage")))
    watch({"a": "box"}, {"b": "box", "c": "cage"})
    samples[0].write_text("another sample")
    provisional.retire_provisional([])
    assert [file.exists() for file in samples] == [False, True]
