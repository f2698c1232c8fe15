"""Trained parts of a model, as safetensors files: arrays, JSON provenance and no pickles."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save

from ethosplat import __version__
from ethosplat.errors import InputError
from ethosplat.store.files import replacing
from ethosplat.store.schema import FORMAT_VERSION


def save_weights(path: Path, arrays: Mapping[str, np.ndarray], info: Mapping[str, Any]) -> None:
    """Write arrays and JSON values into one file, which exists only once it is whole.

    Arrays that are not finite are refused, and leave an earlier file as it was.
    """
    if spoiled := _not_finite(arrays):
        raise FloatingPointError(f"{path} was not written, as `{spoiled}` is not finite.")
    stamped = {**info, "format_version": FORMAT_VERSION, "ethosplat_version": __version__}
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    with replacing(path) as draft:
        draft.write_bytes(save(contiguous, metadata={"info": json.dumps(stamped)}))


def load_info(path: Path) -> dict[str, Any]:
    """Read only the JSON values."""
    with safe_open(path, "numpy") as file:
        info = json.loads(file.metadata()["info"])
    if info["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer ethosplat. Upgrade to read it.")
    return info


def load_weights(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Invert `save_weights`."""
    arrays, info = load_file(path), load_info(path)
    if spoiled := _not_finite(arrays):
        raise InputError(
            f"{path} cannot be used, as `{spoiled}` is not finite. Its training failed, so what "
            "was made with it is wrong. Set a new `model.name` to train again."
        )
    return arrays, info


def _not_finite(arrays: Mapping[str, np.ndarray]) -> str | None:
    return next((name for name, array in arrays.items() if not np.isfinite(array).all()), None)
