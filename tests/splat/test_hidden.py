from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ethosplat.carve import ellipsoids
from ethosplat.carve.agreement import CropCameras
from ethosplat.carve.hull import carve
from ethosplat.masks.group.stored import member_chains, member_crops
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN
from ethosplat.splat.score import _score_views
from ethosplat.splat.surfels import hull_gaussians
from ethosplat.splat.training import loss
from ethosplat.store.arrays import Store, StoreWriter

VOXEL_MM = ellipsoids.SCALE.voxel_mm


def with_half_as(value):
    views = ellipsoids.film(1, 4, size=64)
    half = np.s_[:, :, :, 32:]
    views.images[half], views.masks[half] = 0, value
    return views


def test_what_another_animal_hides_costs_no_loss():
    whole = ellipsoids.film(1, 4, size=64)
    drawn = whole.images / 255, (whole.masks == ANIMAL).float()
    assert loss(*drawn, with_half_as(HIDDEN)).max() == 0
    assert loss(*drawn, with_half_as(BACKGROUND)).min() > 0.3


@pytest.mark.slow
def test_what_another_animal_hides_is_not_scored():
    whole = ellipsoids.film(1, 4, size=64)
    splat = hull_gaussians(carve(whole, VOXEL_MM), VOXEL_MM)

    def ious(views):
        photos = views.images[0].numpy()
        step = SimpleNamespace(
            views=views, inputs=whole, splat=splat, photos=photos, voxel_mm=VOXEL_MM
        )
        return np.array([scores["iou"] for _, scores in _score_views(step, torch.device("cpu"))])

    assert ious(with_half_as(HIDDEN)) == pytest.approx(ious(whole), abs=0.1)
    assert (ious(with_half_as(BACKGROUND)) < ious(whole) - 0.2).all()


@pytest.mark.slow
def test_a_held_out_mask_is_split_by_the_slot_that_holds_the_member_at_that_step(tmp_path):
    chains = np.zeros((2, 2, 5, 4)) + np.array([0, 0, 400, 12])
    chains[..., 0], chains[..., 1] = np.array([[-12], [12]]), np.linspace(-20, 20, 5)
    stores = {"group": {"chain": chains, "chain_fit": np.zeros((2, 2, 4))}}
    stores["identities"] = {"member_slot": np.array([[0, 1], [1, 0]])}
    for name, arrays in stores.items():
        writer = StoreWriter(tmp_path / f"{name}.zarr", range(7, 9))
        writer.append(**arrays)
        writer.finish()
    member = SimpleNamespace(
        name="b", members=["a", "b"], open=lambda name: Store(tmp_path / f"{name}.zarr")
    )
    lens = np.array([[[400.0, 0, 48], [0, 400, 48], [0, 0, 1]]])
    cameras = CropCameras(np.zeros(3), np.eye(4)[None], lens, 96)
    both = np.zeros((1, 96, 96), np.uint8)
    both[:, 28:68, 24:72] = ANIMAL
    for step, side in ((7, 1), (8, -1)):
        mask = member_crops(member, MaskedCrops(step, cameras, None, both), 12).masks[0, 48, ::side]
        assert mask[[30, 47, 50, 66]].tolist() == [BACKGROUND, HIDDEN, ANIMAL, ANIMAL]
    balls, own = member_chains(member)
    assert balls[:, own, 0, 0].tolist() == [12, -12]
