"""A frozen morphology model: from surfaces in mm to codes, and back."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ethosplat.morphology.autoencoder import Autoencoder
from ethosplat.morphology.nearest import chamfer, nearest_rows, take
from ethosplat.morphology.vae import BUILD, POSE, Vae
from ethosplat.networks import dump_state, load_state
from ethosplat.store.weights import load_weights, naming_damage, save_weights

PRETRAINED = Path(__file__).with_name("pretrained.safetensors")

_BATCH = 128  # surfaces
_LEAST_NATS = 0.25  # of information in a dimension. With less, it has collapsed.


class Model(nn.Module):
    """Surfaces are (B, N, 3) as `find_surface` gives them. Codes are (B, 8) and (B, 4).

    Attributes
    ----------
    unit_mm
        The size of the usual animal. Surfaces are divided by it, so that any species fits.
    usual_code, code_spread, nats
        (12,) each, over the training examples: the codes' mean and standard deviation, and how
        much each dimension tells about an example.
    build_unit
        (4,) The VAE's build code varies by this much within a training body. Build codes are
        given in this unit, so that a dimension weighs by how well it is known.
    """

    usual_code: Tensor
    code_spread: Tensor
    nats: Tensor
    build_unit: Tensor

    def __init__(self, unit_mm: float) -> None:
        super().__init__()
        self.unit_mm, self.autoencoder, self.vae = unit_mm, Autoencoder(), Vae()
        for name in ("usual_code", "code_spread", "nats"):
            self.register_buffer(name, torch.zeros(POSE + BUILD))
        self.register_buffer("build_unit", torch.ones(BUILD))

    @classmethod
    def load(cls, path: Path, device: torch.device | str = "cpu") -> tuple[Model, dict[str, Any]]:
        """Read a model and its provenance."""
        arrays, info = load_weights(path)
        with naming_damage(path):
            model = load_state(cls(info["unit_mm"]), arrays, path)
        return model.requires_grad_(False).to(device), info

    def save(self, path: Path, provenance: Mapping[str, Any]) -> None:
        """Write the weights at half precision, with which of the codes' dimensions are in use."""
        arrays = {name: array.astype(np.float16) for name, array in dump_state(self).items()}
        info: dict[str, Any] = {"unit_mm": self.unit_mm}
        info["live_pose"], info["live_build"] = self.live_dimensions()
        info["pose_nats"], info["build_nats"] = (float(n.sum()) for n in self.nats.split(POSE))
        save_weights(path, arrays, {**provenance, **info})

    def live_dimensions(self) -> list[list[int]]:
        """Number the dimensions that have not collapsed, in the pose code and in the build code."""
        return [(own > _LEAST_NATS).nonzero()[:, 0].tolist() for own in self.nats.split(POSE)]

    @torch.no_grad()
    def shapes(self, surfaces: np.ndarray) -> Tensor:
        """Return the autoencoder's codes, in which pose and build are still mixed."""
        batches = (surfaces[k : k + _BATCH] for k in range(0, len(surfaces), _BATCH))
        return torch.cat([self.autoencoder.encode(self._tensor(b) / self.unit_mm) for b in batches])

    @torch.no_grad()
    def encode(self, surfaces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pose codes and the build codes."""
        codes = self.vae.posterior(self.shapes(surfaces))[0]
        return codes[:, :POSE].cpu().numpy(), (codes[:, POSE:] / self.build_unit).cpu().numpy()

    def decode(self, poses: np.ndarray, builds: np.ndarray) -> np.ndarray:
        """Return (B, 512, 3) surfaces. One code of either kind goes with all of the other."""
        return self._decode(poses, builds).cpu().numpy()

    def transfer(self, surfaces: np.ndarray, builds: np.ndarray) -> np.ndarray:
        """Give surfaces other builds, and keep their poses.

        Each point moves as its nearest decoded point does, so detail that the codes lack stays.
        """
        poses, own = self.encode(surfaces)
        points, before = self._tensor(surfaces), self._decode(poses, own)
        moves = take(self._decode(poses, builds) - before, nearest_rows(points, before))
        return (points + moves).cpu().numpy()

    def interpolate(self, poses: np.ndarray, builds: np.ndarray, count: int) -> np.ndarray:
        """Return (count, count, 512, 3): between two builds by row, and two poses by column."""
        poses, builds = (np.linspace(first, last, count) for first, last in (poses, builds))
        return np.stack([self.decode(poses, build) for build in builds])

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return surfaces for codes that are drawn with the training examples' mean and spread."""
        usual, spread = self.usual_code.cpu().numpy(), self.code_spread.cpu().numpy()
        codes = rng.normal(usual, spread, (count, len(usual)))
        return self.decode(codes[:, :POSE], codes[:, POSE:] / self.build_unit.cpu().numpy())

    def error_mm(self, surfaces: np.ndarray, poses: np.ndarray, builds: np.ndarray) -> np.ndarray:
        """Return the (B,) Chamfer distances between surfaces and what codes decode to."""
        return chamfer(self._tensor(surfaces), self._decode(poses, builds)).cpu().numpy()

    @torch.no_grad()
    def _decode(self, poses: np.ndarray, builds: np.ndarray) -> Tensor:
        parts = [np.atleast_2d(poses), np.atleast_2d(builds) * self.build_unit.cpu().numpy()]
        count = max(map(len, parts))
        codes = np.hstack([np.broadcast_to(part, (count, part.shape[1])) for part in parts])
        return self.autoencoder.decode(self.vae.decode(self._tensor(codes))) * self.unit_mm

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.nats.device)
