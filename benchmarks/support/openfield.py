"""One top camera over a black mouse, from DeepLabCut. Its labels are read only to score."""

from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints.patches import cut_patch
from ethosplat.keypoints.source import Target, body_axes
from ethosplat.rig.pinhole import look_at

from .arms import Arms

THEIRS = {"snout": "nose", "leftear": "ear_left", "rightear": "ear_right", "tailbase": "tail_base"}
_SIDE, _DARK, _DISTANCE = 256, 0.55, 3.0
_FROM_ABOVE = look_at(np.zeros(3), -90, 90, 1)[:3, :3]


def patch_of(gray: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut out the darkest body, turned to lie level. Return it and its (2, 3) map to the frame."""
    small = cv2.morphologyEx(gray[::4, ::4], cv2.MORPH_CLOSE, np.ones((25, 25), np.uint8))
    ratio = gray / cv2.resize(cv2.blur(small, (5, 5)), gray.shape[::-1])
    core = cv2.morphologyEx(
        (ratio < 0.35).view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8)
    )
    _, pieces, sizes, _ = cv2.connectedComponentsWithStats(core)
    body = pieces == 1 + sizes[1:, cv2.CC_STAT_AREA].argmax()
    # The ears and the tail are paler, but so is the reflection in the wall, which is thick.
    pale = (ratio < _DARK).view(np.uint8)
    near = cv2.dilate(body.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (21, 21)))
    faint = (ratio < 0.72).view(np.uint8)
    thin = faint - cv2.morphologyEx(faint, cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    tail = cv2.dilate(thin & ~near, np.ones((19, 19), np.uint8))
    pieces = cv2.connectedComponents((pale | faint & tail) & near | thin & ~near)[1]
    animal = (pieces == np.bincount(pieces[body]).argmax()).view(np.uint8)
    points = np.argwhere(body)[:, ::-1]
    x, y = np.linalg.eigh(np.cov(points.T))[1][:, 1]
    turn = np.array([[x, -y], [y, x]])
    to_frame = np.column_stack([turn, points.mean(axis=0) - turn @ np.full(2, _SIDE / 2)])
    crop, mask = (
        cv2.warpAffine(
            image, to_frame, (_SIDE, _SIDE), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        )
        for image in (gray, 255 * animal)
    )
    patch, (corner, scale) = cut_patch(cv2.cvtColor(crop, cv2.COLOR_GRAY2RGB), mask > 127)
    return patch, np.column_stack([scale * turn, to_frame @ [*(corner - 0.5), 1]])


def unlabeled(folder: Path) -> Target:
    """Return every third frame of the video, whose camera sees the mouse a little aslant."""
    with av.open(folder / "videos/m3v1mp4.mp4") as video:
        frames = enumerate(video.decode(video=0))
        patches = np.array(
            [patch_of(f.to_ndarray(format="gray"))[0] for k, f in frames if k % 3 == 0]
        )
    slants = np.random.default_rng(0).normal(0, (0.15, 0.15, 0), (len(patches), 3))
    rotations = Rotation.from_rotvec(slants).as_matrix() @ _FROM_ABOVE
    return Target(
        patches[:, None], rotations[:, None], np.full((len(patches), 1), _DISTANCE), False
    )


def run(data: Path, names: list[str], iterations: int) -> tuple[str, dict[str, float]]:
    """Return each arm's share of keypoints within 15% of the median snout-to-tail-base length."""
    folder = data / "openfield_mouse"
    detectors = dict(Arms(unlabeled(folder), iterations).detectors(names))
    file = next(folder.glob("labeled-data/*/CollectedData_*.csv"))
    labels = pd.read_csv(file, header=[1, 2], index_col=0)
    true = np.stack([labels[name].to_numpy() for name in THEIRS], axis=1)
    length = np.median(np.linalg.norm(true[:, 0] - true[:, 3], axis=1))
    images = (cv2.imread(str(folder / name), cv2.IMREAD_GRAYSCALE) for name in labels.index)
    patches, maps = map(np.stack, zip(*map(patch_of, images), strict=True))
    axes, shares = np.tile(body_axes(_FROM_ABOVE, False), (len(patches), 1)), {}
    for arm, detector in detectors.items():
        points = detector.detect(patches, axes)[0][:, [*map(NAMES.index, THEIRS.values())]]
        found = points @ maps[:, :, :2].swapaxes(1, 2) + maps[:, None, :, 2]
        shares[arm] = (np.linalg.norm(found - true, axis=-1) < 0.15 * length).mean(axis=0)
    table = pd.DataFrame(shares, list(THEIRS))
    table.loc["all"] = table.mean()
    text = f"The open field, within {0.15 * length:.1f} px\n{table.round(3).to_string()}"
    return text, {f"{arm}_pck": table[arm]["all"] for arm in table}
