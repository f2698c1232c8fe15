"""A recording's stores as one xarray dataset."""

import warnings
from os import PathLike
from pathlib import Path

import dask.array
import numpy as np
import xarray as xr

from ethosplat.errors import InputError
from ethosplat.store.arrays import OUTDATED, Store, body_store, is_finished, is_unwanted
from ethosplat.store.schema import FORMER_NAMES, GROUP_STORES, STORES, VARIABLES

# The attribute that names each dimension's entries.
_NAMES = {"camera": "cameras"} | {dim: f"{dim}_names" for dim in ("keypoint", "joint", "bone")}
_NAMES |= {"paw": "paw_names", "partner": "partners"}


def open_recording(recording: str | PathLike[str]) -> xr.Dataset:
    """Merge the finished stores of a recording's results folder, without reading their data."""
    folder = Path(recording)
    paths = [folder / f"{name}.zarr" for name in STORES if name not in GROUP_STORES]
    paths = [path for path in paths if not is_unwanted(path)]
    stores = [Store(path.absolute()) for path in paths if is_finished(path)]
    if outdated := ", ".join(path.name for path in paths if (path / OUTDATED).exists()):
        finding = f"{folder} has outdated stores ({outdated}), which `ethosplat run` makes again."
        if not stores:
            raise InputError(f"{finding} It has no other.")
        warnings.warn(f"{finding} They are left out.", stacklevel=3)
    if not stores:
        raise InputError(
            f"{folder} holds no finished store. Give a folder such as results/RECORDING, "
            "after `ethosplat run`."
        )
    body, later = body_store(folder).absolute(), {old: new for new, old in FORMER_NAMES.items()}
    parts = [_lazy(store, {} if store.path == body else later) for store in stores]
    dataset = xr.merge(parts, join="exact", compat="equals", combine_attrs="drop_conflicts")
    named = {dim: dataset.attrs[key] for dim, key in _NAMES.items() if key in dataset.attrs}
    return dataset.assign_coords(named)


def _lazy(store: Store, renamed: dict[str, str]) -> xr.Dataset:
    variables = {}
    for name, array in store.arrays.items():
        meta = np.empty((0,) * array.ndim, array.dtype)
        values = dask.array.from_array(array, array.chunks, name=False, fancy=False, meta=meta)
        dims = "step", *VARIABLES[name].dims
        data = store.steps if name == "step" else values
        variables[renamed.get(name, name)] = dims, data, dict(array.attributes)
    return xr.Dataset(variables, attrs=store.attributes)
