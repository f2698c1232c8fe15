"""The parts of a model that a caller names, and the embedding of one splat."""

from collections.abc import Callable
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from ethosplat.api.splat import Splat
from ethosplat.embedding.basis import SHIPPED, Basis
from ethosplat.embedding.embedder import Embedder
from ethosplat.errors import InputError
from ethosplat.render.gaussians import Gaussians
from ethosplat.splat.model import PRETRAINED, load_network
from ethosplat.splat.network import SplatNetwork
from ethosplat.store.weights import load_info

Model = str | PathLike[str] | None
_Part = TypeVar("_Part")
_NETWORK = "splat.safetensors"
_BASIS = "basis.safetensors"
_CPU = torch.device("cpu")


def embed(splat: Splat, model: Model = None) -> np.ndarray:
    """Return a splat's pose as 50 numbers, whichever way the animal faces and wherever it is.

    ``model`` is a model's folder, or its ``basis.safetensors``. By default it is the model that
    made the splat. Only embeddings of one model can be compared.
    """
    if not isinstance(splat, Splat):
        raise InputError(f"`embed` takes one Splat, not a {type(splat).__name__}.")
    model = splat.model if model is None else model
    embedder = _load(_embedder, SHIPPED if model is None else _file(model, _BASIS))
    return embedder(Gaussians(*(field[None] for field in splat.body)), splat.extent_mm)[0]


def splat_network(model: Model) -> SplatNetwork:
    """Load a model's splat network, or the shipped one."""
    return _load(_network, PRETRAINED if model is None else _file(model, _NETWORK))


def folder_of(model: Model) -> Path | None:
    """Return the folder of a model that was named by its folder or by one of its files."""
    if model is None:
        return None
    path = Path(model).expanduser().absolute()
    return path.parent if path.is_file() else path


def extents_of(model: Model) -> dict[str, float]:
    """Return the side of the crops in each rig that a model has learned, in mm."""
    files = sorted(folder.glob("segmenter-*.safetensors")) if (folder := folder_of(model)) else []
    return {f.stem.removeprefix("segmenter-"): load_info(f)["scale"]["extent_mm"] for f in files}


def _file(model: str | PathLike[str], name: str) -> Path:
    path = Path(model).expanduser()
    if path.is_file():
        path = path.with_name(name) if path.name in (_NETWORK, _BASIS) else path
    else:
        path = path / name
    if not path.is_file():
        raise InputError(
            f"{path} does not exist. Give `model` a folder such as results/models/NAME."
        )
    if not load_info(path).keys() & ({"unets"} if name == _NETWORK else {"stride", "view_size"}):
        raise InputError(f"{path} is no {name}. Give `model` a folder such as results/models/NAME.")
    return path


def _load(read: Callable[[Path, int], _Part], path: Path) -> _Part:
    """Load a file once for as long as it is unchanged, since callers loop over instants."""
    return read(path.absolute(), path.stat().st_ctime_ns)


@lru_cache(maxsize=2)
def _network(path: Path, _version: int) -> SplatNetwork:
    return load_network(path, _CPU)


@lru_cache(maxsize=2)
def _embedder(path: Path, _version: int) -> Embedder:
    return Embedder(Basis.load(path), _CPU)
