import numpy as np
import pytest
import torch
from plyfile import PlyData
from scipy.special import expit

from ethosplat.errors import InputError
from ethosplat.render import reference
from ethosplat.render.gaussians import Gaussians
from ethosplat.store.arrays import Store


def columns(vertex, *names):
    return np.column_stack([vertex[name] for name in names])


def decoded(path):
    """Read a file as the reference implementation does."""
    vertex = PlyData.read(path)["vertex"]
    fields = (
        columns(vertex, "x", "y", "z"),
        columns(vertex, "rot_0", "rot_1", "rot_2", "rot_3"),
        np.exp(columns(vertex, "scale_0", "scale_1", "scale_2")),
        expit(vertex["opacity"]),
        0.5 + 0.28209479177387814 * columns(vertex, "f_dc_0", "f_dc_1", "f_dc_2"),
    )
    return Gaussians(*map(torch.tensor, fields))


def test_a_file_has_the_reference_layout_and_only_used_slots(export, tmp_path):
    export("ply", "logged", "--step", 25, "-o", tmp_path / "one.ply")
    data = PlyData.read(tmp_path / "one.ply")
    names = ["x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2"]
    names += [f"f_rest_{k}" for k in range(45)]
    names += ["opacity", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"]
    assert data["vertex"].data.dtype == np.dtype([(name, "<f4") for name in names])
    assert not data.text
    assert data["vertex"].count == 30
    assert np.isfinite(columns(data["vertex"], *names)).all()
    assert "step 25" in data.comments[0]
    assert "Millimeters" in data.comments[1]


@pytest.mark.parametrize("frame", ["world", "floor", "body"])
def test_a_file_renders_as_the_store_does(lab, export, tmp_path, frame):
    export("ply", "logged", "--step", 25, "--frame", frame, "-o", tmp_path / "one.ply")
    store, pose = Store(lab.folder / "results/logged/splats.zarr"), lab.logged.body_to_world[5]
    placement = {"world": pose, "floor": lab.logged.to_floor @ pose, "body": np.eye(4)}[frame]
    stored = Gaussians.from_arrays({name: store.read(name)[5] for name in Gaussians._fields})
    viewmat = torch.eye(4)
    viewmat[:3, 3] = torch.tensor([0, 0, 200] - placement[:3, 3])
    view = viewmat[None], torch.tensor([[[100.0, 0, 16], [0, 100, 16], [0, 0, 1]]]), 32, 32
    expected = reference.render(stored.transformed(placement), *view)
    assert expected[1].mean() > 0.2
    found = reference.render(decoded(tmp_path / "one.ply"), *view)
    for image, truth in zip(found, expected, strict=True):
        assert (image - truth).abs().max() < 1e-3


@pytest.mark.parametrize(
    ("step", "expected"),
    [("28:35", [28, 29, 33, 34]), ("0:50:7", [21, 28, 35, 42, 49]), ("::40", [20, 60])],
)
def test_a_range_keeps_the_valid_steps_that_the_recording_has(export, tmp_path, step, expected):
    said = export("ply", "logged", "--step", step, "-o", tmp_path)
    names = [f"logged_world_{number:07d}.ply" for number in expected]
    assert sorted(file.name for file in tmp_path.iterdir()) == names
    assert ("Skipped 3 of 7 steps as invalid: 30 (too few views)" in said) == (step == "28:35")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "would write 70 files.*--step all"),
        (["--step", "31"], r"No chosen step is valid: 31 \(too few views\)"),
        (["--step", "5"], "steps 20 to 89, not 5"),
        (["--step", "90"], "steps 20 to 89, not 90"),
        (["--step", "-1"], "Give a step"),
        (["--step", "20:30:0"], "Give a step"),
    ],
)
def test_steps_that_cannot_be_meant_are_refused(export, tmp_path, args, message):
    with pytest.raises(InputError, match=message):
        export("ply", "logged", *args, "-o", tmp_path)
    assert not list(tmp_path.iterdir())
