"""Running the real workflow, as a user does, with little training."""

import re
import subprocess
import sys
from collections import Counter

import numpy as np
import yaml

import ethosplat as package
from ethosplat.store.schema import STORES

BRIEF = {
    "masks": {"keyframes": 4, "iterations": 200},
    "splat": {"iterations": 5, "sample_steps": 24},
}
STEPS = 70
HEADER = "recording,rig,videos,labels,masks,start,stop,keypoints"


def config(data, **rig):
    rig = {"calibration": str(data / "calibration.toml"), "units": "mm", "holdout": ["cam5"]} | rig
    return BRIEF | {"rigs": {"arena": rig}, "chunk_steps": 41}


def row(data, name, labels="", start="", stop=""):
    videos, masks = (f"{data}/{folder}{name}/{{camera}}.mp4" for folder in ("", "truth/"))
    keypoints = f"{data}/{name}/keypoints.csv" if labels else ""
    return f"{name},arena,{videos},{labels},{masks},{start},{stop},{keypoints}"


def write_project(project, config, *sheet):
    (project / "config").mkdir(parents=True, exist_ok=True)
    (project / "config/config.yaml").write_text(yaml.safe_dump(config))
    (project / "config/recordings.csv").write_text("\n".join(sheet) + "\n")
    return project


def command(*arguments):
    if arguments[0] == "run" and not {"--cores", "--profile"} & {*arguments}:
        arguments += ("--cores", 1)
    return [sys.executable, "-m", "ethosplat", *map(str, arguments)]


def rules_run(project):
    """How often each rule finished in the last run, by Snakemake's log."""
    log = (project / "results/logs/workflow.log").read_text()
    return Counter(re.findall(r"Finished jobid: \d+ \(Rule: (?!all|result)(\w+)", log))


def ethosplat(*arguments, status=0):
    """Run the command, check its exit status, and return all that it printed."""
    done = subprocess.run(
        command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == status, done.stdout[-6000:]
    return done.stdout


def run(project, *arguments):
    """Run the workflow, and name the rules that ran after the check and the admission."""
    ethosplat("run", "-d", project, *arguments)
    return set(rules_run(project)) - {"check", "admit"}


def dates(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}


def shards(folder):
    """The dates of the files that chunk jobs write, by their names."""
    found = {file.relative_to(folder).as_posix(): date for file, date in dates(folder).items()}
    chunked = r"(.*/)?(masks|splats|embedding)\.zarr/(?!step/)\w+/c\..*"
    return {name: date for name, date in found.items() if re.fullmatch(chunked, name)}


def assert_same_results(folder, reference, tolerance=0.0, unmade=()):
    """Compare two recordings' stores. The tolerance is a share of each variable's range."""
    ours, theirs = package.open(folder), package.open(reference)
    lacking = {name for store in ("keypoints", *unmade) for name in STORES[store]}
    assert set(ours) == set(theirs) - lacking
    for name in ours:
        a, b = (np.asarray(dataset[name], float) for dataset in (ours, theirs))
        np.testing.assert_allclose(
            a, b, 0, tolerance * np.nanmax(np.abs(b), initial=0), err_msg=name
        )
