"""Two people in four cameras: whether each gets a body, and keeps it.

The man is the one of `people/one`, whose model-made keypoints give his hips. The woman stays on
her spot, which is triangulated from two model-labelled pixels.
"""

import tomllib
from pathlib import Path

import numpy as np
from support import group_clips, group_scores, in_process

from ethosplat.rig.anipose import anipose_cameras

STEPS = 100
_CLICKS = {"man": ("cam02", np.array([571, 621])), "woman": ("cam02", np.array([166, 944]))}
_HER_HIPS = {"cam_01": (806, 1266), "cam_02": (166, 1105)}  # pixels at step 0
_ON_BODY_MM = 400.0  # from the hips, within which a body's center lies


def hips(data: Path) -> np.ndarray:
    """Return the (T, 2, 3) hips of the man and the woman, in mm."""
    file = data / "people/one/keypoints3d.trc"
    names = file.read_text().splitlines()[3].split()[2:]
    points = 1000 * np.loadtxt(file, skiprows=5)[:, 2:].reshape(-1, len(names), 3)[..., [2, 0, 1]]
    his = points[:, [names.index("RHip"), names.index("LHip")]].mean(1)
    file = data / "people/two/Calib_qualisys.toml"
    cameras = [
        c
        for c in anipose_cameras(tomllib.loads(file.read_text()), file, "m")
        if c.name in _HER_HIPS
    ]
    rays = np.array([c.rays(np.array([_HER_HIPS[c.name]], float))[0] for c in cameras])
    lengths = np.linalg.lstsq((rays * [[1], [-1]]).T, cameras[1].position - cameras[0].position)[0]
    hers = 1000 * np.mean([c.position for c in cameras] + lengths[:, None] * rays, axis=0)
    return np.stack(np.broadcast_arrays(his, hers), 1)


def score(project: Path, data: Path) -> dict[str, float]:
    """Teach from the two people alone, and track them."""
    folder = data / "people/two"
    rig = {"calibration": str(folder / "Calib_qualisys.toml"), "units": "m"}
    rig["cameras"] = {f"cam0{k}": f"cam_0{k}" for k in range(1, 5)}
    videos = f"{folder}/videos/{{camera}}.mp4"
    group_clips.write_group(project, {"rigs": {"lab": rig}}, videos, _CLICKS)
    in_process.finish(project, [f"track/{name}" for name in _CLICKS])
    found, true = group_scores.centers(project, list(_CLICKS), STEPS), hips(data)
    valid, on_body = np.isfinite(found[..., 0]), np.linalg.norm(found - true, axis=2) < _ON_BODY_MM
    return {
        "people_bodies": (on_body.mean(0) > 0.5).sum(),
        "people_swapped_steps": (valid & ~group_scores.is_own(found, true)).sum(),
        "people_valid_share": valid.mean(),
        "people_on_body": on_body.mean(),
    }
