"""A synthetic study of 24 mice, filmed and run through the pipeline with default settings.

Sixteen are controls, four of each coat and size. Eight more, two of each, rear for twice as long.
The sheet's columns ``rearing``, ``coat`` and ``size`` each split 16 of them into groups of eight
that differ in that alone. The model and the classifier learn from the first eight. If asked,
eight more have a lasting hunch, and the column ``back`` sets them against eight controls.
"""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.cohort import STANDARD, film_recording, write_rig

from . import projects

STEPS, SEED, NOISE_MM = 480, 7, 2
NAMES = [f"mouse{index}" for index in range(1, 25)]
LABELED, UNSEEN = NAMES[:8], NAMES[8:]
HUNCHED = [f"mouse{index}" for index in range(25, 33)]
# Added to every pose: a trunk that is a tenth shorter, and arched by 20 degrees.
HUNCH = {"hunch": 0.1, "pelvis": 10, "chest": -10}
SIZES = {"small": 0.92, "large": 1.08}


def traits(index: int) -> tuple[str, str, bool]:
    """Return an animal's coat and size, and whether it rears for long."""
    return ("black", "white")[index % 2], ("small", "large")[index // 2 % 2], 16 < index <= 24


def animal(index: int) -> Mouse:
    """Make one of the mice."""
    coat, size, rears = traits(index)
    rng = np.random.default_rng([SEED, index])
    build = Build.random(rng)
    build = replace(build, size=build.size * SIZES[size])
    mouse = Mouse(build, COATS[coat], STEPS / STANDARD.fps, rng, 2 if rears else 1)
    if f"mouse{index}" in HUNCHED:
        upright = mouse.motion.at
        mouse.motion.at = lambda t: {k: v + HUNCH.get(k, 0) for k, v in upright(t).items()}
    return mouse


def film(folder: Path, index: int) -> None:
    """Film one animal, unless that is done."""
    if not (folder / f"mouse{index}/labels.csv").exists():
        film_recording(folder, index, STEPS, SEED, mouse=animal(index))


def _keypoints(project: Path, index: int) -> str:
    """Write the true joints with noise in each coordinate, as Anipose would, and name the file."""
    file = f"synthetic/mouse{index}/keypoints.csv"
    if not (project / file).exists():
        truth = np.load(project / f"synthetic/truth/mouse{index}/truth.npz")
        joints = np.random.default_rng(index).normal(truth["joints"], NOISE_MM).reshape(STEPS, -1)
        columns = [f"{name}_{axis}" for name in truth["joint_names"] for axis in "xyz"]
        table = pd.DataFrame(joints.round(3), columns=columns).assign(fnum=range(STEPS))
        table.to_csv(project / file, index=False)
    return file


def write(project: Path, hunched: bool = False) -> Path:
    """Film the animals, and write the config and the sheet."""
    names = NAMES + HUNCHED * hunched
    if not (project / "synthetic/calibration.toml").exists():
        write_rig(project / "synthetic")
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(film, project / "synthetic"), range(1, len(names) + 1)))
    rows = ["recording,animal,rig,videos,labels,keypoints,rearing,coat,size,back"]
    for index, name in enumerate(names, 1):
        coat, size, rears = traits(index)
        labels = f"synthetic/{name}/labels.csv" if name in LABELED else ""
        control = "usual" if name in UNSEEN else ""
        groups = "long,,," if rears else f"{control},{coat},{size},{control}"
        groups = ",,,hunched" if name in HUNCHED else groups
        videos, points = f"synthetic/{name}/{{camera}}.mp4", _keypoints(project, index)
        rows.append(f"{name},{name},arena,{videos},{labels},{points},{groups}")
    rig = {"calibration": "synthetic/calibration.toml", "units": "mm"}
    return projects.write(project, {"rigs": {"arena": rig}, "model": {"recordings": LABELED}}, rows)
