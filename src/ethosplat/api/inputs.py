"""A caller's arrays, checked and brought into the form of decoded video."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import ArrayLike

from ethosplat.errors import InputError
from ethosplat.project.footage import MIN_CAMERAS
from ethosplat.rig.camera import Camera
from ethosplat.track.two_views import pair_problem
from ethosplat.video.frame import Frame
from ethosplat.wording import listed, size_text, suggest

_MAX_SHARE = 0.6  # of the image. A larger mask shows the background.


class Inputs(NamedTuple):
    """The cameras that go in, in order of name and with their sizes, and what each saw."""

    names: list[str]
    cameras: list[Camera]
    images: list[Frame]
    masks: list[Frame]


def check_inputs(
    images: Mapping[str, ArrayLike], masks: Mapping[str, ArrayLike], cameras: Mapping[str, Camera]
) -> Inputs:
    """Check and convert the arguments of `reconstruct`."""
    for argument, given in (("images", images), ("masks", masks), ("cameras", cameras)):
        if not isinstance(given, Mapping):
            raise InputError(
                f"`{argument}` is a {type(given).__name__}. Give a dict by camera name."
            )
    inputs = Inputs(sorted(images, key=str), [], [], [])
    for name in inputs.names:
        if name not in cameras:
            advice = suggest(str(name), map(str, cameras))
            raise InputError(f"`images` has {name!r}, which `cameras` lacks. {advice}")
        if name not in masks:
            raise InputError(f"`masks` lacks `{name}`. Add its mask, or leave it out of `images`.")
        image, mask = _rgb(name, np.asarray(images[name])), _animal(name, np.asarray(masks[name]))
        size = image.shape[1], image.shape[0]
        if mask.shape != image.shape[:2]:
            raise InputError(
                f"The mask of `{name}` is {size_text(mask.shape[::-1])} and its image "
                f"{size_text(size)}. Give masks at the images' size."
            )
        if tuple(calibrated := cameras[name].size or size) != size:
            raise InputError(
                f"The image of `{name}` is {size_text(size)}, but its calibration is for "
                f"{size_text(calibrated)}. Give the whole frame, neither cropped nor resized."
            )
        inputs.cameras.append(replace(cameras[name], size=size))
        inputs.images.append(_frame(image, "rgb24"))
        inputs.masks.append(_frame(mask * np.uint8(255), "gray"))
    if len(images) < MIN_CAMERAS:
        raise InputError(
            f"`images` has too few cameras ({listed(images) or 'none'}). Give at least two."
        )
    if problem := pair_problem(inputs.cameras):
        raise InputError(problem)
    return inputs


def with_sizes(cameras: Mapping[str, Camera], inputs: Inputs) -> dict[str, Camera]:
    """Give cameras that have no image size their image's, or that which all the images share."""
    sizes = {camera.size for camera in inputs.cameras}
    shared = sizes.pop() if len(sizes) == 1 else None
    others = {name: replace(own, size=own.size or shared) for name, own in cameras.items()}
    return others | dict(zip(inputs.names, inputs.cameras, strict=True))


def _rgb(name: str, image: np.ndarray) -> np.ndarray:
    if image.dtype != np.uint8 or not _is_picture(image):
        raise InputError(
            f"The image of `{name}` is {image.dtype} of shape {image.shape}. Give uint8, as RGB "
            "(height, width, 3) or gray (height, width)."
        )
    return np.broadcast_to(np.atleast_3d(image)[..., :3], (*image.shape[:2], 3))


def _animal(name: str, mask: np.ndarray) -> np.ndarray:
    """Return (height, width) where a mask shows the animal. Soft edges are cut halfway."""
    if mask.dtype.kind not in "biuf" or not _is_picture(mask):
        raise InputError(
            f"The mask of `{name}` is {mask.dtype} of shape {mask.shape}. Give a (height, width) "
            "array."
        )
    mask = np.atleast_3d(mask)[..., :3].max(-1)
    low, high = float(mask.min()), float(mask.max())
    if not (low >= 0 and (high <= 1 or 127 < high <= 255)):
        raise InputError(
            f"The mask of `{name}` runs from {low:g} to {high:g}. Give False and True, 0 and 1, or "
            "0 and 255."
        )
    animal = mask > (0.5 if high <= 1 else 127)
    if not animal.any():
        raise InputError(
            f"The mask of `{name}` is empty. If it cannot see the animal, leave it out of `images`."
        )
    if animal.mean() >= _MAX_SHARE:
        raise InputError(
            f"The mask of `{name}` covers {animal.mean():.0%} of the image. It must be true on the "
            "animal, and false on the background."
        )
    return animal


def _is_picture(array: np.ndarray) -> bool:
    return array.size > 0 and array.ndim in (2, 3) and array.shape[2:] in ((), (1,), (3,), (4,))


def _frame(array: np.ndarray, pixels: str) -> Frame:
    return Frame(av.VideoFrame.from_ndarray(np.ascontiguousarray(array), pixels))
