"""Volume and height, of plain shapes and of reconstructed mice."""

import numpy as np
import pytest
import torch
from capsule_skins import HEAD, TAIL_ROD, TETHER, TRUNK, VOXEL_MM, depths, on_skin
from scipy.spatial.transform import Rotation

from ethosplat.splat.body import filled, measure_body
from ethosplat.splat.model import PRETRAINED, load_network
from ethosplat.splat.network import reconstruct
from ethosplat.splat.pretraining import RenderedSpecimen
from ethosplat.synthetic.anatomy import TAIL, skin
from ethosplat.synthetic.specimens import rodents


def true_volume(*capsules):
    ends, radius = np.array([c[:2] for c in capsules]).reshape(-1, 3), max(c[2] for c in capsules)
    low, high = ends.min(0) - radius, ends.max(0) + radius
    points = np.random.default_rng(0).uniform(low, high, (200_000, 3))
    return (depths(points, capsules).max(0) > 0).mean() * np.prod(high - low)


def measure(points, voxel_mm=VOXEL_MM):
    return measure_body(points, np.ones(len(points)), voxel_mm)


MOUSE = on_skin(TRUNK, HEAD)


@pytest.mark.parametrize(("scale", "pitch", "top"), [(1, 0, 14), (0.03, 35, 29), (8, 90, 41)])
def test_a_body_of_any_size_has_its_volume_and_a_rear_reaches_the_head(scale, pitch, top):
    points = Rotation.from_euler("y", -pitch, degrees=True).apply(MOUSE)
    found = measure(points * scale, VOXEL_MM * scale)
    assert found.volume_mm3 / scale**3 == pytest.approx(true_volume(TRUNK, HEAD), rel=0.03)
    assert found.top_mm / scale == pytest.approx(top, abs=1)


def test_the_measures_follow_a_growing_body_without_jumps():
    sizes = np.linspace(0.8, 1.3, 40)
    found = np.array([measure(on_skin(((-22, 0, 0), (12, 3, 0), 14 * s))) for s in sizes])
    wanted = np.pi * (14 * sizes) ** 2 * (np.hypot(34, 3) + 4 / 3 * 14 * sizes)
    assert np.abs(np.diff(found[:, 0] / wanted)).max() < 0.035
    assert found[:, 1] == pytest.approx(14 * sizes, abs=0.3)


def test_a_tail_a_tether_a_hole_and_what_is_apart_or_faint_do_not_count():
    points = on_skin(TRUNK, HEAD, TAIL_ROD, TETHER, ((0, 45, 30), (5, 45, 30), 10))
    points = np.vstack([points[np.linalg.norm(points - (0, 0, -14), axis=1) > 6], (1e4, 0, 0)])
    opacities = np.r_[np.ones(len(points)), np.full(len(MOUSE), 0.02), np.nan]
    found = measure_body(np.vstack([points, 1.3 * MOUSE, [np.nan] * 3]), opacities, VOXEL_MM)
    assert found.volume_mm3 == pytest.approx(measure(MOUSE).volume_mm3, rel=0.015)
    assert found.top_mm == pytest.approx(14, abs=1)


def test_a_man_keeps_his_head_and_limbs():
    man = [((0, y, 0), (0, y, 380), 115) for y in (-55, 55)]
    man += [((0, 0, 450), (0, 0, 600), 55), ((0, 0, 650), (0, 0, 690), 88)]
    man += [((0, 90 * side, 0), (0, 200 * side, -900), 65) for side in (-1, 1)]
    man += [((0, 170 * side, 420), (0, 600 * side, 0), 45) for side in (-1, 1)]
    found = measure(on_skin(*man, voxel_mm=22), 22)
    assert found.volume_mm3 == pytest.approx(true_volume(*man), rel=0.12)  # Armpits fill.
    assert found.top_mm == pytest.approx(778, abs=15)


@pytest.mark.parametrize("points", [MOUSE[:0], MOUSE[::100], MOUSE * [1, 1, 0], MOUSE + np.nan])
def test_points_that_enclose_nothing_have_no_measures(points):
    assert np.isnan(measure(points)).all()


def test_filling_agrees_with_its_definition():
    shell = np.random.default_rng(0).random((9, 14, 6)) < 0.15
    scan = np.maximum.accumulate
    votes = [scan(shell, k) & np.flip(scan(np.flip(shell, k), k), k) for k in range(3)]
    assert np.array_equal(filled(shell), np.sum(votes, axis=0) >= 2)


def test_three_views_of_a_mouse_give_the_same_true_volume_as_six():
    rng, network = np.random.default_rng(0), load_network(PRETRAINED, torch.device("cpu"))
    angles = (0, 20), (95, 25), (225, 45), (150, 10), (300, 15), (45, 75)
    tail, ratios = skin().weights[:, TAIL].sum(1) > 0.5, []
    for mouse in rodents(6, 11, varied=False):
        turn, in_tail = rng.uniform(0, 360), tail[mouse.faces]
        film = RenderedSpecimen.of(mouse, [mouse.camera(rng, (turn + a, up)) for a, up in angles])
        # Seen from the tail's base, the cut there adds no volume.
        base = mouse.vertices[mouse.faces[in_tail.any(1) & ~in_tail.all(1)]].mean((0, 1))
        true = np.linalg.det(mouse.vertices[mouse.faces[~in_tail.any(1)]] - base).sum() / 6
        for count in (3, 6):
            views, height = film.views([*range(count)], None, rng), [mouse.floor_height]
            splat = reconstruct(network, views, torch.tensor(height), film.voxel_mm)
            found = measure_body(splat.means[0].numpy(), splat.opacities[0].numpy(), film.voxel_mm)
            ratios.append(found.volume_mm3 / true)
    assert np.reshape(ratios, (-1, 2)).mean(0) == pytest.approx([1, 1], abs=0.04)
