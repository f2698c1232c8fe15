"""The numbers of a calibration file, checked as they are taken out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ethosplat.errors import InputError

_UNIT_NAMES = {
    prefix + word: unit
    for prefix, unit in {"milli": "mm", "centi": "cm", "": "m"}.items()
    for word in ("meter", "meters", "metre", "metres")
}


def numbers(table: Mapping[str, Any], key: str, where: str, *counts: int) -> np.ndarray:
    """Return ``table[key]`` flattened by rows. It must hold one of ``counts`` finite numbers."""
    if key not in table:
        raise InputError(f"{where} has no `{key}`. Export the whole calibration again.")
    try:
        values = np.array(table[key], float).ravel()
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if len(values) not in counts or not np.isfinite(values).all():
        raise InputError(
            f"{where}: `{key}` must hold {' or '.join(map(str, counts))} finite numbers. "
            "Correct it, or calibrate again."
        )
    return values


def rotation(table: Mapping[str, Any], key: str, where: str) -> np.ndarray:
    """Return the (3, 3) rotation that ``table[key]`` holds as a Rodrigues vector or a matrix."""
    values = numbers(table, key, where, 3, 9)
    return Rotation.from_rotvec(values).as_matrix() if len(values) == 3 else values.reshape(3, 3)


def image_size(table: Mapping[str, Any], key: str, where: str) -> tuple[int, int] | None:
    """Return the width and height in ``table[key]``, or None if there is no such key."""
    if key not in table:
        return None
    width, height = values = numbers(table, key, where, 2)
    if (values < 1).any() or (values % 1).any():
        raise InputError(f"{where}: {width:g} by {height:g} is no image size. Correct it.")
    return int(width), int(height)


def flag(table: Mapping[str, Any], key: str, where: str) -> bool | None:
    """Return whether ``table[key]`` is true, or None if there is no such key."""
    if key not in table:
        return None
    text = str(table[key]).lower()
    if text not in ("true", "false", "1", "0"):
        raise InputError(f"{where}: `{key}` is {table[key]!r}. Set it to true or false.")
    return text in ("true", "1")


def distortion(
    table: Mapping[str, Any], key: str, where: str, fisheye: bool | None, setting: str
) -> np.ndarray:
    """Return the terms as `Camera` takes them.

    ``fisheye`` is None if the file does not name its lens model. ``setting`` is how this format
    would, up to the value.
    """
    terms = numbers(table, key, where, 4, 5, 8, 12, 14)
    if fisheye:
        if len(terms) != 4:
            raise InputError(
                f"{where} is marked as a fisheye camera, but has {len(terms)} distortion terms "
                "where that model has four. Correct the mark or the terms."
            )
        return terms
    if len(terms) == 4 and fisheye is None:
        raise InputError(
            f"{where} has four distortion terms and does not name its lens model. Add "
            f"`{setting}true` if they come from a fisheye calibration, or `{setting}false` if "
            "they are k1, k2, p1 and p2."
        )
    if terms[5:].any():
        raise InputError(
            f"{where} has distortion terms beyond k1, k2, p1, p2 and k3, which are not "
            "supported. Calibrate again with those five, or with the fisheye model."
        )
    return np.append(terms, 0)[:5]


def check_units(table: Mapping[str, Any], units: str, where: str) -> None:
    """Refuse a table whose ``units`` or ``unit`` names another unit than the rig's ``units``."""
    stated = str(table.get("units", table.get("unit", units))).strip().lower()
    stated = _UNIT_NAMES.get(stated, stated)
    if stated == units:
        return
    known = stated in _UNIT_NAMES.values()
    remedy = f"Set `units: {stated}`." if known else "Convert the file to mm, cm or m."
    raise InputError(
        f"{where} gives lengths in {stated}, but the rig's `units` is {units}. {remedy}"
    )
