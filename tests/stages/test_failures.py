"""Who is blamed for a failed job, what it costs, and what is trained in the meantime."""

import errno
import logging
import os
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from relative import HERE

from ethosplat.errors import InputError, RecordingError
from ethosplat.stages import failures, provisional, runner
from ethosplat.stages.failures import FailedJob, given_up, note_failure, read_failures
from ethosplat.stages.runs import Run
from ethosplat.store.arrays import is_finished
from ethosplat.store.files import read_json
from ethosplat.video.indexing import reading

RIGS = {"a": "box", "b": "box", "c": "cage"}


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def failed(name, tries=2, log=None):
    if log is not None:
        HERE.log(name).parent.mkdir(parents=True, exist_ok=True)
        HERE.log(name).write_text(log)
    return FailedJob(name, tries)


def note(*jobs, posture="embedding"):
    return note_failure(HERE, [*jobs], RIGS, posture)


def run_failing(main, monkeypatch, caplog):
    """Run a job of the recording `a`, and let the workflow note that it failed on each try."""
    monkeypatch.setattr(runner, "dispatch", lambda *_: main())
    caplog.handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    with pytest.raises((SystemExit, Exception)):
        runner.attempt(Run(HERE, "test"), "masks/a/0", 1, {})
    note(failed("masks/a/0", log=caplog.text))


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
    assert read_failures(HERE) == {}
    (problem,) = read_failures(HERE, failures.UNFINISHED)["a"]
    assert cause in problem and "re-encode" not in problem


def test_a_fault_that_a_job_finds_in_its_recording_excludes_that(monkeypatch, caplog):
    run_failing(raising(RecordingError(["a"], "Frame 3 is damaged.")), monkeypatch, caplog)
    assert read_failures(HERE) == {"a": ["Frame 3 is damaged."]}
    assert read_failures(HERE, failures.UNFINISHED) == {}


@pytest.mark.parametrize("error", [InputError("Mend the config."), OSError(errno.EDQUOT, "Full")])
def test_what_the_user_must_mend_is_not_tried_again(error, monkeypatch, caplog):
    run_failing(raising(error), monkeypatch, caplog)
    assert not given_up(HERE) and not failures.tried_once(HERE)
    assert re.search("Mend|quota.*same command again", Run(HERE, "test").messages.read_text())


def test_a_job_is_given_up_only_after_a_second_try():
    note(failed("splat/a/0", 1))
    note(failed("splat/a/1", 1))
    assert not given_up(HERE) and len(failures.tried_once(HERE)) == 2
    note(failed("splat/a/1", 1))
    assert "was killed" in read_failures(HERE, failures.UNFINISHED)["a"][0]


@pytest.mark.parametrize(
    ("job", "posture", "lost"),
    [
        ("learn_skin/a/0123", "embedding", {"a's skin"}),
        ("teach/box", "embedding", {"a", "b"}),
        ("train_detector/box", "embedding", {"the job `train_detector`"}),
        ("fit_morphology", "embedding", {"the job `fit_morphology`"}),
        ("fit_morphology", "pose_code", set()),
        ("train", "embedding", set()),
        ("compile", "embedding", set()),
    ],
)
def test_a_job_that_is_given_up_costs_only_what_needs_it(job, posture, lost):
    blocking = note(failed(job), posture=posture)
    assert given_up(HERE) == lost and bool(blocking) == (not lost)


def test_a_killed_group_costs_only_the_job_that_was_running():
    ended = failed("score/a", log="12:00:00,000 done in 1.5 s, with at most 9 MB")
    note(ended, failed("score/b", log=""), failed("score/c"))
    assert given_up(HERE) == {"b"}


def test_the_check_tells_a_failing_disk_from_a_bad_file():
    excluded = {"killed": ["It was killed."]}
    for name, number in (("disk", errno.EIO), ("folder", errno.EISDIR)):
        with pytest.raises(InputError) as error:
            unreadable(number)()
        excluded[name] = [str(error.value)]
    found = failures.unfinished_among(excluded, {"killed": ["It was killed."]}, {})
    assert set(found) == {"killed", "disk"} and "re-encode" not in str(found)


def give_up(lab, job):
    note_failure(lab.project, [FailedJob(job, 2)], dict.fromkeys(lab.rows, "box"), "embedding")


def parts(lab):
    return {
        file.name.split("-")[0].split(".")[0]
        for file in lab.project.results.rglob("*.safetensors")
        if "outdated" not in file.parts
    }


ALL = "segmenter splat basis morphology detector skin behavior"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("teachers", "missing", "withdrawn"),
    [(["a"], "b", ""), (["b"], "a", "behavior"), (["a", "b"], "b", ALL), ([], "a", ALL)],
)
def test_only_what_would_learn_from_a_missing_recording_is_provisional(
    lab, teachers, missing, withdrawn
):
    shutil.rmtree(lab.project.results)
    lab.settings["model"] = {"recordings": teachers}
    give_up(lab, f"masks/{missing}/0")
    lab.run()
    assert parts(lab) == set(ALL.split())
    provisional.withdraw(lab.project, [missing])  # The same command goes on without it.
    assert parts(lab) == set(ALL.split())
    provisional.withdraw(lab.project)
    assert set(ALL.split()) - parts(lab) == set(withdrawn.split())
    assert all(map(is_finished, lab.project.results.glob("*/*.zarr")))
    other = "ab".replace(missing, "")
    assert (f"masks/{other}/0" in lab.run()) == (withdrawn == ALL)


def test_parts_that_were_trained_before_a_recording_failed_stay_frozen(lab):
    (lab.root / "a.csv").write_text("start,stop,behavior\n0,1,run\n1,2,rear\n")
    before = set(lab.project.results.glob("models/*/*"))
    give_up(lab, "track/b")
    assert "fit_behavior" in lab.run()
    lab.run(until="check")  # The first was killed, so this one withdraws its parts.
    assert set(lab.project.results.glob("models/*/*")) == before
    assert len([*lab.project.outdated.rglob("behavior-*")]) == 1


def test_an_optional_stage_whose_training_is_given_up_is_left_out(lab):
    for job in ("train_detector/box", "fit_morphology", "gallery"):
        give_up(lab, job)
    assert {job for job in lab.run() if "/" not in job} == {"validate", "report"}
    assert len(read_json(lab.project.plan)["skipped"]) == 3
    assert not is_finished(lab.project.store("a", "morphology"))
    assert not {"morphology/a/0", "detect/a/0"} & {*lab.run()}
    assert is_finished(lab.project.store("a", "morphology"))
