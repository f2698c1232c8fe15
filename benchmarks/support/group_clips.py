"""The synthetic groups that are scored, their films, and their projects."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from support import in_process, projects
from support.relative import HERE

from ethosplat.synthetic.cohort import STANDARD, film_group, film_recording, member_names, write_rig
from ethosplat.synthetic.group import Group

_OVERHEAD = STANDARD.cameras[-1]
_RIG = {"units": "mm", "holdout": [projects.SYNTHETIC_HOLDOUT]}


@dataclass(frozen=True)
class Clip:
    """A group of one coat and one build. The animal ``lone`` is also filmed by itself."""

    name: str
    count: int
    steps: int
    seed: int
    coat: str
    twins: bool = False
    lone: int | None = None

    @property
    def animals(self) -> list[str]:
        """The names of its recordings."""
        return member_names(self.name, self.count)

    def group(self) -> Group:
        """Make its animals."""
        seconds, coats = self.steps / STANDARD.fps, [self.coat] * self.count
        return Group.numbered(self.count, seconds, self.seed, coats, twins=self.twins)


CLIPS = {
    "test": [
        Clip("black", 2, 900, 100, "black", lone=0),
        Clip("agouti", 2, 900, 101, "agouti"),
        Clip("gray", 2, 900, 102, "gray"),
        Clip("white-twins", 2, 900, 103, "white", twins=True, lone=1),
        Clip("black-twins", 2, 900, 104, "black", twins=True),
        Clip("three", 3, 600, 105, "agouti"),
        Clip("four", 4, 600, 106, "black"),
    ],
    "tune": [
        Clip("black", 2, 600, 2, "black"),
        Clip("twins", 2, 600, 1, "agouti", twins=True, lone=1),
        Clip("four", 4, 300, 1, "gray"),
    ],
}


def film(films: Path, clip: Clip) -> None:
    """Film a clip and its lone animal, unless they are there."""
    if not (films / "calibration.toml").exists():
        write_rig(films)
    if not (films / clip.name / f"{clip.animals[-1]}.labels.csv").exists():
        film_group(films, clip.name, clip.group(), clip.steps)
    lone = films / f"{clip.name}-alone"
    if clip.lone is not None and not (lone / "mouse1/labels.csv").exists():
        film_recording(lone, 1, clip.steps, clip.seed, mouse=clip.group().mice[clip.lone])


def lone_model(runs: Path) -> Path:
    """Return the project whose model has learned from four lone mice, one of each coat."""
    project, names = runs / "single", [f"mouse{k}" for k in range(1, 5)]
    if (project / HERE.basis("default")).exists():
        return project
    config = {
        "synthetic": {"animals": 4, "steps": 240, "seed": 4},
        "rigs": {"arena": {"calibration": "synthetic/calibration.toml"} | _RIG},
    }
    rows = [f"{name},arena,synthetic/{name}/{{camera}}.mp4" for name in names]
    projects.write(project, config, ["recording,rig,videos", *rows])
    return projects.run(project, *(HERE.store(name, "embedding") / "zarr.json" for name in names))


def write_group(
    project: Path, config: dict, videos: str, clicks: Mapping[str, tuple[str, np.ndarray]]
) -> None:
    """Write one group's project, with each animal's click at step 0: a camera and a pixel."""
    (rig,) = config["rigs"]
    rows = [f'{name},{rig},"{videos}",group' for name in clicks]
    projects.write(project, config, ["recording,rig,videos,together", *rows])
    fixes = [
        f"{name},{camera},0,,click,{x:.0f},{y:.0f}\n" for name, (camera, (x, y)) in clicks.items()
    ]
    (project / HERE.fixes).write_text("".join(["recording,camera,start,stop,action,x,y\n", *fixes]))


def run_group(project: Path, films: Path, clip: Clip, model: Path | None) -> None:
    """Run a clip to its social measures. Without a ``model``, it teaches its own."""
    pixels = _OVERHEAD.project(np.array([pose.center for pose in clip.group().poses(0)]))
    clicks = {name: (_OVERHEAD.name, at) for name, at in zip(clip.animals, pixels, strict=True)}
    write_group(project, _config(films), f"{films / clip.name}/{{camera}}.mp4", clicks)
    targets = [f"social/{name}" for name in clip.animals]
    if model:
        in_process.lend_model(model, project)
        targets += [f"seal/{name}/embedding" for name in clip.animals]
    in_process.finish(project, targets)


def run_lone(project: Path, films: Path, clip: Clip, model: Path) -> None:
    """Run a clip's lone animal, as the recording ``mouse``, as far as its group."""
    row = f'mouse,arena,"{films / clip.name}-alone/mouse1/{{camera}}.mp4"'
    projects.write(project, _config(films), ["recording,rig,videos", row])
    in_process.lend_model(model, project)
    in_process.finish(project, ["measure/mouse", "seal/mouse/embedding"])


def _config(films: Path) -> dict:
    return {"rigs": {"arena": {"calibration": str(films / "calibration.toml")} | _RIG}}
