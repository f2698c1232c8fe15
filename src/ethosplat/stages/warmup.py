"""Compiling every kernel once, on made-up input, so that the jobs that follow only load them."""

import av
import numpy as np
import torch

from ethosplat.carve import ellipsoids
from ethosplat.carve.agreement import CropCameras, check_views
from ethosplat.carve.hull import carve
from ethosplat.embedding.distances import probe_distances
from ethosplat.identity.appearance import describe
from ethosplat.kinematics.landmarks import find_landmarks
from ethosplat.kinematics.tube import fit_tube
from ethosplat.masks.arena import with_lit_arena
from ethosplat.masks.crops import aim_crops, cut_views
from ethosplat.masks.group.chains import laid_through, usual_shape
from ethosplat.masks.group.fitting import fit_chains
from ethosplat.masks.group.outlines import outlines_of
from ethosplat.masks.group.splitting import own_crops
from ethosplat.masks.networks import new_locator
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.masks.steadying import steadied
from ethosplat.masks.tail import trace_tail
from ethosplat.morphology.nearest import nearest_rows
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.rig.camera import Camera
from ethosplat.social.skin import nearness, on_top, skin_of
from ethosplat.splat.body import measure_body
from ethosplat.splat.model import PRETRAINED, load_network
from ethosplat.synthetic.anatomy import LUMBAR, REST, skin
from ethosplat.threads import limit_threads
from ethosplat.track.other_bodies import unexplained_voxels
from ethosplat.track.shape import split_body
from ethosplat.video.frame import Frame

_SIZE = 64  # pixels, of the made-up frames and crops
_VIEWS = 4
_RADIUS_MM = 33.0  # of the synthetic mouse
_SCALE = ellipsoids.SCALE
_CPU = torch.device("cpu")


def compile_usual() -> None:
    """Compile the CPU kernels that every recording needs, in the order in which a run does."""
    limit_threads(1)  # as in the jobs that render
    _masks()
    _splat(_CPU, gradients=False)
    _posture()


def compile_kernels(device: torch.device) -> None:
    """Compile those too, and the kernels of groups, of optional stages and of training."""
    compile_usual()
    _groups()
    nearest_rows(torch.zeros(1, 2, 3), torch.zeros(1, 2, 3))
    _splat(device, gradients=True)


def _step() -> MaskedCrops:
    views = ellipsoids.film(1, _VIEWS, size=_SIZE)
    matrices = (own[0].double().numpy() for own in (views.viewmats, views.intrinsics))
    aimed = CropCameras(np.zeros(3), next(matrices), next(matrices), _SCALE.extent_mm)
    masks = views.masks[0].numpy()
    return MaskedCrops(0, aimed, np.zeros((*masks.shape, 3), np.uint8), masks)


def _body() -> tuple[np.ndarray, np.ndarray]:
    return skin().vertices - REST[LUMBAR], np.ones(len(skin().vertices))


def _masks() -> None:
    _, aimed, crops, masks, *_ = step = _step()
    rig = [Camera.look_at((300, 0, 300), (0, 0, 0), size=(_SIZE, _SIZE))] * _VIEWS
    frames = [Frame(av.VideoFrame.from_ndarray(crops[0]).reformat(format="yuv420p"))] * _VIEWS
    rgb, inside = cut_views(frames, rig, aim_crops(rig, np.zeros(3), 100.0, _SIZE), _SIZE)
    split_body(check_views(masks, aimed).occupied, aimed)
    with_lit_arena(rgb, np.zeros((_VIEWS, 3, _SIZE, _SIZE), np.uint8), inside)
    new_locator().frozen(_CPU).predict(np.zeros((1, 8, 8, 3), np.uint8))
    list(steadied((step._replace(logits=np.zeros(masks.shape, np.float32)) for _ in range(2)), 1))
    unexplained_voxels(np.zeros(1, np.uint8), np.zeros((1, 3), np.int32), 3)
    trace_tail(frames, rig, [(crops[0], 1)] * _VIEWS, masks, aimed, np.zeros((1, 3)), np.eye(4))


def _splat(device: torch.device, gradients: bool) -> None:
    views = ellipsoids.film(1, _VIEWS, size=_SIZE).to(device)
    network = load_network(PRETRAINED, device).requires_grad_(gradients)
    hull = carve(views, _SCALE.voxel_mm)
    found: Gaussians = network(hull, torch.ones(1).to(device), _SCALE.voxel_mm)
    rgb, alpha = render(found, views.viewmats, views.intrinsics, _SIZE, _SIZE)
    if gradients:
        (rgb.sum() + alpha.sum()).backward()


def _posture() -> None:
    points, opacities = _body()
    probe_distances(points[None], opacities[None])
    measure_body(np.zeros((1, 3)), np.ones(1), _SCALE.voxel_mm)
    fit_tube(points, opacities, 1.4)
    find_landmarks(points, opacities, _RADIUS_MM)


def _groups() -> None:
    _, aimed, crops, masks, *_ = crowd = _step()
    describe(crops, masks, aimed, np.ones((5, 4)), np.array([0, 0, 1.0]))
    shape = usual_shape(_SCALE)
    start = laid_through(np.eye(3), shape)[None]
    fit = fit_chains(outlines_of([crowd]), start, shape[None], _SCALE.radius_mm, np.ones(1))
    own_crops(crowd, fit, 0, _SCALE.radius_mm)
    points, opacities = _body()
    own = skin_of(points.astype(np.float32), opacities, np.eye(4), _RADIUS_MM, True)
    if own is not None:
        nearness(own, own, 3.0, _RADIUS_MM)
        on_top(own, own, _RADIUS_MM)
