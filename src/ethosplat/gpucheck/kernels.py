"""The kernels and networks on a device against the CPU. This needs only torch and numba."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ethosplat.carve import ellipsoids
from ethosplat.carve.hull import Hull, carve, carve_batched
from ethosplat.carve.views import Views
from ethosplat.gpucheck.crosscheck import CrossCheck
from ethosplat.masks.networks import new_segmenter
from ethosplat.morphology.autoencoder import Autoencoder
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.skinning.network import SkinNetwork
from ethosplat.skinning.poses import Poses
from ethosplat.splat.network import SplatNetwork, reconstruct
from ethosplat.splat.training import Sample, Trainer, leaving_out

_CPU = torch.device("cpu")
_VOXEL_MM = ellipsoids.SCALE.voxel_mm
_RATE = 5e-4
_RECONSTRUCTION = "both, per step"

# Steps in a batch, cameras, training iterations and timed repeats. A rehearsal is kept short.
_SIZES = {"cuda": (64, 6, 60, 5), "cpu": (2, 4, 3, 1)}

# Limits on the norm of a difference over the norm of the CPU's result. Networks may run in
# bfloat16, and rounding may move a voxel across a silhouette's edge or reorder two Gaussians.
_CARVING = 0.01
_IMAGES = 0.01
_GRADIENTS = 0.03
_NETWORKS = 0.05


def _check_carving(run: CrossCheck, views: Views) -> Hull:
    wanted, found = run.both(
        "carving, per step",
        len(views.masks),
        lambda: carve(views, _VOXEL_MM),
        lambda: carve_batched(views.to(run.device), _VOXEL_MM),
    )
    found = found.to(_CPU)
    run.expect("surface count", wanted.count, found.count, _CARVING)
    # One voxel more or less shifts all later slots, so slots are matched by their voxels.
    a, b = _voxel_keys(wanted), _voxel_keys(found)
    shared_a, shared_b = torch.isin(a, b), torch.isin(b, a)
    run.expect("surface voxels", torch.ones(1), shared_a.float().mean(), _CARVING)
    for name in ("around", "colors", "spread", "edges", "chords"):
        ours, theirs = getattr(wanted, name)[wanted.filled], getattr(found, name)[found.filled]
        run.expect(f"surface {name}", ours[shared_a], theirs[shared_b], 2 * _CARVING)
    return wanted


def _voxel_keys(hull: Hull) -> Tensor:
    x, y, z = hull.voxels.long().unbind(-1)
    return (torch.arange(len(x))[:, None] << 24 | x << 16 | y << 8 | z)[hull.filled]


def _check_training(run: CrossCheck, sample: Sample, iterations: int) -> SplatNetwork:
    total = iterations * (1 + run.repeats)
    network, draw = SplatNetwork(), leaving_out([sample])
    ours, theirs = (
        Trainer(copy.deepcopy(network).to(device), draw, _RATE, total, 0)
        for device in (_CPU, run.device)
    )
    wanted, found = run.both(
        "training, per iteration",
        iterations,
        lambda: torch.tensor([ours.step() for _ in range(iterations)]),
        lambda: torch.tensor([theirs.step() for _ in range(iterations)]),
    )
    run.expect("losses", wanted, found, 2 * _NETWORKS)
    return ours.network.requires_grad_(False)


def _check_network(run: CrossCheck, network: SplatNetwork, hull: Hull, height: Tensor) -> Gaussians:
    moved = copy.deepcopy(network).to(run.device)
    wanted, found = run.both(
        "network, per step",
        len(height),
        lambda: network(hull, height, _VOXEL_MM),
        lambda: moved(hull.to(run.device), height.to(run.device), _VOXEL_MM),
    )
    found = Gaussians(*(field.cpu() for field in found))
    # Beside the centers themselves, the network's whole contribution would be a small error.
    hull = hull.trimmed()
    centers = hull.centers * _VOXEL_MM
    for name, ours, theirs in (
        ("offsets", wanted.means - centers, found.means - centers),
        ("covariances", wanted.covariances(), found.covariances()),
        ("opacities", wanted.opacities, found.opacities),
        ("colors", wanted.colors, found.colors),
    ):
        run.expect(name, ours[hull.filled], theirs[hull.filled], _NETWORKS)
    return wanted


def _time_reconstruction(
    run: CrossCheck, name: str, network: SplatNetwork, views: Views, height: Tensor
) -> None:
    """Time carving and the network together, from crops in the host's memory."""
    moved = copy.deepcopy(network).to(run.device)
    run.both(
        name,
        len(height),
        lambda: reconstruct(network, views, height, _VOXEL_MM),
        lambda: reconstruct(moved, views, height, _VOXEL_MM),
    )


def _check_rendering(run: CrossCheck, gaussians: Gaussians, views: Views) -> None:
    height, width = views.masks.shape[2:]

    def there_and_back(device: torch.device) -> list[Tensor]:
        leaves = Gaussians(*(field.detach().to(device).requires_grad_() for field in gaussians))
        rgb, alpha = render(leaves, views.viewmats, views.intrinsics, width, height)
        total = rgb.square().sum() + alpha.square().sum()
        return [rgb, alpha, *torch.autograd.grad(total, leaves)]

    wanted, found = run.both(
        "rendering, per view",
        views.used.numel(),
        lambda: there_and_back(_CPU),
        lambda: there_and_back(run.device),
    )
    limits = {"rgb": _IMAGES, "alpha": _IMAGES}
    limits |= {f"gradient of {name}": _GRADIENTS for name in Gaussians._fields}
    for (name, limit), ours, theirs in zip(limits.items(), wanted, found, strict=True):
        run.expect(name, ours, theirs, limit)


def _check_segmenter(run: CrossCheck, views: Views) -> None:
    images = views.images.flatten(0, 1)
    network = new_segmenter()
    torch.nn.init.zeros_(network.get_parameter("head.bias"))  # It would dwarf the rest.
    ours, theirs = (copy.deepcopy(network).frozen(device) for device in (_CPU, run.device))
    wanted, found = run.both(
        "segmenter, per view",
        len(images),
        lambda: ours.predict(images.numpy()),
        lambda: theirs.predict(images.numpy()),
    )
    run.expect("logits", wanted, found, _NETWORKS)


def _check_skinning(run: CrossCheck) -> None:
    ends = np.array([[[0, 0, 0], [1, 0, 0]], [[0, 0, 0], [-1, 0, 0.0]]])
    transforms = np.eye(3, 4) + np.random.default_rng(0).normal(0, 0.1, (32, 2, 3, 4))
    network, points = SkinNetwork(ends), 0.3 * torch.randn(32, 48, 3)

    def there_and_back(device: torch.device) -> list[Tensor]:
        moved, poses = copy.deepcopy(network).to(device), Poses.of(transforms, ends, 1).to(device)
        logits = moved(points.to(device), poses)
        gradients = torch.autograd.grad(logits.sum(), list(moved.weights.parameters()))
        return [logits, gradients[-2], moved.repose(points[0].to(device), poses)]

    results = run.both(
        "skinning, per iteration",
        1,
        lambda: there_and_back(_CPU),
        lambda: there_and_back(run.device),
    )
    for name, ours, theirs in zip(("occupancy", "its gradient", "reposing"), *results, strict=True):
        run.expect(name, ours, theirs, _NETWORKS)


def _check_morphology(run: CrossCheck) -> None:
    network, clouds = Autoencoder(), torch.randn(32, 1024, 3)
    moved = copy.deepcopy(network).to(run.device)
    wanted, found = run.both(
        "shape codes, per step",
        len(clouds),
        lambda: network.encode(clouds),
        lambda: moved.encode(clouds.to(run.device)),
    )
    run.expect("shape codes", wanted - wanted.mean(0), found - found.mean(0), _NETWORKS)


def check(device: torch.device) -> dict[str, Any]:
    """Compare every kernel on ``device`` with the CPU path, and return the summary."""
    steps, cameras, iterations, repeats = _SIZES[device.type]
    torch.manual_seed(0)
    views = ellipsoids.partly_hidden(ellipsoids.film(steps, cameras))
    height = torch.full((steps,), ellipsoids.FLOOR_HEIGHT_MM)
    run = CrossCheck(device, repeats)
    hull = _check_carving(run, views)
    network = _check_training(run, Sample(views, height, _VOXEL_MM), iterations)
    gaussians = _check_network(run, network, hull, height)
    _check_rendering(run, gaussians, views)
    _time_reconstruction(run, _RECONSTRUCTION, network, views, height)
    _time_reconstruction(run, "both, at batch 1", network, views.pick(slice(1)), height[:1])
    _check_segmenter(run, views)
    _check_skinning(run)
    _check_morphology(run)
    both = run.timings[_RECONSTRUCTION]
    return {
        "ok": all(result["ok"] for result in run.checks.values()),
        "device": torch.cuda.get_device_name() if device.type == "cuda" else "cpu",
        "cpu_threads": torch.get_num_threads(),
        "carve_and_network_ms": both["device_ms"],
        "carve_and_network_gb": both["peak_mb"] / 1000 if "peak_mb" in both else None,
        "checks": run.checks,
        "timings": run.timings,
    }


def check_briefly(device: torch.device) -> dict[str, dict[str, Any]]:
    """Compare two steps in every kind of kernel that the jobs run. Return the errors."""
    from ethosplat.splat.model import PRETRAINED, load_network  # The full check needs no stores.

    torch.manual_seed(0)
    views = ellipsoids.partly_hidden(ellipsoids.film(2, 4))
    height = torch.full((2,), ellipsoids.FLOOR_HEIGHT_MM)
    run, network = CrossCheck(device, 0), load_network(PRETRAINED, _CPU)
    hull = _check_carving(run, views)
    gaussians = _check_network(run, network, hull, height)
    _check_rendering(run, gaussians, views)
    _check_segmenter(run, views)
    return run.checks
