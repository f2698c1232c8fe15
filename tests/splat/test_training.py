import numpy as np
import pytest
import torch

from ethosplat.carve import ellipsoids
from ethosplat.carve.hull import carve
from ethosplat.render.renderer import render
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, UNSEEN
from ethosplat.splat import model
from ethosplat.splat.metrics import iou
from ethosplat.splat.model import PRETRAINED, fine_tune, load_network
from ethosplat.splat.network import SplatNetwork, reconstruct
from ethosplat.splat.pretraining import Recipe, RenderedSpecimen, pretrain
from ethosplat.splat.surfels import hull_gaussians
from ethosplat.splat.training import Sample, Trainer, leaving_out, loss
from ethosplat.synthetic.bird import finches
from ethosplat.synthetic.specimens import rodents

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
    views.images[views.masks != ANIMAL] = 0
    alpha = torch.zeros(1, 2, 10, 10)
    alpha[:, :, 2:] = 1
    found = loss(alpha[..., None].expand(-1, -1, -1, -1, 3), alpha, views)
    assert found[0].tolist() == pytest.approx([(1 - 20 / 80) + 0.5 * 60 / 40, 0])


@pytest.mark.slow
def test_training_beats_the_hull_in_a_camera_and_on_bodies_that_it_never_saw():
    torch.manual_seed(0)
    network = SplatNetwork()
    trainer = Trainer(network, leaving_out([sample(12, 4, 128)]), 2e-3, 120, 0)
    for _ in range(120):
        trainer.step()
    views, height, _ = sample(4, 5, 128, seed=1)
    inputs, animal = views.pick(cameras=slice(4)), views.masks == ANIMAL

    def ious(gaussians):
        drawn = render(gaussians, views.viewmats, views.intrinsics, 128, 128)[1] > 0.5
        return (drawn & animal).sum((0, 2, 3)) / (drawn | animal).sum((0, 2, 3))

    learned = ious(reconstruct(network, inputs, height, VOXEL_MM))
    assert learned[4] > ious(hull_gaussians(carve(inputs, VOXEL_MM), VOXEL_MM))[4] + 0.02
    assert learned[:4].min() > 0.93


@pytest.mark.slow
@pytest.mark.parametrize(("animals", "gain"), [(rodents, 0.05), (finches, 0.01)])
def test_the_shipped_network_beats_the_hull_on_new_animals(animals, gain):
    rng, network, gains = np.random.default_rng(0), load_network(PRETRAINED, CPU), []
    for animal in animals(6, seed=5):
        filmed = RenderedSpecimen.of(
            animal, [animal.camera(rng, (a, 25)) for a in (0, 80, 130, 220, 285)]
        )
        inputs, last = filmed.views([0, 1, 2, 3], 0.2, rng), filmed.views([4], None, rng)
        height, voxel_mm = torch.tensor([animal.floor_height]), filmed.voxel_mm
        learned, plain = (
            (render(gaussians, last.viewmats, last.intrinsics, 192, 192)[1] > 0.5).numpy()
            for gaussians in (
                reconstruct(network, inputs, height, voxel_mm),
                hull_gaussians(carve(inputs, voxel_mm), voxel_mm),
            )
        )
        truth = last.masks.numpy() == ANIMAL
        gains.append(iou(learned, truth) - iou(plain, truth))
    assert np.mean(gains) > gain


@pytest.mark.slow
def test_the_pretraining_recipe_moves_every_weight(tmp_path):
    before = SplatNetwork().state_dict()
    network = SplatNetwork()
    network.load_state_dict(before)
    for name, value in (
        pretrain(network, Recipe(2, 2, 4), tmp_path / "checkpoint").state_dict().items()
    ):
        assert value.isfinite().all()
        assert not torch.equal(value, before[name]), name


@pytest.fixture(scope="module")
def rigs():
    """Two rigs that differ in cameras and in size, with some steps that can't be used."""
    first, second = sample(4, 3), sample(2, 5, zoom=3.0)
    first.views.masks[0, 1:] = first.views.masks[1, 0] = UNSEEN
    first.floor_height[2] = torch.nan
    assert first.rows_with(2).tolist() == [1, 3]
    return [first, second]


@pytest.fixture
def ran(monkeypatch):
    """The numbers of the iterations that were run."""
    numbers, step = [], Trainer.step
    monkeypatch.setattr(
        Trainer, "step", lambda self: numbers.append(self.optimizer.done) or step(self)
    )
    return numbers


def interrupt(rigs, checkpoint, iterations, after):
    step = Trainer.step

    def dying(self):
        if self.optimizer.done == after:
            raise KeyboardInterrupt
        return step(self)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", dying)
        patch.setattr(model, "CHECKPOINT_EVERY_S", 0)
        fine_tune(rigs, iterations, 0, CPU, checkpoint)


@pytest.mark.slow
def test_resuming_gives_the_undisturbed_result(rigs, ran, tmp_path):
    wanted = fine_tune(rigs, 5, 0, CPU, tmp_path / "whole").state_dict()
    interrupt(rigs, tmp_path / "cut", 5, after=3)
    ran.clear()
    found = fine_tune(rigs, 5, 0, CPU, tmp_path / "cut").state_dict()
    assert ran == [3, 4]
    assert not torch.equal(wanted["stem.weight"], load_network(PRETRAINED, CPU).stem.weight)
    torch.testing.assert_close(found, wanted, rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize("change", ["seed", "iterations", "data"])
def test_a_checkpoint_of_another_run_is_not_used(rigs, ran, tmp_path, change):
    interrupt(rigs, tmp_path / "cut", 2, after=1)
    ran.clear()
    if change == "data":
        masks = rigs[1].views.masks.clone()
        masks[0, 0, 0, 0] = UNSEEN
        rigs = [rigs[0], rigs[1]._replace(views=rigs[1].views._replace(masks=masks))]
    fine_tune(rigs, 2 + (change == "iterations"), int(change == "seed"), CPU, tmp_path / "cut")
    assert ran[0] == 0


@pytest.mark.slow
def test_a_spoiled_checkpoint_is_not_used(rigs, ran, tmp_path):
    interrupt(rigs, tmp_path / "cut", 2, after=1)
    whole = (tmp_path / "cut").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-4] + np.float32("nan").tobytes())
    ran.clear()
    found = fine_tune(rigs, 2, 0, CPU, tmp_path / "cut")
    assert ran == [0, 1] and all(weight.isfinite().all() for weight in found.parameters())


def test_a_rig_of_two_cameras_leaves_the_shipped_network_as_it_is(tmp_path):
    shipped = load_network(PRETRAINED, CPU).stem.weight
    for cameras, same in ((2, True), (3, False)):
        tuned = fine_tune([sample(2, cameras)], 2, 0, CPU, tmp_path / "checkpoint")
        assert torch.equal(tuned.stem.weight, shipped) == same
