"""YAML, JSON, XML and NumPy files, as the nested keys and values that they hold."""

import json
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile

import numpy as np
import yaml

from ethosplat.errors import InputError

_MOST_VALUES = 1_000_000  # Far more than 32 cameras have, even with their boards' corners.
_LARGE_ARRAY = 1000  # values, from which an array is no part of a camera
_DAMAGE = (yaml.YAMLError, ElementTree.ParseError, ValueError, BadZipFile, EOFError, zlib.error)


def load_document(path: Path) -> dict[str, Any]:
    """Return a file's values, with each of OpenCV's matrices reduced to its data."""
    kind = path.suffix[1:].upper().replace("YML", "YAML")
    try:
        document = _npz(path) if kind == "NPZ" else _PARSERS[kind](path.read_text("utf-8-sig"))
        document = _reduced(document, iter(range(_MOST_VALUES)))
    except _DAMAGE as error:
        found = str(error).partition("\n")[0]
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            found = f"{error.problem} in line {error.problem_mark.line + 1}"
        text = "" if kind == "NPZ" else " in UTF-8"
        raise InputError(f"{path} is not valid {kind}{text}: {found}. Correct it.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Give a calibration file.") from None
    if isinstance(document, list):
        document = {"cameras": document}
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no keys such as `camera_matrix`. Give a calibration file.")
    return document


def _yaml(text: str) -> Any:
    # OpenCV's `%YAML:1.0` is not YAML. The base loader passes over its tags, and keeps a name
    # such as 01 as it is.
    return yaml.load(re.sub(r"(?m)^%YAML.*", "", text), yaml.BaseLoader)


def _xml(element: ElementTree.Element) -> Any:
    """Read FileStorage's XML, which separates a list's items by spaces or tags them `_`."""
    if not len(element):
        words = [word.strip('"') for word in (element.text or "").split()]
        return words[0] if len(words) == 1 else words
    if element[0].tag == "_":
        return list(map(_xml, element))
    return {child.tag: _xml(child) for child in element}


def _npz(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        arrays = np.load(file)
        if isinstance(arrays, np.ndarray):
            raise ValueError("it holds one array with no name")
        return {key: value.tolist() for key, value in arrays.items() if value.size < _LARGE_ARRAY}


def _reduced(value: Any, budget: Iterator[int]) -> Any:
    if next(budget, None) is None:  # YAML's aliases let a small file hold any number.
        raise ValueError(f"it holds over {_MOST_VALUES:,} values")
    if isinstance(value, dict):
        inner = {key: _reduced(item, budget) for key, item in value.items()}
        return inner.get("data", inner)
    return [_reduced(item, budget) for item in value] if isinstance(value, list) else value


_PARSERS: dict[str, Callable[[str], Any]] = {
    "YAML": _yaml,
    "JSON": json.loads,
    "XML": lambda t: _xml(ElementTree.fromstring(t)),
}
