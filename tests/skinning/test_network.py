from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from ethosplat.skinning import roots
from ethosplat.skinning.baking import bake_animation, bake_mesh, baking_error, find_morphs
from ethosplat.skinning.fields import distances
from ethosplat.skinning.mesh import extract
from ethosplat.skinning.network import SkinNetwork
from ethosplat.skinning.poses import Poses
from ethosplat.skinning.skeleton import Skeleton
from ethosplat.skinning.skin import Skin
from ethosplat.skinning.training import Examples, train

REST = np.array([[0, 0, 0], [20, 0, 0], [-30, 0, 0], [40, 0, 5.0]])
WORM, UNIT_MM = Skeleton(["middle", "neck", "tail", "nose"], np.array([0, 0, 1]), REST), 40


def motion(count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 100, (count, 3)), rng.normal(0, 0.3, (count, 3, 3))


def poses_of(positions, angles):
    return Poses.of(WORM.transforms(positions, angles), WORM.segments, UNIT_MM)


def stirred(seed=0):
    """A network whose warps and weights are far from where they begin."""
    torch.manual_seed(seed)
    network = SkinNetwork(WORM.segments / UNIT_MM)
    network.add_invertible()
    for parameter in network.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.3)
    return network


@pytest.mark.parametrize("seed", range(3))
def test_the_warps_invert_exactly_and_leave_the_rest_pose_alone(seed):
    warp, points = stirred(seed).warps["posed"], torch.randn(200, 3)
    positions, angles = motion(2, seed)
    angles[0] = 0
    numbers, features = torch.arange(200) % 2, poses_of(positions, angles).features
    moved = warp(points, numbers, features)
    assert (moved - points)[0::2].abs().max() < 1e-6 < 0.01 < (moved - points)[1::2].abs().max()
    assert (warp(moved, numbers, features, backward=True) - points).abs().max() < 1e-5


def test_place_and_heading_never_reach_the_networks():
    positions, angles = motion(5)
    turned = angles.copy()
    turned[:, 0] = (Rotation.from_euler("z", 2) * Rotation.from_rotvec(angles[:, 0])).as_rotvec()
    ours, theirs = poses_of(positions, angles), poses_of(positions + 300, turned)
    assert_allclose(ours.features, theirs.features, atol=1e-5)
    assert_allclose(ours.bones, theirs.bones, atol=1e-5)


def test_the_search_undoes_reposing():
    network, poses = stirred(), poses_of(*motion(4))
    resting = torch.randn(300, 3) * torch.tensor([0.5, 0.05, 0.05])
    with torch.no_grad():
        found = network(network.repose(resting, poses), poses)
        wanted = network.occupancy(resting)
    assert (found - wanted).abs().quantile(0.95) < 0.02 * wanted.std()


def test_the_implicit_gradient_is_the_true_one_for_weights_and_targets(monkeypatch):
    monkeypatch.setattr(roots, "_TOLERANCE", 1e-12)
    monkeypatch.setattr(roots, "_ITERATIONS", 60)
    network = stirred().double()
    poses = Poses(*(field.double() for field in poses_of(*motion(1))))
    skinning, numbers = partial(network.skin, poses), torch.zeros(20, dtype=torch.long)
    targets = (0.05 * torch.randn(20, 3)).double().requires_grad_()
    bias = network.weights.layers[-1].bias

    def total():
        starts, inverses = targets.detach(), torch.eye(3).double().expand(20, 3, 3)
        solved, found = roots.solve(skinning, starts, numbers, starts, inverses)
        assert found.all()
        return roots.with_implicit_gradient(skinning, solved, targets, numbers).square().sum()

    total().backward()
    for tensor in (targets, bias):
        step, before = 1e-6 * tensor.grad.sign(), total().item()
        tensor.data += step
        assert total().item() - before == pytest.approx((step * tensor.grad).sum().item(), 0.02)


def test_a_mesh_is_the_largest_piece_closed_and_facing_outward():
    def logits(points):
        shell = 0.1 - (points.norm(dim=1) - 0.3).abs()
        return 50 * torch.maximum(shell, 0.1 - (points - 0.6).norm(dim=1))

    box = torch.tensor([[-0.8] * 3, [0.8] * 3])
    vertices, faces = extract(logits, box)
    assert_allclose(vertices.norm(dim=1), 0.4, atol=0.005)
    assert np.linalg.det(vertices.numpy()[faces]).sum() / 6 == pytest.approx(0.268, abs=0.005)
    assert not len(extract(lambda points: -points.norm(dim=1) - 1, box)[1])


@pytest.mark.slow
def test_a_bending_body_is_learned_and_takes_new_poses():
    poses, ends = poses_of(*motion(48)), torch.tensor(WORM.segments / UNIT_MM).float()
    torch.manual_seed(0)
    points = torch.randn(48, 600, 3) * torch.tensor([0.6, 0.25, 0.25])
    posed = ends @ poses.bones[..., :3].mT + poses.bones[:, :, None, :, 3]
    inside = distances(points, posed).amin(-1) < 0.2
    network = SkinNetwork(ends.numpy())
    train(network, Examples(poses.pick(slice(40)), points[:40], inside[:40]), 100, 0)
    with torch.no_grad():
        found = network(points[40:], poses.pick(slice(40, None))) > 0
    assert (found & inside[40:]).sum() / (found | inside[40:]).sum() > 0.85


@pytest.mark.slow
def test_a_stored_skin_poses_alike_and_morphs_carry_its_warps(tmp_path):
    vertices = np.random.default_rng(0).normal(0, [20, 5, 5], (400, 3)).astype(np.float32)
    faces, none = np.arange(300).reshape(-1, 3), np.zeros((0, 400, 3), np.float32)
    skin = Skin(WORM, stirred(), UNIT_MM, vertices, faces, np.ones_like(vertices), none)
    positions, angles = motion(50)
    positions[7] = angles[7] = np.nan
    rows, errors = np.arange(40, 50), []
    for morphs in (none, find_morphs(skin, positions[8:40], angles[8:40])):
        skin.morphs = morphs
        clip = bake_animation(skin, bake_mesh(skin), np.arange(50.0), positions, angles)
        errors.append(baking_error(skin, bake_mesh(skin), clip, rows))
    assert errors[1] < errors[0] / 3 and np.isnan(clip.morph_weights[7]).all()

    skin.save(tmp_path / "skin.safetensors", {})
    posed = Skin.load(tmp_path / "skin.safetensors").repose(positions, angles)
    assert np.array_equal(posed, skin.repose(positions, angles), equal_nan=True)
    assert np.flatnonzero(np.isnan(posed).any((1, 2))).tolist() == [7]
