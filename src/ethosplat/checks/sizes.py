"""Videos of another size than their calibration, and what can explain that."""

from collections.abc import Mapping

import numpy as np

from ethosplat.project.config import RigConfig
from ethosplat.project.footage import Footage
from ethosplat.project.paths import Project
from ethosplat.rig.camera import Camera
from ethosplat.wording import size_text

Size = tuple[int, int]


def size_problems(
    project: Project, videos: Mapping[str, Footage], rig: RigConfig, cameras: Mapping[str, Camera]
) -> list[str]:
    """Name each video whose size the calibration, `scale` and `crop` do not give."""
    alike = len({(video.size, cameras[name].size) for name, video in videos.items()}) == 1
    problems = []
    for name, footage in videos.items():
        size, cropped = cameras[name].size, rig.crop_of(name) is not None
        spare = np.subtract(size or footage.size, footage.size)
        slack = int(rig.scale_of(name) != 1)  # Scaling may round a side either way.
        if not size or ((spare >= -slack) & (cropped | (spare <= slack))).all():
            continue
        start = f"{name}: {project / footage.files[0]} is {size_text(footage.size)}, but"
        source = project / rig.calibration
        if cropped or slack:
            problem = (
                f"`scale` and `crop` leave {size_text(size)} of {source}. Give them as the video "
                "was really made, or calibrate at its size."
            )
        else:
            causes = _causes(footage.size, size, "{}" if alike else f"{{{{{name}: {{}}}}}}")
            problem = f"{source} is for {size_text(size)}. {' '.join(causes)}"
        problems.append(f"{start} {problem}")
    return problems


def _causes(video: Size, whole: Size, form: str) -> list[str]:
    """List only what gives both of the video's sides. ``form`` spells a setting's value."""
    causes, scale = [], video[0] / whole[0]
    across, down = np.divide(video, whole)
    if across.is_integer() and down.is_integer():
        causes.append(
            "If it shows several cameras side by side, cut it into one video for each, as with "
            f"`ffmpeg -i IN -vf crop={whole[0]}:{whole[1]}:LEFT:TOP OUT`."
        )
    if video == whole[::-1]:
        causes.append("If it was turned by a quarter, turn it back.")
    if resized := scale != 1 and abs(scale * whole[1] - video[1]) < 1:
        causes.append(
            "If the camera's whole picture was resized or binned, give the rig "
            f"`scale: {form.format(f'{scale:.6g}')}`."
        )
    if (spare := np.subtract(whole, video)).min() >= 0:
        corner = list(zip(("LEFT", "TOP"), spare, strict=True))
        pair = f"[{', '.join(word if room else '0' for word, room in corner)}]"
        ranges = " and ".join(f"{word} (0 to {room})" for word, room in corner if room)
        causes.append(
            f"If it was cut out of that picture, give the rig `crop: {form.format(pair)}` with the "
            f"true {ranges}."
        )
        if resized:
            causes.append(
                "The wrong one may pass every check and misstate the animal's size, so compare a "
                "frame with one of the calibration: a resized one shows just as much of the scene."
            )
    return [*causes, f"{'If in doubt, c' if causes else 'C'}alibrate at the video's size."]
