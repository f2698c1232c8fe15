"""How many steps with a second animal are invalid for that reason, and how many others stay valid.

Synthetic scenes run through the workflow with the demo's settings, as far as their tracks.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from support import projects
from support.company import Accompanied, beside, mirrored
from support.relative import HERE

from ethosplat.synthetic.animal import Mouse, Pose
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.cohort import STANDARD, film_recording, write_rig

STEPS = 180
VISIT = range(60, 120)
PAIRS = ("like", "agouti", "white", "touching", "visit")
CROWDS = ("three", "five")
SINGLES = ("mirror", "corner", "object", "large")
# What each project's rig learns from, where its masks come from, and what it is scored on.
ARMS = {
    "taught on one": ("alone", "distilled", PAIRS + SINGLES),
    "imported": ("alone", "import", ("like", "touching", "visit", "mirror", "corner", "large")),
    "taught on like": ("like", "distilled", ("like",)),
    "taught on agouti": ("agouti", "distilled", ("agouti", "visit")),
    **{f"taught on {name}": (name, "distilled", (name,)) for name in CROWDS},
    "imported like": ("like", "import", ("like",)),
}


def mouse(seed: int, number: int, coat: str, **build: float) -> Mouse:
    """Make an animal that moves for the whole scene."""
    rng = np.random.default_rng([seed, number])
    return Mouse(Build(**build), COATS[coat], STEPS / STANDARD.fps, rng)


def block(pose: Pose) -> Pose:
    """Press a mesh into a dark cube of 34 mm that stands near the wall, as a novel object does."""
    rays = pose.vertices - pose.center
    rays = (rays / np.abs(rays).max(1, keepdims=True)).astype(np.float32)
    return replace(pose, vertices=17 * rays + np.float32([-85, 85, 17]), normals=rays / 1.5)


def scenes(seed: int) -> dict[str, Mouse]:
    """Return what each scene films. Animals that go their own ways also cross each other."""
    make = partial(mouse, seed)
    black, agouti, white = make(1, "black"), make(2, "agouti"), make(3, "white")
    crowd = black, make(5, "black"), make(6, "black"), agouti
    thing, (x, y, _) = block(black.pose(0)), np.eye(3)
    others: dict[str, Callable[[float, Pose], list[Pose]]] = {
        "alone": lambda t, own: [],
        "like": lambda t, own: [black.pose(t)],
        "agouti": lambda t, own: [agouti.pose(t)],
        "white": lambda t, own: [white.pose(t)],
        "touching": lambda t, own: [beside(black.pose(t), own, 8, 27)],
        "visit": lambda t, own: [agouti.pose(t)] * (round(t * STANDARD.fps) in VISIT),
        "mirror": lambda t, own: [mirrored(own, x, 115)],
        "corner": lambda t, own: [
            mirrored(own, x, 115),
            mirrored(own, y, 115),
            mirrored(mirrored(own, x, 115), y, 115),
        ],
        "object": lambda t, own: [thing],
        "three": lambda t, own: [other.pose(t) for other in crowd[:2]],
        "five": lambda t, own: [other.pose(t) for other in crowd],
    }
    made = {n: Accompanied(make(10 + k, "black"), f) for k, (n, f) in enumerate(others.items())}
    return made | {"large": make(4, "black", size=1.15, girth=1.2)}


def tracks(folder: Path, arm: str) -> dict[str, pd.DataFrame]:
    """Run one arm's project."""
    taught, method, scored = ARMS[arm]
    config = {
        "rigs": {
            "arena": {"calibration": "../calibration.toml", "units": "mm", "ignore": ["cam5"]}
        },
        "model": {"recordings": [taught]},
        "masks": {"method": method, "keyframes": 8, "iterations": 450},
        "splat": {"sample_steps": 80},
    }
    rows = [
        f"{name},arena,../{name}/mouse1/{{camera}}.mp4,../{name}/truth/mouse1/{{camera}}.mp4"
        for name in dict.fromkeys([taught, *scored])
    ]
    project = folder / arm.replace(" ", "-")
    files = {name: (HERE.folder(name) / "track.csv") for name in scored}
    projects.write(project, config, ["recording,rig,videos,masks", *rows])
    tracks = [HERE.store(name, "track") / "zarr.json" for name in scored]
    projects.run(project, *tracks, "--cores", 1)
    return {name: pd.read_csv(project / file) for name, file in files.items()}


def main() -> None:
    """Print each scene's shares, and then the worst of them as JSON."""
    parser = projects.parser(__doc__)
    parser.add_argument("--seed", type=int, default=2, help="draws the animals' motion")
    options = parser.parse_args()
    folder = options.runs / f"second-animal-{options.seed}"
    if not (folder / "calibration.toml").exists():
        write_rig(folder)
    for name, animal in scenes(options.seed).items():
        if not (folder / name / "mouse1/labels.csv").exists():
            film_recording(folder / name, 1, STEPS, mouse=animal)
    rows = {}
    for arm in ARMS:
        for name, track in tracks(folder, arm).items():
            several = range(STEPS * (name in PAIRS + CROWDS))
            pair = track.step.isin(VISIT if name == "visit" else several)
            second = track.reason == "second animal"
            truth = np.load(folder / name / "truth/mouse1/truth.npz")["center"]
            astray = np.linalg.norm(track.loc[:, "x_mm":"z_mm"] - truth, axis=1) > 15
            rows[arm, name] = {
                "found": second[pair].mean(),
                "false_alarms": second[~pair].mean(),
                "valid_alone": track.valid[~pair].mean(),
                "valid_and_astray": astray.mean(),
            }
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string(na_rep=""))
    worst = table.agg(
        {"found": "min", "false_alarms": "max", "valid_alone": "min", "valid_and_astray": "max"}
    )
    print(json.dumps(worst.round(3).to_dict()))


if __name__ == "__main__":
    main()
