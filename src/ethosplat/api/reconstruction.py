"""From one instant's images and masks to a splat, by the steps that the workflow takes."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import ArrayLike

from ethosplat.api.inputs import Inputs, check_inputs, with_sizes
from ethosplat.api.models import Model, extents_of, folder_of, splat_network
from ethosplat.api.splat import Splat
from ethosplat.carve.agreement import CropCameras, ViewConsistency, check_views, views_needed
from ethosplat.carve.hull import carve
from ethosplat.carve.scale import Scale
from ethosplat.carve.views import Views
from ethosplat.errors import InputError
from ethosplat.masks.crops import aim_crops, cut_out, cut_views
from ethosplat.masks.imported import centroids, cut_masks
from ethosplat.project.config import MasksConfig
from ethosplat.render.gaussians import Gaussians
from ethosplat.rig.camera import Camera
from ethosplat.rig.triangulate import triangulate
from ethosplat.track import motion
from ethosplat.track.floor import find_floor, find_up, floor_frame
from ethosplat.track.heading import find_heading
from ethosplat.track.shape import ShapeSummary, split_body, summarize
from ethosplat.track.trajectory import body_frames
from ethosplat.track.two_views import SplitHull, pair_sights
from ethosplat.wording import listed

_CROP_SIZE = MasksConfig().crop_size
_FIRST_EXTENT = 6.0  # times the root of a mask's area in mm², which holds even a slender animal
_LOOKS = 2  # A wide one finds the body, and one at its own scale measures it.
# The share of the masks that the hull must explain. It is above a run's, which first screens its
# cameras for swapped names. Those reach about 0.8, and a real mouse's masks 0.93 in 99% of steps.
_MIN_AGREEMENT = 0.8
_MIN_AGREEMENT_OF_REST = 0.9  # after a view is outvoted, since fewer views agree more easily
_BODY_VOXELS = 8  # fewer of which have no shape to summarize
_SAME_KIND = 1.6  # The factor by which extents may differ between animals that one model serves.


def reconstruct(
    images: Mapping[str, ArrayLike],
    masks: Mapping[str, ArrayLike],
    cameras: Mapping[str, Camera],
    up: ArrayLike | None = None,
    model: Model = None,
    *,
    floor_mm: float | None = None,
    heading_deg: float | None = None,
    extent_mm: float | None = None,
) -> Splat:
    """Reconstruct the animal at one instant, from which its size, floor and heading are found.

    Parameters
    ----------
    images
        Whole frames by camera name, as uint8 RGB (height, width, 3) or gray. They say which
        cameras go in, and there must be at least two.
    masks
        (height, width) by camera name: True, 1 or 255 on the animal.
    cameras
        From `read_calibration`. It may hold more than go in.
    up
        The upward direction in the calibration's frame. It may be left out if that is +z.
    model
        A model's folder, or its ``splat.safetensors``. By default the shipped weights are used.
    floor_mm
        The floor's height along ``up``, from the calibration's origin.
    heading_deg
        Where the animal faces, counterclockwise from the floor frame's x.
    extent_mm
        The side of the crops. By default it is the model's, or else follows from the body's size.
    """
    inputs, network = check_inputs(images, masks, cameras), splat_network(model)
    for name, number in (("floor_mm", floor_mm), ("heading_deg", heading_deg)):
        if number is not None and not np.isfinite(number):
            raise InputError(f"`{name}` is {number}. Give a number, or leave it out.")
    center, measured_mm = _locate(inputs)
    extent_mm = _choose_extent(measured_mm, extent_mm, model)
    aimed, cropped, checked, body = _look(inputs, center, extent_mm)
    _require_agreement(inputs, checked)
    crops = cut_views(inputs.images, inputs.cameras, aimed, _CROP_SIZE)[0]

    up = _z_if_up(inputs, body, extent_mm) if up is None else _unit(up)
    voting = aimed.of(checked.used)
    if floor_mm is None:
        floor_mm = find_floor(up, [SplitHull(*split_body(checked.occupied, aimed), voting)])
    shape = ShapeSummary.unpack(summarize(checked.occupied, voting, up, floor_mm)[None])
    heights, to_floor = shape.center @ up - floor_mm, floor_frame(up, floor_mm)
    if heights[0] < 0:
        raise InputError(
            f"The animal's center is {-heights[0]:.0f} mm below the floor. Check `up` and "
            "`floor_mm`."
        )
    if heading_deg is None:
        still, sights = np.zeros((1, 2)), pair_sights(aimed.viewmats[None], checked.used[None])
        heading = find_heading(shape, to_floor[:3, :3], still, np.ones(1, bool), 1, sights).angle
    else:
        heading = np.radians([heading_deg])
    pose = body_frames(shape.center, heading, to_floor)

    row = {"crop": cut_out(crops, cropped), "mask": cropped, "view_used": checked.used}
    row |= {"viewmat": aimed.viewmats, "intrinsics": aimed.intrinsics, "body_to_world": pose[0]}
    voxel_mm = Scale(np.nan, extent_mm).voxel_mm
    hull = carve(Views.from_rows({name: value[None] for name, value in row.items()}), voxel_mm)
    gaussians = network(hull, torch.from_numpy(heights).float(), voxel_mm)
    return Splat(
        body=Gaussians(*(field[0] for field in gaussians)),
        body_to_world=pose[0],
        extent_mm=extent_mm,
        cameras=with_sizes(cameras, inputs),
        views_used=[name for name, used in zip(inputs.names, checked.used, strict=True) if used],
        model=folder_of(model),
    )


def _unit(up: ArrayLike) -> np.ndarray:
    vector = np.asarray(up)
    if vector.shape != (3,) or vector.dtype.kind not in "iuf" or not 0 < vector @ vector < np.inf:
        raise InputError(f"`up` is {up!r}. Give a direction such as (0, 0, 1).")
    return vector / np.linalg.norm(vector)


def _z_if_up(inputs: Inputs, body: np.ndarray, extent_mm: float) -> np.ndarray:
    """One instant tells too little of the floor, so the cameras may only confirm the usual up."""
    guess = find_up([body], inputs.cameras, extent_mm)[0]
    if not np.array_equal(guess, (0, 0, 1)):
        raise InputError(
            "By the cameras' placement, the calibration's z does not point up. Give `up`. They "
            f"suggest ({listed(guess.round(2))}), which can be 20 degrees off. A run finds it "
            "from the animal's path, and writes it to results/rigs/RIG/floor.json."
        )
    return guess


def _locate(inputs: Inputs) -> tuple[np.ndarray, float]:
    """Return the body's center, and the extent that suits its size."""
    cameras = inputs.cameras
    small = [stack[0] for stack in motion.thumbnails([inputs.masks], cameras)]
    seen = centroids(small, cameras)
    origins = np.array([camera.position for camera in cameras])
    rays = np.array(
        [camera.rays(blobs[0, :2]) for camera, blobs in zip(cameras, seen, strict=True)]
    )
    distances = np.linalg.norm(origins - triangulate(origins, rays), axis=1)
    angles = [
        np.sqrt(image.mean() / 255 * np.prod(mask.size)) / camera.matrix[1, 1]
        for image, mask, camera in zip(small, inputs.masks, cameras, strict=True)
    ]
    breadth_mm = float(np.median(distances * angles))
    center, extent_mm = (
        motion.locate(seen, cameras, breadth_mm / 2).point,
        _FIRST_EXTENT * breadth_mm,
    )
    for _ in range(_LOOKS):
        aimed, masks, checked, body = _look(inputs, center, extent_mm)
        center, extent_mm = body.mean(0), Scale.of_hull(body, masks[checked.used], aimed).extent_mm
    return center, extent_mm


def _look(
    inputs: Inputs, center: np.ndarray, extent_mm: float
) -> tuple[CropCameras, np.ndarray, ViewConsistency, np.ndarray]:
    """Crop the masks around a point, and return what they agree on, and the body's points."""
    if np.isfinite(center).all():
        aimed = aim_crops(inputs.cameras, center, extent_mm, _CROP_SIZE)
        masks = cut_masks(inputs.masks, inputs.cameras, aimed, _CROP_SIZE)
        checked = check_views(masks, aimed)
        if len(body := split_body(checked.occupied, aimed)[0]) >= _BODY_VOXELS:
            return aimed, masks, checked, body
    raise _disagreement(inputs)


def _require_agreement(inputs: Inputs, checked: ViewConsistency) -> None:
    least = _MIN_AGREEMENT if checked.used.all() else _MIN_AGREEMENT_OF_REST
    enough = checked.used.sum() >= views_needed(len(inputs.cameras))
    if not enough or checked.agreement[checked.used].mean() < least:
        raise _disagreement(inputs)


def _disagreement(inputs: Inputs) -> InputError:
    return InputError(
        f"The masks of {listed(inputs.names)} do not agree on one animal. Check that they show the "
        "same instant, and that each has its own camera's name."
    )


def _choose_extent(measured_mm: float, given_mm: float | None, model: Model) -> float:
    """Prefer a model's own extent, at which its embeddings of whole recordings are made."""

    def suits(extent_mm: float) -> bool:
        return 1 / _SAME_KIND < extent_mm / measured_mm < _SAME_KIND

    if given_mm is not None:
        if not suits(given_mm):
            raise InputError(
                f"`extent_mm` is {given_mm:g}, but this animal needs about {measured_mm:.0f}. "
                "Check it and the calibration's `units`, or leave it out."
            )
        return given_mm
    rigs = {rig: extent for rig, extent in extents_of(model).items() if suits(extent)}
    if len(rigs) > 1:
        choices = listed(f"{extent:.2f} for `{rig}`" for rig, extent in rigs.items())
        raise InputError(f"{model} has learned several rigs. Give `extent_mm`: {choices}.")
    return next(iter(rigs.values()), measured_mm)
