import dask.array as da
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from ethosplat.embedding.adversarial import adversarial_pca
from ethosplat.embedding.basis import Basis


@pytest.fixture(scope="module")
def mixed():
    """Features that mix 60 pose values with the heading and with what a turn changes."""
    rng = np.random.default_rng(0)
    poses = rng.normal(size=(1200, 1, 60)) * 0.9 ** np.arange(60)
    angles = rng.uniform(0, 2 * np.pi, 1200)
    heading = np.column_stack([np.cos(angles), np.sin(angles)])
    features = poses @ rng.normal(size=(60, 300)) + heading[:, None] @ rng.normal(size=(2, 300))
    features = features + rng.normal(0, 0.5, (1200, 2, 3)) @ rng.normal(size=(3, 300))
    return (features + rng.normal(5, 0.01, features.shape)).astype("f4"), poses[:, 0], heading


def embed(mixed, block=250, **weights):
    features, _, heading = mixed
    sample = da.from_array(features[:600], chunks=(block, 2, -1))
    return Basis(*adversarial_pca(sample, heading[:600], **weights), 32)(features[600:])


def r2(embedding, target):
    model = LinearRegression().fit(embedding[:300, 0], target[600:900])
    return model.score(embedding[300:, 0], target[900:])


def test_a_fresh_regressor_finds_the_pose_but_not_the_heading(mixed):
    _, poses, heading = mixed
    embedding = embed(mixed)
    assert embedding.shape == (600, 2, 50)
    assert r2(embedding, heading) < 0.05 < 0.9 < r2(embed(mixed, heading_weight=0), heading)
    assert r2(embedding, poses[:, :10]) > 0.95


def test_the_basis_avoids_what_a_turn_changes(mixed):
    def error(embedding):
        return np.linalg.norm(embedding[:, 0] - embedding[:, 1]) / np.linalg.norm(embedding[:, 0])

    assert error(embed(mixed)) < 0.1 * error(embed(mixed, turn_weight=0))


def test_without_nuisances_it_is_pca(mixed):
    poses = mixed[0].mean(1)
    center = poses[:600].mean(0)
    expected = (poses[600:] - center) @ np.linalg.svd(poses[:600] - center)[2][:10].T
    found = embed(mixed, block=64, heading_weight=0, turn_weight=0).mean(1)[:, :10]
    np.testing.assert_allclose(np.abs(found), np.abs(expected), atol=0.02)


def test_an_animal_that_never_moves_gives_a_finite_basis():
    mean, weights = adversarial_pca(da.ones((256, 2, 100), dtype="f4"), np.ones((256, 2)))
    assert np.isfinite(weights).all() and (mean == 1).all()
