"""Calibrations in OpenCV's terms: its FileStorage files, EasyMocap's, JARVIS's and scripts'."""

from pathlib import Path
from typing import Any

import numpy as np

from ethosplat.errors import InputError
from ethosplat.rig.camera import Camera
from ethosplat.rig.documents import load_document
from ethosplat.rig.values import check_units, distortion, flag, image_size, numbers, rotation

# FileStorage prescribes no keys. These are matched without regard to case or underscores.
_SPELLINGS = {
    "matrix": "camera_matrix K mtx M intrinsic_matrix intrinsic intrinsics matrix",
    "distortion": "distortion_coefficients dist_coeffs dist_coeff dist_coefs distortion_coeffs "
    "distortion dist D dist_coef distortions",
    "rotation": "R rvec rotation rotation_matrix rotation_vector rot",
    "translation": "T tvec translation translation_vector trans",
    "size": "image_size size resolution",
    "width": "image_width width W",
    "height": "image_height height H",
    "fisheye": "fisheye_model fisheye",
    "model": "distortion_model",
    "units": "units unit",
}
_IS_FISHEYE = {
    **dict.fromkeys(("fisheye", "equidistant"), True),
    **dict.fromkeys(("plumb_bob", "radtan", "rational_polynomial"), False),
}
# What a file may say once for all its cameras, each in any of some ways.
_SHARED = (("units",), ("size", "width", "height"), ("fisheye", "model"), ("distortion",))
_PAIR = ("intri", "extri")
_JARVIS = {"intrinsicMatrix", "distortionCoefficients", "R", "T"}
_POSE = (
    "The rotation R and translation t must take a point x of the world that all cameras share to "
    "R x + t in the camera's frame. A camera's position, its pose in the world, and the `rvecs` "
    "of `calibrateCamera` are something else. `ethosplat calibrate` finds them from a board."
)


def read_opencv(path: Path, units: str) -> list[Camera]:
    """Read the cameras, with translations in ``units``. A lone camera takes the file's name."""
    document = load_document(path)
    if "names" not in document:
        return [
            _camera(_shared(document, table) | table, name, f"{path}, camera {name}", units)
            for name, table in _nested(document)
        ] or [_camera(document, path.stem, str(path), units)]
    where = str(path)
    if path.stem in _PAIR:
        other = path.with_stem(_PAIR[path.stem == _PAIR[0]])
        if not other.is_file():
            raise InputError(f"{path} is half of a calibration. Put {other.name} beside it.")
        document, where = load_document(other) | document, f"{path} with {other.name}"
    names = document["names"]
    if not (names and isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError(f"{path}: `names` must list the cameras' names. Correct it.")
    cameras = []
    for name in names:
        own = {k.removesuffix(f"_{name}"): v for k, v in document.items() if k.endswith(f"_{name}")}
        cameras.append(_camera(document | own, name, f"{where}, camera {name}", units))
    return cameras


def _nested(document: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Return the cameras that have a table each, at the top or under `cameras`, with names."""
    if _keys(document, "matrix"):
        return []
    tables = document.get("cameras", document)
    if isinstance(tables, list):
        tables = {str(number): table for number, table in enumerate(tables)}
    return [
        (str(table.get("name", key)), table)
        for key, table in (tables.items() if isinstance(tables, dict) else ())
        if isinstance(table, dict) and _keys(table, "matrix")
    ]


def _shared(document: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """Return what the top of a file says of all cameras, unless this one's table says it too."""
    unsaid = [ways for ways in _SHARED if not any(_keys(table, way) for way in ways)]
    keys = (key for ways in unsaid for way in ways for key in _keys(document, way))
    return {key: document[key] for key in keys if not isinstance(document[key], dict)}


def _keys(table: dict[str, Any], meaning: str) -> list[str]:
    """Return the keys that a table has for one value, the preferred one first."""
    written = {_plain(key): key for key in table}
    return [written[s] for s in map(_plain, _SPELLINGS[meaning].split()) if s in written]


def _camera(table: dict[str, Any], name: str, where: str, units: str) -> Camera:
    keys = {meaning: next(iter(_keys(table, meaning)), "") for meaning in _SPELLINGS}
    for meaning in ("matrix", "distortion", "rotation", "translation"):
        if not keys[meaning]:
            pose = f" {_POSE}" if meaning in ("rotation", "translation") else ""
            raise InputError(
                f"{where} has no {meaning}, and each camera needs its lens and its pose in the "
                f"rig. Give it as one of {', '.join(_SPELLINGS[meaning].split())}.{pose}"
            )
    if keys["units"]:
        check_units({"units": table[keys["units"]]}, units, where)
    if bool(keys["width"]) != bool(keys["height"]):
        raise InputError(f"{where} gives only one side of the image. Give its width and height.")
    sides = [table[keys[side]] for side in ("width", "height") if keys[side]]
    if sides and list(map(str, sides)) not in (["-1"] * 2, ["0"] * 2):  # EasyMocap's unknown size.
        keys["size"] = f"{keys['width']}, {keys['height']}"
        table = table | {keys["size"]: sides}
    fisheye = _is_fisheye(table, keys, where)
    matrix = numbers(table, keys["matrix"], where, 9).reshape(3, 3)
    turn = _rotation(table, where)
    # JARVIS transposes both, though its pixels count from 0 as OpenCV's do.
    if table.keys() >= _JARVIS and matrix[2, :2].any() and np.size(table["R"]) == 9:
        matrix, turn = matrix.T.copy(), turn.T.copy()
    return Camera(
        name=name,
        matrix=matrix,
        distortion=distortion(table, keys["distortion"], where, fisheye, "fisheye: "),
        rotation=turn,
        translation=numbers(table, keys["translation"], where, 3),
        size=image_size(table, keys["size"], where),
        fisheye=bool(fisheye),
    )


def _rotation(table: dict[str, Any], where: str) -> np.ndarray:
    """Return the one rotation of a table. In ROS and in stereo files, `R` is another thing."""
    first, *others = _keys(table, "rotation")
    turn = rotation(table, first, where)
    for key in others:
        if np.size(np.array(table[key], object)) in (3, 9) and not np.allclose(
            rotation(table, key, where), turn, atol=1e-3
        ):
            raise InputError(f"{where}: `{first}` and `{key}` differ. Keep only one. {_POSE}")
    return turn


def _is_fisheye(table: dict[str, Any], keys: dict[str, str], where: str) -> bool | None:
    """Return which lens model the file names, or None if it names none."""
    marked = flag(table, keys["fisheye"], where)
    if not keys["model"]:
        return marked
    model = str(table[keys["model"]]).lower()
    if model not in _IS_FISHEYE:
        raise InputError(
            f"{where} has the lens model `{model}`, which is not supported. Calibrate again "
            f"with one of {', '.join(_IS_FISHEYE)}."
        )
    if marked not in (None, _IS_FISHEYE[model]):
        raise InputError(
            f"{where}: `{keys['fisheye']}` contradicts `{keys['model']}`. Remove the wrong one."
        )
    return _IS_FISHEYE[model]


def _plain(key: str) -> str:
    return key.lower().replace("_", "")
