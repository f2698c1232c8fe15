"""The numbers of a calibration file, checked as they are taken out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ethosplat.errors import InputError


def numbers(table: Mapping[str, Any], key: str, where: str, *counts: int) -> np.ndarray:
    """Return ``table[key]`` flattened by rows. It must hold one of ``counts`` finite numbers."""
    if key not in table:
        raise InputError(f"{where} has no `{key}`. Export the whole calibration again.")
    try:
        values = np.array(table[key], float).ravel()
    except (TypeError, ValueError):
        values = np.empty(0)
    if len(values) not in counts or not np.isfinite(values).all():
        raise InputError(
            f"{where}: `{key}` must hold {' or '.join(map(str, counts))} finite numbers. "
            "Correct it, or calibrate again."
        )
    return values
