import numpy as np
import pytest
import torch

from ethosplat.carve.hull import carve
from ethosplat.errors import RecordingError
from ethosplat.masks.survey import survey
from ethosplat.project.prompts import Fix
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.splat.model import fine_tune, read_sample
from ethosplat.store.arrays import StoreWriter

CPU = torch.device("cpu")


@pytest.mark.slow
def test_the_survey_finds_the_floor_and_each_body_on_it(filmed, configure):
    floor, sample, _ = survey([filmed.day], configure("import"), CPU, 1)
    assert floor["up"] == [0, 0, 1]
    assert np.abs(np.subtract(floor["world_to_floor"], np.eye(4))).max() < 5
    poses = [filmed.poses[round(step)] for step in np.linspace(0, 21, 12)]
    for pose, frame, place in zip(
        poses, sample["body_to_world"], sample["floor_position"], strict=True
    ):
        assert np.abs(frame[:3, 3] - pose.center).max() < 5
        assert abs(frame[:3, 0] @ pose.body_axes[:, 0]) > 0.95
        assert place[2] == pytest.approx(pose.center[2], abs=5)


@pytest.mark.slow
def test_recordings_with_different_cameras_make_one_sample(
    filmed, configure, with_cameras, tmp_path
):
    recordings = [with_cameras(2, 3, 4, 5), with_cameras(1, 2, 3, 5)]
    floor, sample, scale = survey(recordings, configure("import"), CPU, 1)
    present = np.repeat([[0, 1, 1, 1, 1], [1, 1, 1, 0, 1]], 6, axis=0).astype(bool)
    assert floor["up"] == [0, 0, 1]
    assert sample["view_used"].tolist() == present.tolist()
    assert np.array_equal((sample["mask"] == ANIMAL).any((2, 3)), present)
    assert (sample["mask"][~present] == UNSEEN).all()
    for view, camera in enumerate(filmed.cameras):
        positions = np.linalg.inv(sample["viewmat"][present[:, view], view])[:, :3, 3]
        assert np.abs(positions - camera.position).max() < 1e-6

    writer = StoreWriter(tmp_path / "sample.zarr", range(12))
    writer.append(**sample)
    writer.finish(voxel_mm=scale.voxel_mm)
    stored = read_sample(tmp_path / "sample.zarr")
    assert np.array_equal(stored.views.used, present) and len(stored.rows_with(2)) == 12
    padded = stored.views.pick(slice(1))
    hulls = (carve(views, scale.voxel_mm) for views in (padded, padded.pick(cameras=[1, 2, 3, 4])))
    torch.testing.assert_close(*hulls)
    network = fine_tune([stored], 1, 0, CPU, tmp_path / "checkpoint")
    assert all(parameter.isfinite().all() for parameter in network.parameters())


def test_a_rig_without_a_valid_step_names_its_segmenter(filmed, configure):
    fixes = [Fix(camera=f"cam{k}", start=0, stop=24) for k in (1, 2, 3, 4)]
    with pytest.raises(RecordingError, match=r"segmenter-box\.safetensors finds the animal in no"):
        survey([filmed.day.model_copy(update={"fixes": fixes})], configure("import"), CPU, 1)
    assert filmed.day.project.excluded_picture("day").exists()


def test_two_cameras_find_the_floor(configure, with_cameras):
    floor, sample, _ = survey([with_cameras(1, 5)], configure("import"), CPU, 1)
    # That is two coarse voxels. A walk in one direction shows the same ghosts on every step.
    assert floor["up"] == [0, 0, 1] and abs(floor["world_to_floor"][2][3]) < 6
    assert sample["view_used"].shape == (12, 2)
