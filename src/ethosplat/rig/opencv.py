"""OpenCV's FileStorage YAML: a file per camera, or EasyMocap's ``intri.yml`` and ``extri.yml``."""

import re
from pathlib import Path
from typing import Any

import yaml

from ethosplat.errors import InputError
from ethosplat.rig.camera import Camera
from ethosplat.rig.values import check_units, distortion, flag, image_size, numbers, rotation

# FileStorage prescribes no keys. These are matched without regard to case or underscores.
_SPELLINGS = {
    "matrix": "camera_matrix K mtx M intrinsic_matrix intrinsic intrinsics",
    "distortion": "distortion_coefficients dist_coeffs dist_coeff dist_coefs distortion_coeffs "
    "distortion dist D",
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
_PAIR = ("intri", "extri")


def read_opencv(path: Path, units: str) -> list[Camera]:
    """Read the cameras, with translations in ``units``. A lone camera takes the file's name."""
    document = _load(path)
    if "names" not in document:
        return [_camera(document, path.stem, str(path), units)]
    where = str(path)
    if path.stem in _PAIR:
        other = path.with_stem(_PAIR[path.stem == _PAIR[0]])
        if not other.is_file():
            raise InputError(f"{path} is half of a calibration. Put {other.name} beside it.")
        document, where = _load(other) | document, f"{path} with {other.name}"
    names = document["names"]
    if not (names and isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError(f"{path}: `names` must list the cameras' names. Correct it.")
    cameras = []
    for name in names:
        own = {k.removesuffix(f"_{name}"): v for k, v in document.items() if k.endswith(f"_{name}")}
        cameras.append(_camera(document | own, name, f"{where}, camera {name}", units))
    return cameras


def _load(path: Path) -> dict[str, Any]:
    """Return the file's values as text, with each matrix reduced to its data."""
    try:
        # OpenCV's `%YAML:1.0` is not YAML. The base loader passes over its tags, and keeps a
        # name such as 01 as it is.
        text = re.sub(r"(?m)^%YAML.*", "", path.read_text(encoding="utf-8-sig"))
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, UnicodeError) as error:
        found = str(error).partition("\n")[0]
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            found = f"{error.problem} in line {error.problem_mark.line + 1}"
        raise InputError(f"{path} is not valid YAML in UTF-8: {found}. Correct it.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no keys such as `camera_matrix`. Give a calibration file.")
    return {k: v.get("data", v) if isinstance(v, dict) else v for k, v in document.items()}


def _camera(table: dict[str, Any], name: str, where: str, units: str) -> Camera:
    written = {_plain(key): key for key in table}
    keys = {
        meaning: next((written[s] for s in map(_plain, spellings.split()) if s in written), "")
        for meaning, spellings in _SPELLINGS.items()
    }
    for meaning in ("matrix", "distortion", "rotation", "translation"):
        if not keys[meaning]:
            raise InputError(
                f"{where} has no {meaning}, and each camera needs its lens and its pose in the "
                f"rig. Give it as one of {', '.join(_SPELLINGS[meaning].split())}."
            )
    if keys["units"]:
        check_units({"units": table[keys["units"]]}, units, where)
    if bool(keys["width"]) != bool(keys["height"]):
        raise InputError(f"{where} gives only one side of the image. Give its width and height.")
    if keys["width"]:
        keys["size"] = f"{keys['width']}, {keys['height']}"
        table = table | {keys["size"]: [table[keys["width"]], table[keys["height"]]]}
    fisheye = _is_fisheye(table, keys, where)
    return Camera(
        name=name,
        matrix=numbers(table, keys["matrix"], where, 9).reshape(3, 3),
        distortion=distortion(table, keys["distortion"], where, fisheye, "fisheye: "),
        rotation=rotation(table, keys["rotation"], where),
        translation=numbers(table, keys["translation"], where, 3),
        size=image_size(table, keys["size"], where),
        fisheye=bool(fisheye),
    )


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
