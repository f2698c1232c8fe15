import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from ethosplat.embedding.adversarial import adversarial_pca


@pytest.fixture(scope="module")
def mixed():
    """Features that mix 60 pose values with the heading."""
    rng = np.random.default_rng(0)
    poses = rng.normal(size=(1200, 60)) * 0.9 ** np.arange(60)
    angles = rng.uniform(0, 2 * np.pi, 1200)
    heading = np.column_stack([np.cos(angles), np.sin(angles)])
    features = poses @ rng.normal(size=(60, 300)) + heading @ rng.normal(size=(2, 300))
    return (features + rng.normal(5, 0.01, features.shape)).astype("f4"), poses, heading


def embed(mixed, weight=100):
    features, _, heading = mixed
    mean, matrix = adversarial_pca(features[:600], [(heading[:600], weight)])
    return (features[600:] - mean) @ matrix


def r2(embedding, target):
    model = LinearRegression().fit(embedding[:300], target[600:900])
    return model.score(embedding[300:], target[900:])


def test_a_fresh_regressor_finds_the_pose_but_not_the_heading(mixed):
    _, poses, heading = mixed
    embedding = embed(mixed)
    assert embedding.shape == (600, 50)
    assert r2(embedding, heading) < 0.05 < 0.9 < r2(embed(mixed, weight=0), heading)
    assert r2(embedding, poses[:, :10]) > 0.95


def test_without_nuisances_it_is_pca(mixed):
    poses = mixed[0]
    center = poses[:600].mean(0)
    expected = (poses[600:] - center) @ np.linalg.svd(poses[:600] - center)[2][:10].T
    found = embed(mixed, weight=0)[:, :10]
    np.testing.assert_allclose(np.abs(found), np.abs(expected), atol=0.02)


def test_an_animal_that_never_moves_gives_a_finite_basis():
    mean, weights = adversarial_pca(np.ones((256, 100), dtype="f4"), [(np.ones((256, 2)), 1)])
    assert np.isfinite(weights).all() and (mean == 1).all()
