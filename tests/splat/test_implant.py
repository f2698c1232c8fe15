"""A head implant is found in a recording, and left out of each step's measures."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from capsule_skins import HEAD, TAIL_ROD, TETHER, TRUNK, VOXEL_MM, on_skin
from scipy.spatial.transform import Rotation

from ethosplat.splat.body import measure_body
from ethosplat.splat.implant import find_implant, without_implant
from ethosplat.splat.model import PRETRAINED, load_network
from ethosplat.splat.network import reconstruct
from ethosplat.splat.pretraining import RenderedSpecimen
from ethosplat.stages.bodies import measure
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.synthetic.implants import Implant
from ethosplat.synthetic.specimens import rodents

MOUSE = [TRUNK, HEAD, TAIL_ROD, ((36, 0, 1), (46, 0, -2), 4)]
MOUSE += [((21, 5 * side, 8), (20, 8 * side, 13), 2.5) for side in (-1, 1)]
SCOPE = [((29, 0, 8), (29, 0, 26), 5.6), TETHER]
PITCHES = 0, 0, 25, 60, 85  # degrees, from walking to a full rear


def steps_of(capsules, pitches=PITCHES, height_mm=18):
    points = on_skin(*capsules)
    turns = (Rotation.from_euler("y", -pitch, degrees=True) for pitch in pitches)
    return [(turn.apply(points), np.ones(len(points)), height_mm) for turn in turns]


def measures(steps, voxel_mm, bulk):
    kept = [(means, without_implant(means, own, voxel_mm, bulk)) for means, own, _ in steps]
    return np.array([measure_body(*gaussians, voxel_mm) for gaussians in kept]).T


@pytest.mark.parametrize("scale", [1, 2.2])
def test_a_miniscope_changes_no_pose_s_measures(scale):
    bare, worn = (
        [(scale * means, own, scale * height) for means, own, height in steps_of(capsules)]
        for capsules in (MOUSE, MOUSE + SCOPE)
    )
    voxel_mm = scale * VOXEL_MM
    volumes, tops = measures(bare, voxel_mm, None)
    found = measures(worn, voxel_mm, find_implant(worn, voxel_mm))
    assert found[0] == pytest.approx(volumes, rel=0.015)
    assert found[1] == pytest.approx(tops, abs=1.5 * scale)
    assert (measures(worn, voxel_mm, None)[1] - tops).max() > 3 * scale


def test_a_raised_snout_stays_on_a_step_whose_splat_lacks_the_implant():
    bulk, bare = find_implant(steps_of(MOUSE + SCOPE), VOXEL_MM), steps_of(MOUSE)
    assert bulk and np.array_equal(measures(bare, VOXEL_MM, bulk), measures(bare, VOXEL_MM, None))


def test_ears_a_snout_a_bird_s_head_and_a_rare_lump_are_no_implant():
    goose = [TRUNK, ((12, 0, 0), (22, 0, 0), 11), ((18, 0, 8), (18, 0, 32), 5.6)]
    assert find_implant(steps_of(goose, [0], height_mm=35), VOXEL_MM) is None
    assert find_implant(steps_of(MOUSE), VOXEL_MM) is None
    assert find_implant(2 * steps_of(MOUSE) + steps_of(MOUSE + SCOPE, [0]), VOXEL_MM) is None


@pytest.mark.parametrize("points", [np.zeros((0, 3)), np.zeros((1, 3)), np.full((9, 3), np.nan)])
def test_a_step_without_a_body_has_no_implant(points):
    opacities = np.ones(len(points))
    assert find_implant([(points, opacities, 18)], VOXEL_MM) is find_implant([], VOXEL_MM) is None
    assert without_implant(points, opacities, VOXEL_MM, 0.2).all()


def test_a_reconstructed_mouse_measures_the_same_with_a_miniscope():
    rng, network = np.random.default_rng(0), load_network(PRETRAINED, torch.device("cpu"))
    scope, bare, worn, voxels = Implant(10, 10, 20, cable=2), [], [], []
    for mouse in rodents(8, 11, varied=False):
        turn, height = rng.uniform(0, 360), mouse.floor_height
        angles = (0, 20), (95, 25), (225, 45), (150, 10), (45, 75)
        cameras = [mouse.camera(rng, (turn + around, up)) for around, up in angles]
        for steps, body in ((bare, mouse), (worn, scope.worn_by(mouse))):
            film = RenderedSpecimen.of(body, cameras)
            voxels.append(film.voxel_mm)
            views = film.views([*range(5)], None, rng)
            splat = reconstruct(network, views, torch.tensor([height]), voxels[0])
            steps.append((splat.means[0].numpy(), splat.opacities[0].numpy(), height))
    assert find_implant(bare, voxels[0]) is None
    volume, top = measures(bare, voxels[0], None).mean(1)
    found = measures(worn, voxels[0], find_implant(worn, voxels[0])).mean(1)
    assert found[0] == pytest.approx(volume, rel=0.02) and found[1] == pytest.approx(top, abs=1.5)


@pytest.mark.parametrize("valid", [(True, False, True), (False,) * 3])
def test_the_stage_leaves_the_implant_out_and_says_so(tmp_path, monkeypatch, valid):
    ((means, opacities, _),) = steps_of(MOUSE + SCOPE, [0])
    stores = {
        "track": {"valid": np.array(valid), "floor_position": np.full((3, 3), 18.0)},
        "splats": {"means": np.array([means] * 3), "opacities": np.array([opacities] * 3)},
    }
    for name, arrays in stores.items():
        writer = StoreWriter(tmp_path / name, range(3))
        writer.append(**arrays)
        writer.finish(voxel_mm=VOXEL_MM)
    monkeypatch.setattr(measure, "write_table", lambda *_: None)
    job = SimpleNamespace(open=lambda name: Store(tmp_path / name), attributes={})
    job.recording, job.writes = SimpleNamespace(name="day"), (tmp_path / "body", None)
    measure.main(job)
    body = job.open("body")
    assert body.attributes["implant"] == any(valid)
    wanted = np.where(valid, 18 + measures(steps_of(MOUSE, [0]), VOXEL_MM, None)[1], np.nan)
    assert body.read("height_mm") == pytest.approx(wanted, abs=1, nan_ok=True)
