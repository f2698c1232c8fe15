from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from ethosplat.embedding import distances
from ethosplat.embedding.basis import SHIPPED, Basis
from ethosplat.embedding.embedder import Embedder
from ethosplat.embedding.facing import face_forward, fit_facing
from ethosplat.embedding.shape import measure_shape
from ethosplat.synthetic.anatomy import HEAD, NOSE

MIRROR = np.array([1, -1, 1])


def embed(mouse, method="fast", **changed):
    basis = Basis.load(SHIPPED)
    basis = replace(basis, features=basis.features._replace(stride=distances.STRIDES[method]))
    return Embedder(basis).stored(mouse.arrays | changed, 150)


@pytest.fixture(scope="module")
def plain(mouse):
    return embed(mouse)


def change(before, after):
    """Each embedding's move, over the median distance between poses."""
    return np.linalg.norm(before - after, axis=1) / np.median(pdist(before))


def turned(means, degrees):
    turns = np.outer(np.broadcast_to(degrees, len(means)), [0, 0, 1])
    return means @ Rotation.from_rotvec(turns, degrees=True).as_matrix().transpose(0, 2, 1)


def probed(means):
    return distances.probe_distances(means, np.ones(means.shape[:2]))


def test_the_distances_are_those_of_a_plain_search(mouse):
    means, opacities = mouse.arrays["means"][:4].copy(), mouse.arrays["opacities"][:4].copy()
    opacities[0, ::2], means[1, 500:], opacities[2, 900:], opacities[3] = 0.3, np.nan, np.nan, 0
    found = distances.probe_distances(means, opacities)
    for own, points in zip(found, [means[0, 1::2], means[1, :500], means[2, :900]], strict=False):
        log_radius = np.log(np.linalg.norm(points, axis=1)).mean()
        nearest = cdist(distances.probes(), points / np.exp(log_radius)).min(1)
        np.testing.assert_allclose(own, [*np.log(nearest + 0.25), 20 * log_radius], atol=2e-3)
    assert np.isnan(found[3]).all() and np.isnan(probed(np.full((2, 9, 3), np.nan))).all()


@pytest.mark.parametrize("degrees", [180, 5.6, np.arange(60) * 37])
def test_a_turn_hardly_moves_the_embedding(mouse, plain, degrees):
    assert change(plain, embed(mouse, means=turned(mouse.arrays["means"], degrees))).max() < 0.04


def test_the_front_is_learned_from_a_track_that_is_sometimes_backward(mouse):
    means = mouse.arrays["means"]
    facing = fit_facing(probed(turned(means[::2], 180 * (np.arange(30) % 15 == 7))))
    expected = probed(means[1::2])
    found = face_forward(probed(turned(means[1::2], np.arange(30) * 37)), facing)
    assert np.median(change(expected, found)) < 0.35
    assert (change(expected, found) < change(expected, probed(turned(means[1::2], 180))) / 2).all()


def test_a_mirror_changes_the_sign_of_some_components_and_no_others(mouse, plain):
    other = embed(mouse, means=mouse.arrays["means"] * MIRROR)
    same, opposite = (np.abs(plain - sign * other).max(0) < 0.01 for sign in (1, -1))
    assert (same ^ opposite).all() and same[6:37].all() and opposite[37:49].all() and same[49]
    assert np.median(change(plain, other)) > 0.5


def test_it_tells_which_way_the_head_is_turned(mouse, plain):
    both = np.stack([plain, embed(mouse, means=mouse.arrays["means"] * MIRROR)], 1).reshape(-1, 50)
    aside = np.outer(mouse.joints[:, NOSE, 1] - mouse.joints[:, HEAD, 1], [1, -1]).ravel()
    assert np.corrcoef(cross_val_predict(Ridge(0.3), both, aside), aside)[0, 1] > 0.85


def test_distances_follow_how_far_the_joints_moved(mouse, plain):
    moved = np.mean([pdist(joint) for joint in mouse.joints.transpose(1, 0, 2)], 0)
    assert spearmanr(pdist(plain), moved).statistic > 0.85


def test_the_fast_embedding_is_near_the_exact_one(mouse, plain):
    exact = embed(mouse, "exact")
    assert 0 < np.square(plain - exact).mean() < 0.05 * exact.var(0).mean()


def test_size_moves_every_pose_alike(mouse, plain):
    moves = embed(mouse, means=mouse.arrays["means"] * 1.2) - plain
    assert moves[0, -1] == pytest.approx(20 * np.log(1.2), rel=0.05)
    assert np.abs(moves - moves[0]).max() < 0.01


def test_gaussians_embed_as_stored_rows_do_whatever_their_coat_and_company(mouse, plain):
    spotted = mouse.gaussians._replace(colors=(mouse.gaussians.means > 0).float())
    one = type(spotted)(*(field[7:8] for field in spotted))
    found = Embedder(Basis.load(SHIPPED), torch.device("cpu"))(one, 150)
    np.testing.assert_allclose(found, plain[7:8], atol=1e-3)


@pytest.mark.parametrize("curvature", [0.001, 0.02])
def test_a_bent_tube_has_its_length_and_curvature(curvature):
    rng = np.random.default_rng(0)
    angles = rng.uniform(-30, 30, 3000) * curvature
    points = np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]) / curvature
    points = np.vstack([points + rng.normal(0, 1, points.shape), np.full((5, 3), np.nan)])
    length, bend = measure_shape(points, np.where(np.isnan(points[:, 0]), np.nan, 1))
    assert length == pytest.approx(60, rel=0.07) and bend == pytest.approx(curvature, abs=0.002)
