import numpy as np
import pytest
import torch

from ethosplat.carve import ellipsoids
from ethosplat.carve.grid import CHORDS
from ethosplat.carve.hull import carve
from ethosplat.render.renderer import render
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.splat.model import PRETRAINED, load_network
from ethosplat.splat.network import SplatNetwork, grown, reconstruct
from ethosplat.splat.surfels import hull_gaussians, measure
from ethosplat.store.weights import load_weights

VOXEL_MM = ellipsoids.SCALE.voxel_mm
HEIGHT = torch.full((2,), ellipsoids.FLOOR_HEIGHT_MM)


@pytest.fixture(scope="module")
def views():
    return ellipsoids.film(2, 6)


@pytest.fixture(scope="module")
def network():
    """A network in which every weight matters."""
    torch.manual_seed(0)
    network = SplatNetwork().requires_grad_(False)
    for parameter in network.parameters():
        parameter += 0.02 * torch.randn_like(parameter)
    return network


@pytest.mark.parametrize("voxel_mm", [VOXEL_MM, 0.7 * VOXEL_MM])
def test_the_unlearned_hull_looks_like_the_animal(views, voxel_mm):
    gaussians = hull_gaussians(carve(views, voxel_mm), voxel_mm)
    rgb, alpha = render(gaussians, views.viewmats, views.intrinsics, 192, 192)
    drawn, animal = alpha > 0.5, views.masks == ANIMAL
    assert (drawn & animal).sum() / (drawn | animal).sum() > 0.93
    assert (rgb - views.images / 255)[animal].abs().mean() < 0.05


def test_discs_lie_flat_on_the_surface_and_normals_point_out(views):
    hull = carve(views, VOXEL_MM).trimmed()
    normals = measure(hull).normals.movedim(0, -1)[hull.filled]
    thinnest = torch.linalg.eigh(hull_gaussians(hull, VOXEL_MM).covariances()[hull.filled])[1]
    assert (thinnest[..., 0] * normals).sum(-1).abs().min() > 0.999
    assert ((normals * hull.centers[hull.filled]).sum(-1) > 0).float().mean() > 0.95


def test_a_new_network_returns_the_hull(views):
    found = reconstruct(SplatNetwork(), views, HEIGHT, VOXEL_MM)
    plain = hull_gaussians(carve(views, VOXEL_MM), VOXEL_MM)
    torch.testing.assert_close(found[1:], plain[1:])
    assert (found.means - plain.means).norm(dim=-1).max() < 0.51 * VOXEL_MM


def test_an_animal_four_times_the_size_gets_the_same_shape(views, network):
    small = reconstruct(network, views, HEIGHT, VOXEL_MM)
    viewmats = views.viewmats.clone()
    viewmats[..., :3, 3] *= 4
    large = reconstruct(network, views._replace(viewmats=viewmats), 4 * HEIGHT, 4 * VOXEL_MM)
    torch.testing.assert_close(
        large, small._replace(means=4 * small.means, scales=4 * small.scales)
    )
    raised = reconstruct(network, views, HEIGHT + 20, VOXEL_MM)
    assert (raised.means - small.means).abs().max() > 0.05


def test_an_invalid_step_is_empty_and_spares_its_batch(views, network):
    wanted = reconstruct(network, views, HEIGHT, VOXEL_MM)
    masks = views.masks.clone()
    masks[0] = UNSEEN
    height = torch.tensor([torch.nan, HEIGHT[1]])
    found = reconstruct(network, views._replace(masks=masks), height, VOXEL_MM)
    assert not found.opacities[0].any()
    count = int(found.opacities[1].count_nonzero())
    assert count == wanted.opacities[1].count_nonzero() > 2000
    for ours, theirs in zip(found, wanted, strict=True):
        assert ours.isfinite().all()
        torch.testing.assert_close(ours[1, :count], theirs[1, :count], atol=0.05, rtol=0.02)


def test_weights_from_before_the_chords_ignore_them():
    arrays = grown(load_weights(PRETRAINED)[0])
    stem = arrays["stem.weight"]
    octants = stem[:, :-13].reshape(len(stem), 8, -1)
    older = arrays | {"own.weight": arrays["own.weight"][:, :-CHORDS]}
    older["stem.weight"] = np.hstack([octants[..., :-CHORDS].reshape(len(stem), -1), stem[:, -13:]])
    found = grown(older)
    assert not found["own.weight"][:, -CHORDS:].any()
    assert np.array_equal(found["own.weight"][:, :-CHORDS], older["own.weight"])
    octants = octants * (np.arange(octants.shape[2]) < octants.shape[2] - CHORDS)
    wanted = np.hstack([octants.reshape(len(stem), -1), stem[:, -13:]])
    assert np.array_equal(found["stem.weight"], wanted)


def test_fixed_point_gives_the_splat_of_float32(views, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    shipped, hull = load_network(PRETRAINED, torch.device("cpu")), carve(views, 1.5)
    heights = torch.full((len(hull.count),), 20.0)
    found = shipped(hull, heights, 1.5)
    with torch.no_grad():
        wanted = shipped.requires_grad_()(hull, heights, 1.5)
    filled, plain = wanted.opacities > 0, hull_gaussians(hull, 1.5)
    assert (wanted.means - plain.means)[filled].abs().mean() > 0.3
    assert 0 < (found.means - wanted.means)[filled].abs().mean() < 0.01
    assert (found.means - wanted.means)[filled].abs().max() < 0.3
    for name in ("scales", "opacities", "colors"):
        assert (getattr(found, name) - getattr(wanted, name))[filled].abs().mean() < 0.003


def test_a_frozen_network_follows_its_weights_through_more_training(views):
    shipped, hull = load_network(PRETRAINED, torch.device("cpu")), carve(views, 1.5)
    inputs = hull, torch.zeros(len(hull.count)), 1.5
    before = shipped(*inputs).opacities.sum()
    shipped.requires_grad_()(*inputs).opacities.sum().backward()
    torch.optim.SGD([shipped.exit.bias], 1.0).step()
    assert shipped.requires_grad_(False)(*inputs).opacities.sum() < before / 2


@pytest.mark.parametrize("part", ["stem", "context", "hidden"])
def test_features_beyond_fixed_point_give_the_splat_of_float32(views, part, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    large, hull = load_network(PRETRAINED, torch.device("cpu")), carve(views, VOXEL_MM)
    getattr(large, part).weight *= 200
    found = large(hull, HEIGHT, VOXEL_MM)
    with torch.no_grad():
        wanted = large.requires_grad_()(hull, HEIGHT, VOXEL_MM)
    assert (found.means - wanted.means).abs().max() < 0.01


@pytest.mark.parametrize("voxels", [500, 3000, -30, np.nan])
def test_an_animal_that_is_not_on_the_floor_keeps_its_body(views, voxels):
    shipped, hull = load_network(PRETRAINED, torch.device("cpu")), carve(views, VOXEL_MM)
    lifted, found = (shipped(hull, torch.full((2,), h * VOXEL_MM), VOXEL_MM) for h in (35, voxels))
    filled = hull.trimmed().filled
    assert found.opacities[filled].mean() > 0.85
    assert (found.means - lifted.means)[filled].norm(dim=-1).mean() < 0.3 * VOXEL_MM
