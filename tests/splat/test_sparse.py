import pytest
import torch
from torch.nn import functional as F

from ethosplat.carve.grid import SHAPE
from ethosplat.splat.sparse import CELL, Convolution, interpolate, pool, pyramid, unpool

CORNER = torch.tensor(SHAPE)[:, None, None] - 1


@pytest.fixture(scope="module")
def scattered():
    """Voxels (3, B, N) of two steps in opposite corners of the grid, and their levels."""
    torch.manual_seed(0)
    voxels = torch.randint(24, (3, 2, 300))
    voxels[:, :, ::2] = CORNER - voxels[:, :, ::2]
    filled = torch.arange(300) < torch.tensor([[300], [250]])
    return voxels, filled, pyramid(voxels, filled, 3)


def real_cells(level):
    return (level.cells[1] >= 0).nonzero()[:, 0]


def dense(features, level, size):
    rows = real_cells(level)
    grid = features.new_zeros(2, *(side // size for side in SHAPE), features.shape[1])
    return grid.index_put(tuple(level.cells[:, rows]), features[rows]).movedim(-1, 1)


@pytest.mark.parametrize("depth", range(3))
def test_convolution_and_its_gradients_match_the_dense_one(scattered, depth):
    level, layer = scattered[2][depth], Convolution(4)
    rows = real_cells(level)
    features = torch.randn(len(level.neighbors), 4, requires_grad=True)
    kernel = layer.weight.view(4, 3, 3, 3, 4).movedim(-1, 1)
    grid = F.conv3d(dense(features, level, CELL << depth), kernel, padding=1)
    results = layer(features, level)[rows], grid.movedim(1, -1)[tuple(level.cells[:, rows])]
    torch.testing.assert_close(*results)
    gradients = [torch.autograd.grad(x.sin().sum(), (features, layer.weight)) for x in results]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_pooling_sorts_voxels_into_the_octants_of_their_cells(scattered):
    voxels, filled, levels = scattered
    ones = filled.flatten()[:, None].float()
    counts = dense(pool(ones, levels[0]), levels[0], CELL)
    step, (x, y, z) = filled.nonzero()[:, 0], voxels[:, filled]
    octant = x // 2 % 2 * 4 + y // 2 % 2 * 2 + z // 2 % 2
    wanted = torch.zeros_like(counts)
    wanted.index_put_((step, octant, x // 4, y // 4, z // 4), torch.tensor(1.0), accumulate=True)
    assert torch.equal(counts, wanted)
    rows, features = real_cells(levels[0]), torch.randn(len(levels[0].neighbors), 3)
    assert torch.equal(unpool(pool(features, levels[1]), levels[1])[rows], features[rows])


def test_interpolation_and_its_gradient_match_grid_sample():
    torch.manual_seed(0)
    voxels = torch.cartesian_prod(*[torch.arange(16, 32)] * 3).T[:, None].repeat(1, 2, 1)
    (level,) = pyramid(voxels, torch.ones(voxels.shape[1:], dtype=torch.bool), 1)
    features = torch.randn(len(level.neighbors), 3, requires_grad=True)
    places = ((2 * voxels + 1) / (CORNER + 1) - 1).movedim(0, -1).flip(-1)[:, None, None]
    wanted = F.grid_sample(dense(features, level, CELL), places, align_corners=False)
    inner = ((voxels >= 18) & (voxels < 30)).all(0).flatten()
    results = interpolate(features, level, voxels)[inner], wanted.flatten(2).mT.flatten(0, 1)[inner]
    torch.testing.assert_close(*results, atol=1e-4, rtol=0)
    gradients = [torch.autograd.grad(x.sin().sum(), features) for x in results]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)
