"""A recording's stores as one xarray dataset."""

from os import PathLike
from pathlib import Path

import xarray as xr

from ethosplat.errors import InputError
from ethosplat.store.arrays import Store
from ethosplat.store.schema import STORES

# The attribute that names each dimension's entries.
_NAMES = {"camera": "cameras"} | {dim: f"{dim}_names" for dim in ("keypoint", "joint", "bone")}


def open_recording(recording: str | PathLike[str]) -> xr.Dataset:
    """Merge the finished stores of a recording's results folder, without reading their data."""
    folder = Path(recording)
    paths = [folder / f"{name}.zarr" for name in STORES]
    stores = [Store(path) for path in paths if (path / "zarr.json").exists()]
    if not stores:
        raise InputError(
            f"{folder} holds no finished store. Give a folder such as results/RECORDING, "
            "after `ethosplat run`."
        )
    parts = [xr.open_zarr(store.path, consolidated=False, decode_cf=False) for store in stores]
    dataset = xr.merge(parts, join="exact", compat="equals", combine_attrs="drop_conflicts")
    named = {dim: dataset.attrs[key] for dim, key in _NAMES.items() if key in dataset.attrs}
    return dataset.assign_coords(named)
