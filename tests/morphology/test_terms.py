import numpy as np
import pytest
import torch
from torch.distributions import Normal

from ethosplat.morphology import penalties
from ethosplat.morphology.autoencoder import mlp
from ethosplat.morphology.nearest import chamfer, nearest_distances
from ethosplat.morphology.traits import find_traits


@pytest.mark.parametrize("seed", range(5))
def test_the_four_terms_sum_to_the_sampled_divergence(seed):
    torch.manual_seed(seed)
    count, size = 5 + 20 * seed, 3 + 2 * seed
    means, log_variances = torch.randn(2, count, size).double() * (1 + seed / 2)
    posterior = Normal(means, (log_variances / 2).exp())
    codes = posterior.sample()
    sampled = (posterior.log_prob(codes) - Normal(0, 1).log_prob(codes)).sum(1).mean()
    terms = penalties.split_divergence(codes, means, log_variances, 1 + seed, 1000)
    assert float(sum(terms)) == pytest.approx(float(sampled))


@pytest.mark.parametrize(("copied", "term"), [(1, "within"), (2, "between")])
def test_each_total_correlation_has_its_gaussian_value(copied, term):
    torch.manual_seed(0)
    means = 0.8 * torch.randn(700, 4)
    means[:, copied] = means[:, 0]
    codes, log_variances = means + 0.6 * torch.randn(700, 4), torch.full((700, 4), np.log(0.36))
    found = penalties.split_divergence(codes, means, log_variances, 2, 700)._asdict()
    assert found.pop(term) == pytest.approx(-np.log(1 - 0.64**2) / 2, abs=0.07)
    assert found.pop("information") > 1 and max(map(abs, found.values())) < 0.07
    assert (penalties.covariance_penalty(means, 2) > 0.5) == (term == "between")


def test_the_jacobian_penalty_is_the_larger_block_between_the_groups():
    torch.manual_seed(0)
    network, means = mlp(5, 16, 5), torch.randn(6, 5)
    squares = torch.func.vmap(torch.func.jacrev(network))(means).square()
    wanted = torch.maximum(squares[:, :3, 3:].sum((1, 2)), squares[:, 3:, :3].sum((1, 2))).mean()
    found = penalties.jacobian_penalty(network, means, 3)
    torch.testing.assert_close(found, wanted)
    weight = network[0].weight
    torch.testing.assert_close(*(torch.autograd.grad(x, weight)[0] for x in (found, wanted)))
    assert penalties.jacobian_penalty(torch.sin, means, 3) == 0


@pytest.mark.parametrize("points", [1, 37, 4096, 4097])  # The last goes the way of a GPU.
def test_gaps_are_those_of_a_full_search(points):
    torch.manual_seed(points)
    queries, clouds = torch.randn(3, 50, 3), torch.randn(3, points, 3)
    wanted = torch.cdist(queries.double(), clouds.double()).float()
    torch.testing.assert_close(
        nearest_distances(queries, clouds), wanted.amin(2), rtol=1e-3, atol=1e-4
    )
    both = (wanted.amin(2).mean(1) + wanted.amin(1).mean(1)) / 2
    torch.testing.assert_close(chamfer(queries, clouds), both, rtol=1e-3, atol=1e-4)


def test_traits_follow_the_body_even_where_the_pose_rules_the_spectrum():
    rng = np.random.default_rng(0)
    girths, (by_girth, by_pose) = rng.normal(size=12), rng.normal(size=(2, 30))
    spectra = [
        np.exp(rng.normal(0.02 * girth * by_girth + rng.normal(0, 0.1, (20, 1)) * by_pose, 0.01))
        for girth in girths
    ]
    found = find_traits(spectra, 2, resizing=0)
    assert found.variance_ratio < 1 and abs(np.corrcoef(found.values[:, 0], girths)[0, 1]) > 0.99

    grown = find_traits([*spectra, spectra[0] / 1.2**2], 2, resizing=0.05)
    assert grown.values[-1] - grown.values[0] == pytest.approx(np.log(1.2) * grown.growth)
