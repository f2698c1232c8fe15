"""A synthetic study of six groups of eight mice at 30 fps, with keypoints detected.

Four groups each differ from the controls in one planted effect, and one in size. Every animal of
every group has its own hunch, head tilt, stride and tremor, which spread by a third of the effect.
Half of each group is black, and half white. The model and the classifier learn from four other
mice, and one more is filmed for longer, for the neural signals.
"""

import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import norm

from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.cohort import film_recording, write_rig
from ethosplat.synthetic.phenotype import HEALTHY, Phenotype
from ethosplat.synthetic.studio import Studio

from . import projects

STUDIO = Studio(fps=30)
SEED = 17
STEPS = 600
LONG_STEPS = 5400
GROUP_SIZE = 8
LARGER = 1.15  # the size of the group `large`
EFFECTS = {
    "hunch": ("hunch_deg", 10.0),
    "head_tilt": ("head_tilt_deg", 10.0),
    "short_stride": ("stride", -0.15),
    "tremor": ("tremor_mm", 1.0),
}
"""Each group's field of `Phenotype`, and what is added to it."""

TEACHERS = range(1, 5)
LONG = 5
GROUPS = {
    group: range(LONG + 1 + k * GROUP_SIZE, LONG + 1 + (k + 1) * GROUP_SIZE)
    for k, group in enumerate(["control", *EFFECTS, "large"])
}
EVERYONE = range(1, GROUPS["large"].stop)
SECOND = range(EVERYONE.stop, EVERYONE.stop + 2 * GROUP_SIZE)
"""Other controls and hunched mice, which make a second study."""


def group_of(index: int) -> str:
    """Return an animal's group, which is empty for the teachers and the long recording."""
    if index in SECOND:
        return ("control", "hunch")[SECOND.index(index) // GROUP_SIZE]
    return next((group for group, members in GROUPS.items() if index in members), "")


def coat_of(index: int) -> str:
    """Return an animal's coat."""
    return ("black", "white")[index % 2]


def phenotype(index: int) -> Phenotype:
    """Deal out normal quantiles, so that each group has just the stated mean and spread."""
    if not (group := group_of(index)):
        return HEALTHY
    scores = norm.ppf((np.arange(GROUP_SIZE) + 0.5) / GROUP_SIZE)
    scores /= scores.std(ddof=1)
    place = (index - LONG - 1) % GROUP_SIZE
    rng, values = np.random.default_rng([SEED, 0, index - place]), asdict(HEALTHY)
    for name, (field, effect) in EFFECTS.items():
        own = rng.permutation(scores)[place]
        values[field] += effect * ((name == group) + own / 3)
    return Phenotype(**values | {"tremor_mm": abs(values["tremor_mm"])})


def steps_of(index: int) -> int:
    """Return the length of an animal's recording."""
    return LONG_STEPS if index == LONG else STEPS


def animal(index: int, planted: Phenotype | None = None) -> Mouse:
    """Make one of the mice, with its own phenotype or another."""
    rng = np.random.default_rng([SEED, index])
    build = Build.random(rng)
    if group_of(index) == "large":
        build = replace(build, size=build.size * LARGER)
    seconds, coat = steps_of(index) / STUDIO.fps, COATS[coat_of(index)]
    return Mouse(build, coat, seconds, rng, phenotype=planted or phenotype(index))


def film(folder: Path, index: int) -> None:
    """Film one animal, unless that is done."""
    if not (folder / f"mouse{index}/labels.csv").exists():
        film_recording(folder, index, steps_of(index), SEED, STUDIO, animal(index))


def write(project: Path, animals: range = EVERYONE) -> Path:
    """Film the animals, and write the config and the sheet."""
    if not (project / "synthetic/calibration.toml").exists():
        write_rig(project / "synthetic", STUDIO)
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(film, project / "synthetic"), animals))
    rows = [",".join(["recording,animal,rig,videos,labels", *EFFECTS, "size,coat"])]
    for index in animals:
        name, group = f"mouse{index}", group_of(index)
        labels = f"synthetic/{name}/labels.csv" if index in TEACHERS else ""
        cells = [group if group in ("control", other) else "" for other in [*EFFECTS, "large"]]
        # Half of the controls and half of the large mice make eight of each coat.
        cells.append(coat_of(index) if cells[-1] else "")
        rows.append(
            ",".join([name, name, "arena", f"synthetic/{name}/{{camera}}.mp4", labels, *cells])
        )
    config = {
        "rigs": {"arena": {"calibration": "synthetic/calibration.toml", "units": "mm"}},
        "model": {"recordings": [f"mouse{index}" for index in TEACHERS]},
        "keypoints": {"detect": animals != SECOND},
    }
    return projects.write(project, config, rows)


def run(project: Path) -> Path:
    """Make all that is measured, and none of the report's pictures."""
    made = "behavior.csv", "kinematics.zarr/zarr.json", "strides.csv", "shapes.npz", "floor.png"
    return projects.run(write(project), *(f"results/mouse{k}/{f}" for k in EVERYONE for f in made))


def run_second(first: Path) -> Path:
    """Make the second study's shapes beside the first, with that one's model and no keypoints."""
    project = write(first.with_name(f"{first.name}-second"), SECOND)
    if not (project / "results/models").exists():
        shutil.copytree(first / "results/models", project / "results/models")
    made = "behavior.csv", "kinematics.zarr/zarr.json", "strides.csv", "shapes.npz"
    return projects.run(project, *(f"results/mouse{k}/{f}" for k in SECOND for f in made))
