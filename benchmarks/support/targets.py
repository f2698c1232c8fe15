"""The silhouettes that results are scored against, in the cameras' real frames."""

from collections.abc import Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from ethosplat.masks.imported import cut_masks
from ethosplat.project.plan import Recording
from ethosplat.rig.pinhole import ANIMAL
from ethosplat.splat.step_views import StepViews
from ethosplat.video.reader import Frame, read_frames

# By camera, and then by step.
Targets = dict[str, dict[int, np.ndarray]]

_OPENING_MM = 6.5  # 15 pixels in the real mouse's frames


def frozen(data: Path, split: str) -> Targets:
    """Read the real mouse's ``tune`` or ``test`` masks."""
    targets: Targets = {}
    for file in sorted((data / "cylinder_mouse/targets" / split).glob("*.png")):
        camera, step = file.stem.split("_")
        targets.setdefault(camera, {})[int(step)] = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) > 0
    return targets


def true(recording: Recording, steps: Sequence[int]) -> Targets:
    """Read a synthetic recording's true silhouettes, from the current folder."""
    targets: Targets = {}
    for name, video in recording.videos.items():
        frames = read_frames(
            [Path(f"synthetic/truth/{recording.name}/{name}.mp4")], video.frames, steps
        )
        targets[name] = {s: f.rgb()[..., 0] > 127 for s, f in zip(steps, frames, strict=True)}
    return targets


def cropped(mask: np.ndarray, recording: Recording, moment: StepViews, name: str) -> np.ndarray:
    """Bring a camera's target into its crop."""
    view, crop_cameras = [recording.all_cameras.index(name)], moment.crop_cameras
    crop_cameras = crop_cameras._replace(
        viewmats=crop_cameras.viewmats[view], intrinsics=crop_cameras.intrinsics[view]
    )
    frame = Frame(av.VideoFrame.from_ndarray(mask * np.uint8(255), format="gray"))
    return (
        cut_masks([frame], recording.cameras([name]), crop_cameras, moment.photos.shape[1])[0]
        == ANIMAL
    )


def opened(mask: np.ndarray, pixels_per_mm: float = 2.3) -> np.ndarray:
    """Take off the tail, and with it whatever else is thinner than 6.5 mm."""
    side = 2 * round((_OPENING_MM * pixels_per_mm - 1) / 2) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    result = mask.astype(np.uint8)
    x, y, width, height = cv2.boundingRect(result)
    window = result[max(y - 1, 0) : y + height + 1, max(x - 1, 0) : x + width + 1]
    window[:] = cv2.morphologyEx(window.copy(), cv2.MORPH_OPEN, disc)
    return result > 0
