import numpy as np
import pytest
import torch

from ethosplat.carve.grid import SLOTS
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.splat.body import measure_body
from ethosplat.splat.rounding import round_splats
from ethosplat.store.arrays import StoreWriter

COUNT = 3400


def ball(voxel_mm, steps=1):
    """Discs of a dark coat on a ball of 16 voxels' radius, as rows of splats.zarr."""
    rng = np.random.default_rng(0)
    normals = rng.normal(size=(steps, COUNT, 3))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    x, y, z = np.moveaxis(normals * np.sign(normals[..., 2:]), -1, 0)
    fields = (
        16 * voxel_mm * normals,
        np.stack([1 + z, -y, x, 0 * z], -1) / np.sqrt(2 + 2 * z)[..., None],
        voxel_mm * np.array([0.8, 0.8, 0.1]) * rng.uniform(0.7, 1.3, normals.shape),
        rng.uniform(0.9, 1, z.shape),
        0.2 + 0.1 * normals + rng.normal(0, 0.01, normals.shape),
    )
    return Gaussians(*map(torch.from_numpy, fields)).to_arrays([COUNT] * steps, SLOTS)


@pytest.mark.parametrize("voxel_mm", [0.3, 1.5034, 1.4966, 20.0])
def test_rounding_keeps_the_look_the_volume_and_the_gaps_at_any_size(voxel_mm):
    exact = ball(voxel_mm)
    rounded = round_splats(exact, voxel_mm)
    for name, values in rounded.items():
        assert values.dtype == np.float16
        assert np.array_equal(np.isnan(values), np.isnan(exact[name]))
    view, lens = np.eye(4)[None], np.array([[[400, 0, 48], [0, 400, 48], [0, 0, 1.0]]])
    view[0, 2, 3] = 200 * voxel_mm
    (before, alpha), (after, _) = (
        render(Gaussians.from_arrays(arrays), view, lens, 96, 96) for arrays in (exact, rounded)
    )
    assert 0 < (after - before)[alpha > 0.05].square().mean() < 10**-4.5
    before, after = (
        measure_body(a["means"][0], a["opacities"][0], voxel_mm) for a in (exact, rounded)
    )
    assert after.volume_mm3 == pytest.approx(before.volume_mm3, rel=1e-3)
    assert after.top_mm == pytest.approx(before.top_mm, abs=0.1 * voxel_mm)


def test_rounded_splats_take_about_half_the_room(tmp_path):
    def size(arrays):
        writer = StoreWriter(tmp_path / "splats.zarr", range(28))
        writer.append(**arrays)
        writer.finish()
        return sum(file.stat().st_size for file in tmp_path.glob("*/*/c.*"))

    exact = ball(1.5, 28)
    assert size(round_splats(exact, 1.5)) < 0.55 * size(exact)
