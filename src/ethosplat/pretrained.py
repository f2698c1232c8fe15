"""The published weights that ethosplat uses, and where they are kept.

Only the check and ``ethosplat prepare`` download. Every other job runs with the hub offline.
"""

from collections.abc import Iterable
from pathlib import Path

# It reads whether it is offline on first use, which must come after a job's fork.
import huggingface_hub as hub

from ethosplat.errors import InputError

RESNET = "timm/resnet18.tv_in1k"
FILES = ("config.json", "model.safetensors")


def _missing(name: str, root: Path | None) -> list[str]:
    return [file for file in FILES if _kept(name, root, file) is None]


def folder(name: str, root: Path | None) -> Path:
    """Return the folder that holds the weights, downloading only what is missing.

    ``name`` is a hub name or, given the project's ``root``, may be a folder.
    """
    for file in _missing(name, root):
        try:
            hub.hf_hub_download(name, file)
        except Exception as error:  # The hub's client has no common base for its errors.
            raise InputError(_unavailable(name, file, error)) from None
    return Path(str(_kept(name, root, FILES[-1]))).parent


def unreachable(names: Iterable[str], root: Path) -> list[str]:
    """Return a problem for each set of weights that is missing and could not be downloaded."""
    problems = []
    for name in names:
        for file in _missing(name, root)[-1:]:
            try:
                hub.get_hf_file_metadata(hub.hf_hub_url(name, file), timeout=5)
            except Exception as error:
                problems.append(_unavailable(name, file, error))
    return problems


def _kept(name: str, root: Path | None, file: str) -> Path | None:
    if root and (own := root / Path(name).expanduser()).is_dir():
        return own / file if (own / file).exists() else None
    try:
        found = hub.try_to_load_from_cache(name, file)
    except ValueError:  # It is neither a folder nor a hub name.
        return None
    return Path(found) if isinstance(found, str) else None


def _unavailable(name: str, file: str, error: Exception) -> str:
    from huggingface_hub import constants

    cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:120]
    return (
        f"{file} of {name} is not in {constants.HF_HUB_CACHE}, and cannot be downloaded ({cause}). "
        "Run `ethosplat prepare` on a machine that has a network and shares that folder."
    )
