"""Projects on the public `cylinder_mouse` recording, and its frozen masks."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import yaml

NAME = "mouse"
CAMERAS = {f"Camera{letter}": f"cam{k}" for k, letter in enumerate("RLEUS", 1)}
DATA = Path(__file__).resolve().parents[3] / "shared/data/cylinder_mouse"
LAST_TRAINING_STEP = 1799


def process(project: Path, data: Path, holdout: list[str], targets: list[Path]) -> None:
    """Write a project with default settings, and bring ``targets`` up to date."""
    rig = {
        "calibration": str(data.resolve() / "{camera}_params.mat"),
        "units": "mm",
        "cameras": CAMERAS,
        "holdout": holdout,
    }
    videos = data.resolve() / "Videos/{camera}/*/*.mp4"
    (project / "config").mkdir(parents=True, exist_ok=True)
    (project / "config/config.yaml").write_text(yaml.safe_dump({"rigs": {"cylinder": rig}}))
    sheet = f'recording,rig,videos,fps\n{NAME},cylinder,"{videos}",30\n'
    (project / "config/recordings.csv").write_text(sheet)
    command = [sys.executable, "-m", "ethosplat", "run", "-d", project, *targets]
    subprocess.run(command, check=True, stdout=sys.stderr)


def frozen_masks(data: Path, split: str, camera: str) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the steps of ``tune`` or ``test`` in order, each with its boolean mask."""
    for file in sorted((data / "targets" / split).glob(f"{camera}_*.png")):
        yield int(file.stem.split("_")[1]), cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) > 0
