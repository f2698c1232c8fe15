import numpy as np
import pytest
import torch

from ethosplat.render.gaussians import Gaussians
from ethosplat.splat.tail import add_tails

# The body faces the world's y, so a tail along the world's -y lies along the body's -x.
POSE = np.array([[0, -1, 0, 5], [1, 0, 0, 7], [0, 0, 1, 0], [0, 0, 0, 1.0]])
TAIL = np.column_stack(
    [np.full(17, 5), 7 - np.linspace(30, 100, 17), np.zeros(17), np.ones((17, 3))]
)


def with_tail(reach_mm, slots, tail=TAIL):
    """Add the tail to 100 Gaussians that reach some way back."""
    means = torch.linspace(0, -reach_mm, 100)[:, None] * torch.tensor([1, 0, 0])
    body = means, torch.ones(100, 4), torch.ones(100, 3), torch.ones(100), torch.zeros(100, 3)
    arrays = Gaussians(*(field[None] for field in body)).to_arrays([100], slots)
    add_tails(arrays, tail[None], POSE[None], 1.5)
    found = Gaussians.from_arrays({name: values[0] for name, values in arrays.items()})
    return Gaussians(*(field[found.colors[:, 0] == 1] for field in found))


@pytest.mark.parametrize("slots", [200, 110])
def test_the_tail_is_added_from_where_the_hull_ends_even_to_a_full_row(slots):
    added = with_tail(60, slots)
    x, y, z = added.means.T
    assert -62 < x.max() < -58 and x.min() == -100 and not y.any() and not z.any()
    spreads = added.covariances().diagonal(dim1=1, dim2=2).sqrt()
    assert spreads[:, 0].numpy() == pytest.approx(70 / 47, rel=0.01) and spreads[:, 1:].max() < 1.1


def test_nothing_is_added_to_a_whole_tail_or_without_a_trace():
    assert not len(with_tail(100, 200).means) and not len(with_tail(60, 200, np.nan * TAIL).means)
