import numpy as np
import pytest
import xarray as xr
from movement.filtering import filter_by_confidence
from movement.kinematics import compute_speed
from movement.validators.datasets import ValidPosesInputs
from numpy.testing import assert_allclose

pytestmark = pytest.mark.xdist_group("export")


def test_movement_computes_the_true_speed_at_uneven_times(lab, export, tmp_path):
    export("movement", "-o", tmp_path)
    poses, truth = xr.load_dataset(tmp_path / "logged.nc"), lab.logged
    ValidPosesInputs.validate(poses)
    assert (poses.fps, poses.time_unit, poses.ds_type) == (10, "seconds", "poses")
    assert poses["position"].units == "mm"
    assert poses["individuals"].values.tolist() == ["m7"]
    names = ["ethosplat_body_center", "nose", "paw/left", "body_center"]
    assert poses["keypoints"].values.tolist() == names
    assert_allclose(poses["time"], truth.time_s)
    assert_allclose(poses["clock_s"], lab.clock[20:90], rtol=0, atol=1e-6)
    assert_allclose(poses["position"][:, :, 1:, 0], truth.keypoints.mT, rtol=1e-6)
    trusted = filter_by_confidence(poses["position"], poses["confidence"])
    speed = compute_speed(trusted).isel(keypoints=0, individuals=0)
    assert np.isnan(speed[10:13]).all()
    assert_allclose(speed[14:], 50, rtol=1e-4)
    assert xr.load_dataset(tmp_path / "plain.nc")["keypoints"].values.tolist() == ["body_center"]


@pytest.mark.parametrize("frame", ["floor", "body"])
def test_other_frames(lab, export, tmp_path, frame):
    export("movement", "plain", "--frame", frame, "-o", tmp_path / "one.nc")
    expected = lab.plain.floor_position * (frame == "floor")
    assert_allclose(xr.load_dataset(tmp_path / "one.nc")["position"].squeeze(), expected, atol=1e-3)
