"""Second opinions on a binary glTF file: what the specification makes of it, and its validator.

Nothing here is shared with the code that writes such files.
"""

import json
import shutil
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

VALIDATOR = Path(__file__).resolve().parents[2] / ".venv/validator/node_modules/gltf-validator"
_VALIDATE = """
const [validator, file] = process.argv.slice(1);
require(validator)
  .validateBytes(new Uint8Array(require("fs").readFileSync(file)), { maxIssues: 0 })
  .then((report) => console.log(JSON.stringify(report.issues.messages)));
"""
_SEVERITIES = {0: "error", 1: "warning"}  # The rest are remarks and hints.
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_DTYPES = {5121: "<u1", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_DEFAULTS = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}


def has_validator() -> bool:
    """Return whether `validate` can run."""
    return shutil.which("node") is not None and VALIDATOR.is_dir()


def validate(path: Path) -> list[str]:
    """Return the Khronos validator's errors and warnings. A good file has none."""
    if not has_validator():
        raise FileNotFoundError("The glTF validator needs Node.js, npm and `make validator`.")
    command = ["node", "--eval", _VALIDATE, VALIDATOR, Path(path).resolve()]
    messages = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return [
        f"{_SEVERITIES[m['severity']]} {m['code']} at {m.get('pointer', '')}: {m['message']}"
        for m in messages
        if m["severity"] in _SEVERITIES
    ]


def posed(path: Path, indices: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return (len(indices), V, 3) vertices in the floor frame in millimeters, or NaN if hidden."""
    file = Glb(path)
    return np.array([file.vertices(time) for time in file.times[np.asarray(indices)]])


class Glb:
    """A file with one skinned primitive and one animation, in plain accessors.

    Attributes
    ----------
    json
        The document.
    tracks
        The times, values and interpolation of each animated node and property.
    times
        (T,) the seconds at which rotations have keys.
    """

    def __init__(self, path: Path) -> None:
        data = memoryview(Path(path).read_bytes())
        magic, version, total, length, kind = struct.unpack_from("<4sIII4s", data)
        if (magic, version, total, kind) != (b"glTF", 2, len(data), b"JSON"):
            raise ValueError(f"{path} is not a whole binary glTF 2 file.")
        self.json, self._buffer = json.loads(bytes(data[20 : 20 + length])), data[28 + length :]
        (animation,) = self.json["animations"]
        self.tracks = {}
        for channel in animation["channels"]:
            sampler, target = animation["samplers"][channel["sampler"]], channel["target"]
            times = self.array(sampler["input"])[:, 0]
            values = self.array(sampler["output"]).reshape(len(times), -1)
            interpolation = sampler.get("interpolation", "LINEAR")
            self.tracks[target["node"], target["path"]] = times, values, interpolation
        self.times = next(t[0] for (_, what), t in self.tracks.items() if what == "rotation")

    def array(self, number: int) -> np.ndarray:
        """Return an accessor's elements as rows."""
        accessor = self.json["accessors"][number]
        view = self.json["bufferViews"][accessor["bufferView"]]
        if "sparse" in accessor or accessor.get("normalized") or "byteStride" in view:
            raise NotImplementedError(f"Accessor {number} is not plain.")
        count, width = accessor["count"], _WIDTHS[accessor["type"]]
        start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        dtype = _DTYPES[accessor["componentType"]]
        return np.frombuffer(self._buffer, dtype, count * width, start).reshape(count, width)

    def vertices(self, time: float) -> np.ndarray:
        """Return (V, 3) at a time of the animation: in the floor frame, or NaN if hidden."""
        ((number, node),) = [pair for pair in enumerate(self.json["nodes"]) if "skin" in pair[1]]
        mesh, skin = self.json["meshes"][node["mesh"]], self.json["skins"][node["skin"]]
        (primitive,) = mesh["primitives"]
        attributes = {key: self.array(value) for key, value in primitive["attributes"].items()}
        points = attributes["POSITION"].astype(float)
        weights = self._value(number, "weights", time, mesh.get("weights", []))
        for weight, target in zip(weights, primitive.get("targets", []), strict=True):
            points += weight * self.array(target["POSITION"])

        frames: dict[int, np.ndarray] = {}
        for root in self.json["scenes"][self.json["scene"]]["nodes"]:
            self._place(root, np.eye(4), time, frames)
        joints = np.array([frames[joint] for joint in skin["joints"]])
        if not joints[:, :3, :3].any():
            return np.full_like(points, np.nan)
        joints = joints @ self.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
        blend = np.einsum("vb,vbij->vij", attributes["WEIGHTS_0"], joints[attributes["JOINTS_0"]])
        x, y, z = np.einsum("vij,vj->iv", blend[:, :3], np.c_[points, np.ones(len(points))])
        return 1000 * np.c_[x, -z, y]

    def _place(self, number: int, outer: np.ndarray, time: float, frames: dict) -> None:
        """Put the global transforms of a node and its descendants into ``frames``."""
        node, local = self.json["nodes"][number], np.eye(4)
        shift, turn, scale = (self._value(number, w, time, v) for w, v in _DEFAULTS.items())
        local[:3, :3], local[:3, 3] = Rotation.from_quat(turn).as_matrix() * scale, shift
        frames[number] = outer @ (
            np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else local
        )
        for child in node.get("children", []):
            self._place(child, frames[number], time, frames)

    def _value(self, number: int, what: str, time: float, default: Any) -> np.ndarray:
        if (number, what) not in self.tracks:
            return np.array(self.json["nodes"][number].get(what, default), float)
        times, values, interpolation = self.tracks[number, what]
        if interpolation == "CUBICSPLINE":
            raise NotImplementedError("Cubic splines are not read.")
        key = max(int(np.searchsorted(times, np.float32(time), "right")) - 1, 0)
        if interpolation == "STEP" or time <= times[key] or key == len(times) - 1:
            return values[key].astype(float)
        share = (time - times[key]) / (times[key + 1] - times[key])
        before, after = values[key : key + 2].astype(float)
        if what != "rotation":
            return before + share * (after - before)
        start, end = Rotation.from_quat(before), Rotation.from_quat(after)
        return (start * (start.inv() * end) ** share).as_quat()
