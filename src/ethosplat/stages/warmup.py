"""Compiling every kernel once, so that the jobs that follow only load them."""

import numpy as np
import torch

from ethosplat.carve import ellipsoids
from ethosplat.carve.agreement import CropCameras, check_views
from ethosplat.carve.hull import carve
from ethosplat.identity.appearance import describe
from ethosplat.kinematics.landmarks import find_landmarks
from ethosplat.masks.group.chains import laid_through, usual_shape
from ethosplat.masks.group.fitting import fit_chains
from ethosplat.masks.group.outlines import outlines_of
from ethosplat.masks.group.splitting import own_crops
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.morphology.nearest import nearest_rows
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.social.skin import nearness, on_top, skin_of
from ethosplat.splat.body import measure_body
from ethosplat.splat.model import PRETRAINED, load_network
from ethosplat.synthetic.anatomy import LUMBAR, REST, skin
from ethosplat.track.other_bodies import unexplained_voxels


def compile_kernels(device: torch.device) -> None:
    """Vote, carve, predict and render one made-up step, with gradients."""
    views, scale, size = ellipsoids.film(1, 4, size=64), ellipsoids.SCALE, 64
    cameras = (matrices[0].double().numpy() for matrices in (views.viewmats, views.intrinsics))
    crop_cameras = CropCameras(np.zeros(3), next(cameras), next(cameras), scale.extent_mm)
    check_views(masks := views.masks[0].numpy(), crop_cameras)
    crops = np.zeros((*masks.shape, 3), np.uint8)
    describe(crops, masks, crop_cameras, np.ones((5, 4)), np.array([0, 0, 1.0]))
    crowd, shape = MaskedCrops(0, crop_cameras, crops, masks), usual_shape(scale)
    start = laid_through(np.eye(3), shape)[None]
    fit = fit_chains(outlines_of([crowd]), start, shape[None], scale.radius_mm, np.ones(1))
    own_crops(crowd, fit, 0, scale.radius_mm)
    unexplained_voxels(np.zeros(1, np.uint8), np.zeros((1, 3), np.int32), 3)
    nearest_rows(torch.zeros(1, 2, 3), torch.zeros(1, 2, 3))
    measure_body(np.zeros((1, 3)), np.ones(1), scale.voxel_mm)
    points, opacities = skin().vertices - REST[LUMBAR], np.ones(len(skin().vertices))
    find_landmarks(points, opacities, 33)
    if (own := skin_of(points.astype(np.float32), opacities, np.eye(4), 33.0, True)) is not None:
        nearness(own, own, 3.0, 33.0)
        on_top(own, own, 33.0)
    views = views.to(device)
    network = load_network(PRETRAINED, device).requires_grad_()
    found: Gaussians = network(
        carve(views, scale.voxel_mm), torch.ones(1).to(device), scale.voxel_mm
    )
    sum(
        image.sum() for image in render(found, views.viewmats, views.intrinsics, size, size)
    ).backward()  # type: ignore[union-attr]
