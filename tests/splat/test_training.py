import pytest
import torch

from ethosplat.carve import ellipsoids
from ethosplat.carve.hull import carve
from ethosplat.render.renderer import render
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, UNSEEN
from ethosplat.splat.model import train
from ethosplat.splat.network import reconstruct
from ethosplat.splat.surfels import hull_gaussians
from ethosplat.splat.training import Sample, Trainer, loss

CPU = torch.device("cpu")
VOXEL_MM = ellipsoids.SCALE.voxel_mm


def sample(steps, cameras, size=64, seed=0, zoom=1.0):
    views = ellipsoids.film(steps, cameras, size, seed)
    views.viewmats[..., :3, 3] *= zoom
    return Sample(views, torch.full((steps,), zoom * ellipsoids.FLOOR_HEIGHT_MM), zoom * VOXEL_MM)


def test_the_loss_is_iou_plus_half_l1_over_seen_pixels():
    views = ellipsoids.film(1, 2, size=10)
    views.images[:], views.masks[:] = 255, BACKGROUND
    views.masks[0, 0, :4], views.masks[0, 0, 8:], views.masks[0, 1] = ANIMAL, UNSEEN, UNSEEN
    alpha = torch.zeros(1, 2, 10, 10)
    alpha[:, :, 2:] = 1
    found = loss(alpha[..., None].expand(-1, -1, -1, -1, 3), alpha, views)
    assert found[0].tolist() == pytest.approx([(1 - 20 / 80) + 0.5 * 60 / 40, 0])


def test_training_beats_the_hull_in_a_camera_and_on_bodies_that_it_never_saw(tmp_path):
    network = train([sample(12, 4, 128)], 50, 0, CPU, tmp_path / "checkpoint")
    views, height, _ = sample(4, 5, 128, seed=1)
    inputs, animal = views.pick(cameras=slice(4)), views.masks == ANIMAL

    def ious(gaussians):
        drawn = render(gaussians, views.viewmats, views.intrinsics, 128, 128)[1] > 0.5
        return (drawn & animal).sum((0, 2, 3)) / (drawn | animal).sum((0, 2, 3))

    learned = ious(reconstruct(network, inputs, height, VOXEL_MM))
    assert learned[4] > ious(hull_gaussians(carve(inputs, VOXEL_MM), VOXEL_MM))[4] + 0.02
    assert learned[:4].min() > 0.93


@pytest.fixture(scope="module")
def rigs():
    """Two rigs that differ in cameras and in size, with some steps that can't be used."""
    first, second = sample(4, 3), sample(2, 5, zoom=3.0)
    first.views.masks[0, 1:] = first.views.masks[1, 0] = UNSEEN
    first.floor_height[2] = torch.nan
    assert first.usable.tolist() == [1, 3]
    return [first, second]


@pytest.fixture
def ran(monkeypatch):
    """The numbers of the iterations that were run."""
    numbers, step = [], Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda self: numbers.append(self.done) or step(self))
    return numbers


def interrupt(rigs, checkpoint, iterations, after):
    step = Trainer.step

    def dying(self):
        if self.done == after:
            raise KeyboardInterrupt
        return step(self)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", dying)
        train(rigs, iterations, 0, CPU, checkpoint, every_s=0)


def test_resuming_gives_the_undisturbed_result(rigs, ran, tmp_path):
    wanted = train(rigs, 5, 0, CPU, tmp_path / "whole").state_dict()
    interrupt(rigs, tmp_path / "cut", 5, after=3)
    ran.clear()
    found = train(rigs, 5, 0, CPU, tmp_path / "cut").state_dict()
    assert ran == [3, 4]
    assert wanted["unets.0.top.weight"].any()
    torch.testing.assert_close(found, wanted, rtol=0, atol=0)


@pytest.mark.parametrize("change", ["seed", "iterations", "data"])
def test_a_checkpoint_of_another_run_is_not_used(rigs, ran, tmp_path, change):
    interrupt(rigs, tmp_path / "cut", 2, after=1)
    ran.clear()
    if change == "data":
        masks = rigs[1].views.masks.clone()
        masks[0, 0, 0, 0] = UNSEEN
        rigs = [rigs[0], rigs[1]._replace(views=rigs[1].views._replace(masks=masks))]
    train(rigs, 2 + (change == "iterations"), int(change == "seed"), CPU, tmp_path / "cut")
    assert ran[0] == 0
