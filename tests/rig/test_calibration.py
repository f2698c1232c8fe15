import re
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import loadmat, savemat
from small_inputs import ring

from ethosplat.errors import InputError
from ethosplat.rig.anipose import write_anipose
from ethosplat.rig.calibration import read_calibration
from ethosplat.rig.patterns import find

POINTS = np.random.default_rng(0).uniform(-60, 60, (20, 3))


def matlab(camera):
    k1, k2, p1, p2, k3 = camera.distortion
    matrix = camera.matrix + np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]])
    return {
        "K": matrix.T,
        "RDistort": np.array([[k1, k2, k3]]),
        "TDistort": np.array([[p1, p2]]),
        "r": camera.rotation.T,
        "t": camera.translation[None],
    }


def assert_same(found, cameras):
    assert list(found) == [camera.name for camera in cameras]
    for camera in cameras:
        assert found[camera.name].name == camera.name
        assert np.allclose(found[camera.name].project(POINTS), camera.project(POINTS))


@pytest.mark.parametrize(("units", "mm"), [("mm", 1), ("cm", 10), ("m", 1000)])
def test_anipose_round_trip(tmp_path, units, mm):
    cameras = ring(['a "b"', "ü", *(f"cam{n}" for n in range(10))])
    write_anipose(
        tmp_path / "c.toml", [replace(c, translation=c.translation / mm) for c in cameras]
    )
    found = read_calibration("c.toml", units, tmp_path)
    assert_same(found, cameras)
    assert found["ü"].size == (64, 48)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "distortions = .*",
            "distortions = [0.1, 0, 0, 0, 0]\nfisheye = true",
            "5 distortion terms",
        ),
        ("distortions = .*", "distortions = [0.1, 0, 0, 0]\nfisheye = 'no'", "true or false"),
        ("size = .*", "size = [0, 48]", "no image size"),
        (r"\[metadata]", "[metadata]\nunits = 'Metres'", "Set `units: m`"),
        (r"\[metadata]", "[metadata]\nunit = 'in'", "Convert the file"),
        ("distortions = .*", "distortions = [0.1, 0, 0, 0]", "four distortion terms"),
        ("distortions = .*", "distortions = [0, 0, 0, 0, 0, 0.1, 0, 0]", "beyond k1"),
        ("translation = .*", "", "no `translation`"),
        ("translation = .*", "translation = [nan, 0, 0]", "3 finite numbers"),
        ("matrix = .*", "matrix = [[9, 0, 0], [0, 9, 0], [5, 5, 1]]", "transposed"),
        ("rotation = .*", "rotation = [[1, 0, 0], [0, 1, 0], [0, 0, -1]]", "mirrors"),
        ("size = .*", "size = [64,", "not valid TOML"),
        ('"a"', '"b"', "two cameras named b"),
        ("(?s).*", "[lenses.1]\nsize = [1, 1]", "no camera tables"),
    ],
)
def test_anipose_that_would_be_misread_is_refused(tmp_path, old, new, message):
    path = tmp_path / "c.toml"
    write_anipose(path, ring("ab"))
    path.write_text(re.sub(old, new, path.read_text(), count=1))
    with pytest.raises(InputError, match=rf"c\.toml.*{message}"):
        read_calibration(str(path), "mm")


def test_dannce_files_of_one_camera_take_their_names_from_the_pattern(tmp_path):
    cameras = ring(["cam1", "cam2", "cam10"])
    root = tmp_path / "a [b]"
    root.mkdir()
    for camera in cameras:
        savemat(root / f"{camera.name}_params.mat", matlab(camera))
    assert_same(read_calibration("{camera}_params.mat", "mm", root), cameras)


def test_newer_matlabs_matrices_are_to_be_transposed_together(tmp_path):
    values = matlab(ring("a")[0])
    savemat(tmp_path / "a.mat", values | {key: values[key].T for key in "Kr"})
    with pytest.raises(InputError, match=r"transpose both.*add 1 to the principal point"):
        read_calibration("a.mat", "mm", tmp_path)


def test_v73_camera_names(tmp_path):
    cameras = ring(["left", "right"])
    with h5py.File(tmp_path / "c.mat", "w") as file:
        params = file.create_dataset("params", (1, 2), h5py.ref_dtype)
        names = file.create_dataset("camnames", (2, 1), h5py.ref_dtype)
        for number, camera in enumerate(cameras):
            for key, value in matlab(camera).items():
                file[f"#refs#/p{number}/{key}"] = value.T
            file[f"#refs#/n{number}"] = np.array([[ord(c)] for c in camera.name], np.uint16)
            params[0, number] = file[f"#refs#/p{number}"].ref
            names[number, 0] = file[f"#refs#/n{number}"].ref
    assert_same(read_calibration("c.mat", "mm", tmp_path), cameras)


@pytest.mark.parametrize(
    "name", ["no.toml", "{camera}.x", "text.mat", "cut.mat", "x.mat", "c.json"]
)
def test_unreadable_calibrations_are_named(tmp_path, name):
    (tmp_path / "text.mat").write_text("not MATLAB " * 30)
    savemat(tmp_path / "x.mat", {"x": 1})
    savemat(tmp_path / "cut.mat", matlab(ring("a")[0]))
    (tmp_path / "cut.mat").write_bytes((tmp_path / "cut.mat").read_bytes()[:200])
    with pytest.raises(InputError, match=re.escape(name)):
        read_calibration(name, "mm", tmp_path)


@pytest.mark.parametrize("version", ["v5", "v73"])
def test_label3d_projects_its_own_labels(shared, version):
    path = shared / f"data/calibration/dannce_{version}/label3d_dannce.mat"
    if version == "v5":
        labels = loadmat(path, variable_names=["labelData"], simplify_cells=True)["labelData"]
    else:
        with h5py.File(path) as file:
            labels = [{k: v[()].T for k, v in file[r].items()} for r in file["labelData"][0]]
    cameras = read_calibration(str(path), "mm")
    assert list(cameras) == [f"Camera{n}" for n in range(1, 7)]
    for camera, label in zip(cameras.values(), labels, strict=True):
        pixels = camera.project(label["data_3d"].reshape(-1, 3)) + 1
        error = np.linalg.norm(pixels - label["data_2d"].reshape(-1, 2), axis=1)
        assert np.isfinite(error).sum() > 100
        assert np.nanmedian(error) < 0.01


def test_anipose_projects_its_own_keypoints(shared):
    folder = shared / "data/homecage_mouse"
    with h5py.File(folder / "points3d.h5") as file:
        points = file["tracks"][:, 0]
    for name, camera in read_calibration("calibration.toml", "mm", folder).items():
        with h5py.File(folder / name / f"minimal_{name}_proofread.analysis.h5") as file:
            pixels = file["tracks"][0].T
        assert np.nanmedian(np.linalg.norm(camera.project(points) - pixels, axis=-1)) < 10


@pytest.mark.parametrize(
    ("pattern", "known", "expected"),
    [
        ("{camera}/*.mp4", (), {"c1": ["c1/0.mp4", "c1/5.mp4", "c1/10.mp4"]}),
        ("{camera}/x_{camera}.mp4", (), {"a": ["a/x_a.mp4"], None: ["a/x_b.mp4"]}),
        ("{camera}*.mp4", ("c1", "c10"), {"c1": ["c1_0.mp4"], "c10": ["c10_0.mp4"]}),
        ("{camera}*.mp4", ("c1",), {"c1": ["c1_0.mp4"], "c10": ["c10_0.mp4"]}),
        ("*_{camera}.mp4", ("top_left",), {"top_left": ["day_1_top_left.mp4"]}),
        ("./[1]/{camera}.mp4", (), {"a": ["[1]/a.mp4"], None: ["1/b.mp4", "[1]/._a.mp4"]}),
    ],
)
def test_patterns_find_cameras_and_order_pieces(tmp_path, pattern, known, expected):
    for name in (name for names in expected.values() for name in names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    wanted = {camera: list(map(Path, names)) for camera, names in expected.items() if camera}
    assert find(pattern, tmp_path, known) == wanted
