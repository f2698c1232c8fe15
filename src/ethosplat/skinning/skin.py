"""One animal's learned skin: its skeleton, networks and colored mesh, and their file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ethosplat.networks import dump_state, load_state
from ethosplat.skinning.network import SkinNetwork
from ethosplat.skinning.poses import Poses
from ethosplat.skinning.skeleton import Skeleton
from ethosplat.store.weights import load_weights, naming_damage, save_weights

_MESH = ("vertices", "faces", "colors", "morphs")
_BATCH = {"cpu": 16_384, "cuda": 1 << 20}


@dataclass
class Skin:
    """A mesh that can take any pose.

    Attributes
    ----------
    unit_mm
        The networks' unit of length.
    vertices, faces, colors
        (V, 3) at rest in millimeters, (F, 3) counterclockwise, and (V, 3) sRGB from 0 to 1.
    morphs
        (K, V, 3) what plain skinning with four bones leaves out, for glTF.
    """

    skeleton: Skeleton
    network: SkinNetwork
    unit_mm: float
    vertices: np.ndarray
    faces: np.ndarray
    colors: np.ndarray
    morphs: np.ndarray

    @property
    def device(self) -> torch.device:
        """Where it computes."""
        return self.network.weights.segments.device

    def repose(
        self, positions: np.ndarray, angles: np.ndarray, chosen: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Return (T, V, 3) chosen vertices for (T, 3) root positions and (T, J, 3) radians.

        A pose with any NaN gives NaN.
        """
        vertices = self.vertices[chosen]
        posed = np.full((len(angles), *vertices.shape), np.nan, np.float32)
        known = np.isfinite(angles).all((1, 2)) & np.isfinite(positions).all(1)
        points = torch.tensor(vertices / self.unit_mm, dtype=torch.float32, device=self.device)
        for rows in self.batches(np.flatnonzero(known), len(vertices)):
            transforms = self.skeleton.transforms(positions[rows], angles[rows])
            poses = Poses.of(transforms, self.skeleton.segments, self.unit_mm).to(self.device)
            with torch.no_grad():
                posed[rows] = poses.to_floor(self.network.repose(points, poses)).cpu().numpy()
        return posed

    def batches(self, rows: np.ndarray, vertices: int) -> Iterator[np.ndarray]:
        """Cut rows into batches that suit the device."""
        length = max(_BATCH[self.device.type] // max(vertices, 16), 1)
        return (rows[start : start + length] for start in range(0, len(rows), length))

    def save(self, path: Path, info: Mapping[str, Any]) -> None:
        """Write one safetensors file."""
        arrays = dump_state(self.network, "network/")
        arrays |= {name: getattr(self, name) for name in _MESH}
        arrays |= {"starts": self.skeleton.starts, "rest": self.skeleton.rest}
        own = {"keypoints": self.skeleton.keypoints, "unit_mm": self.unit_mm}
        save_weights(path, arrays, {**info, **own, "invertible": bool(self.network.warps)})

    @classmethod
    def load(cls, path: Path, device: torch.device | str = "cpu") -> Skin:
        """Invert `save`."""
        arrays, info = load_weights(path)
        with naming_damage(path):
            skeleton = Skeleton(info["keypoints"], arrays["starts"], arrays["rest"])
            network = SkinNetwork(skeleton.segments / info["unit_mm"])
            if info["invertible"]:
                network.add_invertible()
            load_state(network, arrays, path, "network/")
            return cls(skeleton, network.to(device), info["unit_mm"], *(arrays[k] for k in _MESH))
