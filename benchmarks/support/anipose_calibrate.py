"""Calibrate with aniposelib. This runs in aniposelib's own environment, which lacks ethosplat.

It reads FOLDER/CAMERA/FRAME.png, and writes FOLDER/seedN.toml for each seed. It also writes the
corners that its detector finds in all frames, held-out ones too, to FOLDER/corners.npy.
"""

import json
import sys
from copy import deepcopy
from pathlib import Path

import cv2
import numpy as np
from aniposelib.boards import CharucoBoard
from aniposelib.cameras import CameraGroup


def main() -> None:
    """Do what ``CameraGroup.calibrate_videos`` does, on the training frames alone."""
    folder, job = Path(sys.argv[1]), json.loads(sys.argv[2])
    board = CharucoBoard(*job["board"])
    found, training, sizes = [], [], []
    for name in job["cameras"]:
        rows = []
        for frame in range(job["frames"]):
            image = cv2.imread(str(folder / name / f"{frame}.png"))
            corners, ids = board.detect_image(image)
            rows.append({"framenum": frame, "corners": corners, "ids": ids})
        rows = board.fill_points_rows(rows)
        found.append([row["filled"].reshape(-1, 2) for row in rows])
        training.append([rows[frame] for frame in job["training"] if len(rows[frame]["corners"])])
        sizes.append(image.shape[1::-1])
    np.save(folder / "corners.npy", found)

    for seed in job["seeds"]:
        np.random.seed(seed)  # noqa: NPY002 (aniposelib samples from the global generator)
        group = CameraGroup.from_names(job["cameras"])
        for camera, size in zip(group.cameras, sizes, strict=True):
            camera.set_size(size)
        group.calibrate_rows(deepcopy(training), board, verbose=False)
        group.dump(str(folder / f"seed{seed}.toml"))


if __name__ == "__main__":
    main()
