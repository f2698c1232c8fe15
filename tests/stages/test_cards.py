"""Sharing out GPUs, which are made up."""

import json
import os
import subprocess
import sys

import pytest

from ethosplat.stages import cards, execute, gates, runner
from ethosplat.stages.runs import Run

LARGE, SMALL, DISPLAY = ["H100", 85e9], ["RTX 3060", 12.6e9], ["GT 710", 1e9]


def simulate(monkeypatch, visible, found):
    monkeypatch.setattr(cards, "_LIST", f"print('a warning'); print({json.dumps(found)!r})")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    if visible is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


@pytest.mark.parametrize(
    ("visible", "found", "names", "jobs"),
    [
        (None, [LARGE] * 3, ["0", "1", "2"], 24),
        (None, [SMALL, DISPLAY, SMALL], ["0", "2"], 8),
        ("3, 1", [SMALL] * 2, ["3", "1"], 8),
        ("GPU-8a,9,GPU-0f", [DISPLAY], ["GPU-8a"], 1),  # CUDA stops at one that is not there.
    ],
)
def test_the_visible_cards_of_the_probed_model_are_used(monkeypatch, visible, found, names, jobs):
    simulate(monkeypatch, visible, found)
    assert cards.find_cards() == (names, jobs)


def test_cards_that_cannot_be_listed_leave_the_probed_one(monkeypatch):
    monkeypatch.setattr(cards, "_LIST", "raise SystemExit(1)")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    assert cards.find_cards() == (["2"], 1)


def test_jobs_spread_evenly_and_a_killed_one_frees_its_card(tmp_path):
    program = """
import os, pathlib, sys
from ethosplat.stages import cards, runs
cards.take_card(runs.Run(runs.Project(pathlib.Path(sys.argv[1])), "x"), ["5", "2", "7"])
print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True), sys.stdin.read()
"""

    def start():
        words = [sys.executable, "-c", program, tmp_path]
        return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    taken = {job: int(job.stdout.readline()) for job in [start() for _ in range(6)]}
    assert sorted(taken.values()) == [2, 2, 5, 5, 7, 7]
    killed = next(job for job, card in taken.items() if card == 7)
    killed.kill(), killed.wait()
    assert int(start().communicate()[0]) == 7
    for job in taken:
        job.communicate()


@pytest.mark.parametrize(("cluster", "card"), [(False, "4"), (True, "4,6")])
def test_a_job_sees_one_card_unless_a_cluster_has_chosen(lab, monkeypatch, cluster, card):
    simulate(monkeypatch, "4,6", [SMALL] * 2)
    for choice in ("choose_device", "choose_for_cluster"):
        monkeypatch.setattr(gates, choice, lambda wanted: "cuda")
    seen = []

    def note(job, forced):
        seen.append((job.device_name, os.environ["CUDA_VISIBLE_DEVICES"]))

    monkeypatch.setattr(execute, "execute", note)
    gates.check(run := Run(lab.project, "x"), {}, cluster=cluster)
    runner.dispatch(run, "track/a", 1, {"gpu": False})
    runner.dispatch(run, "masks/a/0", 1, {"gpu": True})
    assert seen == [("cpu", "4,6"), ("cuda", card)]
