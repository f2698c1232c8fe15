"""Each loader of a trained part names its file if that is damaged."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from ethosplat.behavior.model import Models
from ethosplat.embedding.basis import SHIPPED, Basis
from ethosplat.errors import InputError
from ethosplat.keypoints.detector import Detector, load_detector
from ethosplat.morphology.model import PRETRAINED, Model
from ethosplat.skinning.network import SkinNetwork
from ethosplat.skinning.skeleton import Skeleton
from ethosplat.skinning.skin import Skin

CLASSIFIER = Path(__file__).parent / "behavior/format-1.safetensors"


def save_skin(path):
    skeleton, mesh = Skeleton(list("abc"), np.array([0, 1]), np.eye(3)), np.zeros((3, 3))
    Skin(skeleton, SkinNetwork(skeleton.segments), 1.0, *[mesh] * 4).save(path, {})


# How to write and read each part, and a name that its file must hold.
PARTS = {
    "detector": (lambda p: Detector().save(p, {}), partial(load_detector, device="cpu"), "reads"),
    "skin": (save_skin, Skin.load, "keypoints"),
    "classifier": (partial(shutil.copyfile, CLASSIFIER), Models.load, "supervised"),
    "morphology": (partial(shutil.copyfile, PRETRAINED), Model.load, "unit_mm"),
    "basis": (partial(shutil.copyfile, SHIPPED), Basis.load, "stride"),
}


def truncate(path, _):
    path.write_bytes(path.read_bytes()[:-100])


def misspell(path, name):
    """Change a letter in a file without a checksum, as the first release wrote them."""
    with safe_open(path, "numpy") as file:
        info = file.metadata()["info"].split(', "checksum"')[0].removesuffix("}") + "}"
    save_file(load_file(path), path, {"info": info.replace(f'"{name}"', f'"{name[:-1]}#"')})


@pytest.mark.parametrize("damage", [truncate, misspell])
@pytest.mark.parametrize("part", PARTS)
def test_a_damaged_part_is_named(part, damage, tmp_path):
    (save, load, name), path = PARTS[part], tmp_path / f"{part}.safetensors"
    save(path)
    misspell(path, "nothing")
    load(path)
    damage(path, name)
    with pytest.raises(InputError, match=rf"{part}\.safetensors is damaged"):
        load(path)
