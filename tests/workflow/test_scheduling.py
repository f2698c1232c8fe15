"""What the real Snakemake runs, side by side and with how many threads, if jobs are stand-ins."""

import hashlib
import json
import os
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from lab import ethosplat, rules_run
from rehearsal import Lab

# Python runs this as the fork server starts. The machine has two cards that hold one job each.
STAND_INS = """
import json, os, pathlib, sys, time, types
if "ethosplat.stages.forkserver" in sys.orig_argv:
    sys.path += {path!r}
    import rehearsal
    from ethosplat import pretrained
    from ethosplat.stages import cards, execute, gates, runner, setup

    def do(job):
        start = time.time()
        time.sleep(0.2 * (job.stage.name == "masks"))
        card = os.environ.get("CUDA_VISIBLE_DEVICES")
        with open("jobs.txt", "a") as file:
            print(json.dumps([job.name, job.threads, card, start, time.time()]), file=file)
        return rehearsal.stand_in(job)

    execute.do, pretrained.folder, runner.usable_cores = do, lambda *_: None, lambda: 64
    gates.choose_device = lambda wanted: "cuda" if wanted == "cuda" else "cpu"
    gates.find_cards = lambda: cards.Cards(["0", "1"], 2)
    setup.compile = lambda *_, **__: None
    warmed = pathlib.Path("warmed")
    warmup = types.SimpleNamespace(compile_usual=lambda: warmed.write_text(str(os.nice(0))))
    sys.modules["ethosplat.stages.warmup"] = warmup
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    lab = Lab(tmp_path)
    lab.settings = {"chunk_steps": 20}
    lab.film(), lab.save()
    package = Path(sys.modules["ethosplat"].__file__).resolve().parent
    links = tmp_path / ".snakemake/ethosplat" / hashlib.sha256(bytes(package)).hexdigest()[:12]
    links.mkdir(parents=True)
    (links / "sitecustomize.py").write_text(STAND_INS.format(path=sys.path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lab


def jobs_of(lab, *arguments):
    ethosplat("run", "-d", lab.root, *arguments)
    lines = (lab.root / "jobs.txt").read_text().splitlines()
    return {name: facts for name, *facts in map(json.loads, lines)}


def test_a_new_recordings_behavior_takes_only_its_own_jobs_and_the_idle_cores(lab):
    lab.run()
    lab.rows["new"] = {"videos": "spare/{camera}.mp4"}
    lab.save()
    jobs = jobs_of(lab, "results/new/behavior.csv", "--cores", 6)
    once = dict.fromkeys(("check", "screen", "admit", "track", "measure", "behavior"), 1)
    assert rules_run(lab.root) == once | dict.fromkeys(("masks", "splat", "embed", "seal"), 3)
    threads = {name: jobs[name][0] for name in ("screen/new", "masks/new/0", "track/new")}
    assert threads == {"screen/new": 6, "masks/new/0": 2, "track/new": 1}
    assert not (lab.root / "warmed").exists()


def test_the_screens_last_round_leaves_no_core_idle(lab):
    lab.rows["new"] = {"videos": "spare/{camera}.mp4"}
    lab.save()
    jobs = jobs_of(lab, "--until", "screen", "--cores", len(lab.rows) - 1)
    threads = sorted(facts[0] for name, facts in jobs.items() if name.startswith("screen/"))
    assert threads == [1] * (len(lab.rows) - 1) + [len(lab.rows) - 1] and threads[-1] > 1


def test_many_cores_put_no_more_jobs_on_a_card_than_it_holds(lab):
    jobs = jobs_of(lab, "--until", "embed", "--cores", 64, "--config", "device=cuda")
    for card in ("0", "1"):
        spans = sorted(facts[2:] for facts in jobs.values() if facts[1] == card)
        assert len(spans) > 1 and all(one[1] < other[0] for one, other in pairwise(spans))
    assert all(jobs[f"masks/a/{chunk}"][1] for chunk in range(3))
    assert not jobs["track/a"][1] and not jobs["embed/a/0"][1]
    # It is the project's first run. Compiling gives way to the jobs.
    assert int((lab.root / "warmed").read_text()) >= min(os.nice(0) + 1, 19)
