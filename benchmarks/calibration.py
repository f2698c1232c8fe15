"""Our board calibration beside aniposelib's, on the home cage's ChArUco videos.

Both calibrate on the even frames and are scored on the odd ones. aniposelib is installed in an
environment of its own, since it brings jax and another build of OpenCV.
"""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import cv2
import numpy as np
from support import projects

from ethosplat.board.description import Board
from ethosplat.board.observations import search
from ethosplat.board.solving import solve
from ethosplat.board.sources import open_sources
from ethosplat.rig.calibration import read_calibration
from ethosplat.rig.camera import Camera
from ethosplat.rig.triangulate import triangulate

BOARD = Board(8, 11, 24, 18.75, "DICT_4X4_1000")
ANIPOSELIB = "aniposelib==0.8.0"
SEEDS = [0, 1, 2]  # Its bundle adjustment draws random samples. Ours draws none.
ROW = "{:20}{:9.3f}{:11.3f}{:8.3f}{:13.3f}{:11.3f}{:14.3%}{:11}"


def score(cameras: list[Camera], corners: np.ndarray) -> dict[str, float]:
    """Score cameras on (C, F, N, 2) corners, of which none is left out as an outlier.

    The plain errors reproject what all cameras triangulate. ``transfer_px`` projects into each
    camera what the others triangulate. A square is the mean distance between neighboring
    triangulated corners.
    """
    origins = np.array([camera.position for camera in cameras])
    rays = np.stack([c.rays(own) for c, own in zip(cameras, corners, strict=True)], axis=-2)

    def located(weights: np.ndarray) -> np.ndarray:
        return np.array([[triangulate(origins, ray, weights) for ray in view] for view in rays])

    def misses(n: int, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(cameras[n].project(points) - corners[n], axis=-1)

    points = located(np.ones(len(cameras)))
    errors = np.array([misses(n, points) for n in range(len(cameras))])
    transfer = [misses(n, located(others)) for n, others in enumerate(1 - np.eye(len(cameras)))]
    grid = points[:, BOARD.grid]
    sides = [np.linalg.norm(np.diff(grid, axis=axis), axis=-1).ravel() for axis in (1, 2)]
    square_mm = np.nanmean(np.concatenate(sides))
    return {
        "mean_px": np.nanmean(errors),
        "median_px": np.nanmedian(errors),
        "rms_px": np.sqrt(np.nanmean(errors**2)),
        "transfer_px": np.nanmean(transfer),
        "square_mm": square_mm,
        "square_error": abs(square_mm / BOARD.square_mm - 1),
    }


def unreached(cameras: list[Camera], corners: np.ndarray) -> np.ndarray:
    """Return (C, F, N) which corners lie past the fold of a lens model, and so have no ray."""
    rays = np.array([camera.rays(own) for camera, own in zip(cameras, corners, strict=True)])
    return np.isnan(rays[..., 0]) & np.isfinite(corners[..., 0])


def run_aniposelib(environment: Path, folder: Path, job: dict) -> None:
    """Install aniposelib if need be, and let it calibrate on the frames in ``folder``."""
    python = environment / "bin/python"
    if not python.exists():
        venv.create(environment, with_pip=True)
    script = Path(__file__).parent / "support/anipose_calibrate.py"
    for words in (
        ["-m", "pip", "install", "-q", ANIPOSELIB],
        ["-I", script, folder, json.dumps(job)],
    ):
        subprocess.run([python, *words], check=True, stdout=sys.stderr)


def main() -> None:
    """Print both tools' scores on each one's held-out corners, and then the same as JSON."""
    options = projects.parser(__doc__).parse_args()
    videos, folder = options.data / "homecage_mouse/board", options.runs / "calibration"
    if not videos.is_dir():
        sys.exit(f"{options.data} lacks homecage_mouse. Give the folder that holds it with --data.")
    shutil.rmtree(folder, ignore_errors=True)
    sources = open_sources(f"{videos}/{{camera}}.MOV")
    total = len(next(iter(sources.values())))
    training, held_out = list(range(0, total, 2)), list(range(1, total, 2))
    for name, source in sources.items():
        (folder / name / "training").mkdir(parents=True)
        for frame, gray in source.read(range(total)):
            cv2.imwrite(str(folder / name / f"{frame}.png"), gray)
        for frame in training:
            shutil.copy(folder / name / f"{frame}.png", folder / name / "training")

    stills = open_sources(f"{folder}/{{camera}}/training/*.png")
    rigs = {"ethosplat": solve(search(stills, BOARD, total)).scene.cameras}
    job = {"cameras": list(sources), "frames": total, "training": training, "seeds": SEEDS}
    job["board"] = [BOARD.columns, BOARD.rows, BOARD.square_mm, BOARD.marker_mm, 4, 1000]
    run_aniposelib(options.runs / "aniposelib", folder, job)
    for seed in SEEDS:
        cameras = read_calibration(f"seed{seed}.toml", "mm", folder)
        rigs[f"aniposelib, seed {seed}"] = [cameras[name] for name in sources]

    detected = {
        "ethosplat": search(sources, BOARD, total).corners[:, held_out],
        "aniposelib": np.load(folder / "corners.npy")[:, held_out],
    }
    result: dict = {"training_frames": len(training), "held_out_frames": len(held_out)}
    for detector, corners in detected.items():
        lost = {label: unreached(cameras, corners) for label, cameras in rigs.items()}
        corners[np.any(list(lost.values()), axis=0)] = np.nan
        count = int(np.isfinite(corners[..., 0]).sum())
        print(f"On {count} held-out corners that {detector} finds and every lens model reaches")
        print(
            f"{'':20}  mean px  median px  RMS px  transfer px  square mm  square error  unreached"
        )
        scores = {
            label: score(cameras, corners) | {"unreached": lost[label].sum()}
            for label, cameras in rigs.items()
        }
        for label, row in scores.items():
            print(ROW.format(label, *row.values()))
        ours, *theirs = ({k: round(float(v), 5) for k, v in s.items()} for s in scores.values())
        best = min(theirs, key=lambda row: row["mean_px"])
        result[f"{detector}_corners"] = {"count": count, "ethosplat": ours, "aniposelib_best": best}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
