"""Trained parts of a model, as safetensors files: arrays, JSON provenance and no pickles."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ethosplat import __version__
from ethosplat.errors import InputError
from ethosplat.store.files import digest, replacing
from ethosplat.store.schema import FORMAT_VERSION

# Begins a checksum, so that one whose key is damaged is still seen.
_CHECKSUM = "ethosplat-sha256:"


def save_weights(path: Path, arrays: Mapping[str, np.ndarray], info: Mapping[str, Any]) -> None:
    """Write arrays and JSON values into one file, which exists only once it is whole.

    Arrays that are not finite are refused, and leave an earlier file as it was.
    """
    if spoiled := _not_finite(arrays):
        raise FloatingPointError(f"{path} was not written, as `{spoiled}` is not finite.")
    stamped = {**info, "format_version": FORMAT_VERSION, "ethosplat_version": __version__}
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    stamped["checksum"] = _checksum(contiguous, stamped)
    with replacing(path) as draft:
        draft.write_bytes(save(contiguous, metadata={"info": json.dumps(stamped)}))


def load_info(path: Path) -> dict[str, Any]:
    """Return the JSON values of a file that is whole."""
    return _read(path)[1]


def load_weights(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Invert `save_weights`."""
    arrays, info = _read(path)
    if spoiled := _not_finite(arrays):
        raise InputError(
            f"{path} cannot be used, as `{spoiled}` is not finite. Its training failed, so what "
            "was made with it is wrong. Set a new `model.name` to train again."
        )
    return arrays, info


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Blame ``path`` for a part that is missing or malformed. Old files have no checksum."""
    try:
        yield
    except (SafetensorError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is damaged. Restore it, or delete it to train that part again."
        ) from error


def _read(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with naming_damage(path):
        with safe_open(path, "numpy") as file:
            text = file.metadata()["info"]
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        info = json.loads(text)
        checksum = info.pop("checksum", None)  # The first release wrote none.
        if (checksum or _CHECKSUM in text) and checksum != _checksum(arrays, info):
            raise ValueError("the checksum differs")
        if info["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer ethosplat. Upgrade to read it.")
    return arrays, info


def _checksum(arrays: Mapping[str, np.ndarray], info: Mapping[str, Any]) -> str:
    names = sorted(arrays)
    forms = [(name, arrays[name].dtype.name, arrays[name].shape) for name in names]
    return _CHECKSUM + digest(json.dumps(info), forms, *(arrays[name].tobytes() for name in names))


def _not_finite(arrays: Mapping[str, np.ndarray]) -> str | None:
    return next((name for name, array in arrays.items() if not np.isfinite(array).all()), None)
