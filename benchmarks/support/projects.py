"""The benchmarks' projects. Each is run once, and later benchmarks find it finished."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml
from support.relative import HERE

MOUSE = "mouse"
CAMERAS = {f"Camera{letter}": f"cam{k}" for k, letter in enumerate("RLEUS", 1)}
SEEN, UNSEEN, SYNTHETIC_HOLDOUT = ["mouse1", "mouse2"], ["mouse3", "mouse4"], "cam5"


def parser(description: str) -> argparse.ArgumentParser:
    """Return a parser that knows where the real data and the projects are."""
    made = argparse.ArgumentParser(description=description)
    data = Path(__file__).resolve().parents[3] / "shared/data"
    made.add_argument("--data", type=_absolute, default=data, help="holds cylinder_mouse")
    made.add_argument("--runs", type=_absolute, default="runs", help="where projects are kept")
    return made


def _absolute(text: str) -> Path:
    return Path(text).resolve()


def write(project: Path, config: dict, sheet: Iterable[str]) -> Path:
    """Write a project's config and sheet."""
    (project / "config").mkdir(parents=True, exist_ok=True)
    (project / "config/config.yaml").write_text(yaml.safe_dump(config))
    (project / "config/recordings.csv").write_text("\n".join(sheet) + "\n")
    return project


def run(project: Path, *arguments: object, command: str = "run") -> Path:
    """Bring a project up to date."""
    words = [sys.executable, "-m", "ethosplat", command, "-d", project, *arguments]
    subprocess.run(list(map(str, words)), check=True, stdout=sys.stderr)
    return project


def run_all(projects: list[Path], target: Path) -> None:
    """Make the same result in several projects, sharing out the cores."""
    cores = os.cpu_count() or 1
    each = max(1, cores // len(projects))
    with ThreadPoolExecutor(cores // each) as pool:
        list(pool.map(lambda project: run(project, target, "--cores", each), projects))


def cylinder(project: Path, data: Path, holdout: list[str], ignore: Iterable[str] = ()) -> Path:
    """Write a project on the real mouse, with default settings."""
    folder = data / "cylinder_mouse"
    if not (folder / "targets").is_dir():
        sys.exit(f"{data} does not hold cylinder_mouse. Give the folder that does with --data.")
    rig = {"calibration": str(folder / "{camera}_params.mat"), "units": "mm"}
    rig |= {"cameras": CAMERAS, "holdout": holdout, "ignore": [*ignore]}
    row = f'{MOUSE},cylinder,"{folder}/Videos/{{camera}}/*/*.mp4",30'
    return write(project, {"rigs": {"cylinder": rig}}, ["recording,rig,videos,fps", row])


def cylinder_pairs(runs: Path, data: Path, pairs: list[str]) -> dict[str, Path]:
    """Write a project for each pair such as ``LR``, and one for ``four``. All hold CameraE out."""
    made = {"four": cylinder(runs / "without-CameraE", data, ["CameraE"])}
    for pair in pairs:
        ignore = [name for name in CAMERAS if name[-1] not in f"{pair}E"]
        made[pair] = cylinder(runs / f"pair-{pair}", data, ["CameraE"], ignore)
    return made


def cylinder_splats(runs: Path, data: Path, cameras: list[str]) -> dict[str, Path]:
    """Make the real mouse's splats once for each held-out camera."""
    projects = {name: cylinder(runs / f"without-{name}", data, [name]) for name in cameras}
    run_all([*projects.values()], HERE.store(MOUSE, "splats") / "zarr.json")
    return projects


def homecage_track(runs: Path, folder: Path) -> Path:
    """Track the real mouse in its home cage."""
    # The mouse keeps still for all of its 120 steps, so few keyframes show all there is.
    config = {"masks": {"keyframes": 8, "iterations": 600}}
    config["rigs"] = {"cage": {"calibration": str(folder / "calibration.toml"), "units": "mm"}}
    sheet = ["recording,rig,videos", f"{MOUSE},cage,{folder}/{{camera}}/*.mp4"]
    project = write(runs / "homecage", config, sheet)
    return run(project, HERE.store(MOUSE, "track") / "zarr.json", "--cores", 1)


def synthetic_splats(runs: Path) -> Path:
    """Make the splats of four synthetic mice, with default settings and a model of two of them."""
    rig = {"calibration": "synthetic/calibration.toml", "units": "mm"}
    config = {
        "synthetic": {"animals": 4, "steps": 300, "seed": 4},
        "rigs": {"arena": rig | {"holdout": [SYNTHETIC_HOLDOUT]}},
        "model": {"recordings": SEEN},
    }
    rows = [f"{name},arena,synthetic/{name}/{{camera}}.mp4" for name in SEEN + UNSEEN]
    project = write(runs / "synthetic", config, ["recording,rig,videos", *rows])
    return run(project, *(HERE.store(name, "splats") / "zarr.json" for name in SEEN + UNSEEN))
