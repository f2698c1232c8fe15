import json
import re
import tomllib
from dataclasses import replace

import cv2
import numpy as np
import pytest
from small_inputs import ring

from ethosplat.errors import InputError
from ethosplat.rig.calibration import read_calibration

POINTS = np.random.default_rng(0).uniform(-60, 60, (20, 3))
CAMERA = ring("abc")[1]
FOUR_TERMS = np.array([-0.1, 0.02, 0.01, -0.02])
FISHEYE = replace(CAMERA, distortion=FOUR_TERMS, fisheye=True)
KEYS = "camera_matrix distortion_coefficients R T image_width image_height"


def assert_same(found, camera):
    assert (found.size, found.fisheye) == (camera.size, camera.fisheye)
    assert np.allclose(found.project(POINTS), camera.project(POINTS))


def caliscope(header, camera, rotation, *more):
    values = {
        "size": list(camera.size),
        "matrix": camera.matrix.tolist(),
        "distortions": camera.distortion.tolist(),
        "rotation": rotation.tolist(),
        "translation": (camera.translation / 1000).tolist(),
    }
    return "\n".join([header, *(f"{key} = {value}" for key, value in values.items()), *more, ""])


def test_caliscope_camera_array(tmp_path):
    vector = cv2.Rodrigues(CAMERA.rotation)[0].ravel()
    (tmp_path / "c.toml").write_text(
        caliscope("[cameras.0]", CAMERA, vector, "rotation_count = 1", "fisheye = false")
        + caliscope("[cameras.10]", FISHEYE, vector, "fisheye = true", 'exposure = "null"')
        + caliscope("[cameras.2]", CAMERA, vector, "ignore = true")
        + "[cameras.3]\nsize = [64, 48]"
    )
    found = read_calibration("c.toml", "m", tmp_path)
    assert list(found) == ["0", "10"]
    assert_same(found["0"], CAMERA)
    assert_same(found["10"], FISHEYE)


def test_caliscopes_earlier_config_is_not_taken_for_anipose(tmp_path):
    unposed = (
        '[cam_2]\nport = 2\nrotation = "null"\ntranslation = "null"\n[charuco]\nunits = "inch"'
    )
    path = tmp_path / "config.toml"
    path.write_text(caliscope("[cam_1]", CAMERA, CAMERA.rotation, "port = 1") + unposed)
    ((name, found),) = read_calibration(str(path), "m").items()
    assert name == "1"
    assert_same(found, CAMERA)
    with pytest.raises(InputError, match=r"config\.toml comes from Caliscope.*Set `units: m`"):
        read_calibration(str(path), "mm")
    path.write_text(unposed)
    with pytest.raises(InputError, match="Finish the extrinsic calibration"):
        read_calibration(str(path), "m")


def test_a_real_caliscope_rig_faces_its_origin(shared):
    path = shared / "data/calibration/caliscope/larger_camera_array.toml"
    cameras = read_calibration(str(path), "m")
    assert sorted(map(int, cameras)) == list(range(1, 12))
    for name, table in tomllib.loads(path.read_text())["cameras"].items():
        values = (np.array(table[k]) for k in ("rotation", "translation", "matrix", "distortions"))
        pixels = cv2.projectPoints(POINTS / 1000, *values)[0].reshape(-1, 2)
        assert np.allclose(cameras[name].project(POINTS), pixels)
        assert ((pixels > 0) & (pixels < cameras[name].size)).all()


def save(path, values):
    if path.suffix == ".npz":
        np.savez(path, **values)
        return path
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in values.items():
        storage.write(key, value)
    storage.release()
    return path


def opencv(camera, keys=KEYS):
    rotation = cv2.Rodrigues(camera.rotation)[0] if "rvec" in keys else camera.rotation
    size = [np.array(camera.size, "i4")] if "Size" in keys else camera.size
    values = [camera.matrix, camera.distortion[None], rotation, camera.translation[:, None], *size]
    return dict(zip(keys.split(), values, strict=True))


@pytest.mark.parametrize(
    "keys", [KEYS, "cameraMatrix distCoeffs rvec tvec imageSize", "K D rotation t width height"]
)
@pytest.mark.parametrize("kind", ["yml", "xml", "json", "npz"])
def test_opencv_files_of_one_camera(tmp_path, keys, kind):
    cameras = ring(["cam1", "cam10"])
    for camera in cameras:
        save(tmp_path / f"{camera.name}.{kind}", opencv(camera, keys) | {"time": "Thu 10:30"})
    found = read_calibration("{camera}." + kind, "mm", tmp_path)
    for camera in cameras:
        assert_same(found[camera.name], camera)


@pytest.mark.parametrize(
    ("mark", "fisheye"),
    [
        ({"fisheye_model": 1}, True),
        ({"fisheye_model": 0}, False),
        ({"fisheye": "true"}, True),
        ({"distortion_model": "equidistant"}, True),
        ({"distortion_model": "plumb_bob"}, False),
    ],
)
def test_opencv_files_say_what_four_terms_mean(tmp_path, mark, fisheye):
    save(tmp_path / "b.yaml", opencv(FISHEYE) | mark)
    expected = FISHEYE if fisheye else replace(CAMERA, distortion=np.append(FOUR_TERMS, 0))
    assert_same(read_calibration("b.yaml", "mm", tmp_path)["b"], expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"distortion_coefficients": np.zeros((1, 4))}, "four distortion terms.*`fisheye: true`"),
        ({"fisheye_model": 1}, "has 5 distortion terms"),
        ({"fisheye": 1, "distortion_model": "plumb_bob"}, "contradicts"),
        ({"distortion_model": "omni"}, "lens model `omni`"),
        ({"image_height": None}, "only one side"),
        ({"T": None}, "no translation.*tvec"),
        ({"T": np.array([[np.nan], [0], [0]])}, "`T` must hold 3 finite"),
        ({"camera_matrix": CAMERA.matrix.T.copy()}, "transpose both.*take 1 off"),
        ({"rvec": np.zeros(3)}, "`R` and `rvec` differ"),
        ({"R": None, "rvecs": np.zeros((5, 3))}, "no rotation.*`rvecs` of `calibrateCamera`"),
        ({"units": "meters"}, "Set `units: m`"),
    ],
)
def test_opencv_that_would_be_misread_is_refused(tmp_path, changes, message):
    values = {k: v for k, v in (opencv(CAMERA) | changes).items() if v is not None}
    with pytest.raises(InputError, match=rf"b\.yml.*{message}"):
        read_calibration(str(save(tmp_path / "b.yml", values)), "mm")


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize("kind", ["yml", "xml", "json", "npz"])
@pytest.mark.parametrize(
    "text", ["", "K: [1, 2", "- 1", "names: cam1", "<a><K>1</K></a>", "[" * 5000, ALIASES], ids=len
)
def test_what_is_no_calibration_is_named(tmp_path, text, kind):
    (tmp_path / f"b.{kind}").write_text(text)
    with pytest.raises(InputError, match=rf"b\.{kind}"):
        read_calibration(f"b.{kind}", "mm", tmp_path)


def test_jarvis_transposes_both_matrices(tmp_path):
    values = opencv(CAMERA, "intrinsicMatrix distortionCoefficients R T W H")
    assert_same(read_calibration(str(save(tmp_path / "b.yaml", values)), "mm")["b"], CAMERA)
    values |= {key: values[key].T.copy() for key in ("intrinsicMatrix", "R")}
    assert_same(read_calibration(str(save(tmp_path / "b.yaml", values)), "mm")["b"], CAMERA)


@pytest.mark.parametrize("layout", ["by name", "listed"])
def test_one_file_with_a_table_for_each_camera(tmp_path, layout):
    cameras = ring(["left", "right"])
    tables = {c.name: {k: np.array(v).tolist() for k, v in opencv(c).items()} for c in cameras}
    if layout == "listed":
        tables = {"cameras": [table | {"name": name} for name, table in tables.items()]}
    (tmp_path / "c.json").write_text(json.dumps(tables | {"units": "mm"}, indent="\t"))
    found = read_calibration("c.json", "mm", tmp_path)
    for camera in cameras:
        assert_same(found[camera.name], camera)
    with pytest.raises(InputError, match="Set `units: mm`"):
        read_calibration("c.json", "m", tmp_path)


@pytest.mark.parametrize("unknown", [-1, 0])
def test_easymocaps_unknown_size_is_no_size(tmp_path, unknown):
    path = save(tmp_path / "b.yml", opencv(CAMERA, "K dist R T W H") | {"W": unknown, "H": unknown})
    assert_same(read_calibration(str(path), "mm")["b"], replace(CAMERA, size=None))


def test_easymocaps_pair_of_files(tmp_path):
    cameras = ring(["01", "1", "left_1"])
    for stem, wanted in {"intri": "K dist W H", "extri": "R T"}.items():
        values = {
            f"{key}_{camera.name}": value
            for camera in cameras
            for key, value in opencv(camera, "K dist R T W H").items()
            if key in wanted.split()
        }
        text = re.sub("%YAML.*", "%YAML:1.0", save(tmp_path / f"{stem}.yml", values).read_text())
        text += "names:\n  - 01\n  - 1\n  - left_1\n"
        (tmp_path / f"{stem}.yml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    for name in ("intri.yml", "extri.yml"):
        found = read_calibration(name, "mm", tmp_path)
        for camera in cameras:
            assert_same(found[camera.name], camera)
    (tmp_path / "extri.yml").unlink()
    with pytest.raises(InputError, match=r"Put extri\.yml beside it"):
        read_calibration("intri.yml", "mm", tmp_path)


def test_what_the_top_of_a_file_says_holds_for_each_camera_that_does_not_say_it(tmp_path):
    own = {key: np.asarray(value).tolist() for key, value in opencv(FISHEYE).items()}
    bare = {key: value for key, value in own.items() if not key.startswith("image")}
    for lens in ({"fisheye": True}, {"distortion_model": "equidistant"}):
        cameras = {"a": bare, "b": own | {"fisheye_model": False}}
        (tmp_path / "c.json").write_text(json.dumps(lens | {"image_size": [99, 77]} | cameras))
        found = read_calibration("c.json", "mm", tmp_path)
        assert_same(found["a"], replace(FISHEYE, size=(99, 77)))
        assert (found["b"].size, found["b"].fisheye) == (CAMERA.size, False)
    (tmp_path / "c.json").write_text(json.dumps(own | {"camera_matrix": [10**400] * 9}))
    with pytest.raises(InputError, match="`camera_matrix` must hold 9 finite numbers"):
        read_calibration("c.json", "mm", tmp_path)
