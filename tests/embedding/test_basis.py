import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from ethosplat.embedding.adversarial import adversarial_pca
from ethosplat.embedding.distances import mirrored, probes
from ethosplat.embedding.regions import SCORES, choose_components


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
    mean, matrix = adversarial_pca(features[:600], [(heading[:600], weight)], 50)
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


def test_parts_that_move_apart_get_regions_of_their_own():
    rng, ahead = np.random.default_rng(0), probes()[:, 0] > 0.01
    # These go together, so that each principal component mixes them.
    head, rump = np.array([[1, 0], [0.6, 0.8]]) @ rng.normal(size=(2, 200))
    features = np.column_stack([np.where(ahead, head[:, None], rump[:, None]), 0 * head])
    features += rng.normal(0, 0.1, features.shape)
    features = np.vstack([features, mirrored(features)])
    mean, weights = adversarial_pca(features, [], SCORES)
    scores = (features - mean) @ weights
    embedding = (scores @ choose_components(features, scores))[:200]
    likeness = np.abs(np.corrcoef([head, rump], embedding.T)[:2, 2:])
    assert likeness[:, :6].max() < 0.95 and likeness[:, 6:37].max(1).min() > 0.99
