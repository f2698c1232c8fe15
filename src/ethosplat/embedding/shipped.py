"""The recipe of the shipped basis, for cohorts too short to fit their own.

``python -m ethosplat.embedding.shipped`` remakes it. Do so after any change to the views or the
features.
"""

from collections.abc import Iterator

import numpy as np
import torch

from ethosplat.embedding.basis import SHIPPED
from ethosplat.embedding.features import Featurizer
from ethosplat.embedding.fitting import Batch, fit_basis
from ethosplat.project.config import EmbeddingConfig
from ethosplat.render.gaussians import Gaussians
from ethosplat.synthetic.anatomy import TAIL, skin
from ethosplat.synthetic.animal import Mouse

_SEED = 1000  # Not the demo's, whose animals must stay unseen.
_ANIMALS = 24  # synthetic mice, each of its own build
_POSES = 48  # of each
_SECONDS = 36.0  # of each one's motion, in which every behavior occurs
_LIGHT = np.array([0.5, 0.2, 0.84])  # the direction toward the arena's lamp


def synthetic_splats(index: int, poses: int, seed: int) -> tuple[Batch, list[str]]:
    """Return splats of one synthetic animal's skin, and its behavior in each.

    As in reconstructions, the light is fixed in the arena, the animal's size in the frame varies,
    and the tail is often missing.
    """
    rng, rest = np.random.default_rng([seed, index]), skin()
    mouse = Mouse.numbered(index, _SECONDS, seed)
    sampled = [mouse.pose(time_s) for time_s in np.linspace(0, _SECONDS, poses)]
    points = rest.landmarks
    on_tail = rest.weights[points][:, TAIL].sum(1) > 0.6
    shape = (poses, len(points))
    arrays = {
        "means": [p.to_body(p.vertices[points]) for p in sampled],
        "quats": np.broadcast_to([1, 0, 0, 0], (*shape, 4)),
        "scales": np.full((*shape, 3), rng.uniform(1.0, 1.5)),
        "opacities": np.broadcast_to(np.where(on_tail & (index % 3 > 0), 0, 0.9), shape),
        "colors": [
            p.colors[points] * (0.75 + p.normals[points] @ _LIGHT / 4)[:, None] for p in sampled
        ],
    }
    gaussians = Gaussians.from_arrays({name: np.array(value) for name, value in arrays.items()})
    headings = np.array([pose.heading for pose in sampled])
    extent_mm = mouse.build.size * rng.uniform(145, 175)
    return Batch(gaussians, headings, extent_mm, "studio"), [pose.behavior for pose in sampled]


def _cohort() -> Iterator[Batch]:
    for index in range(1, _ANIMALS + 1):
        yield synthetic_splats(index, _POSES, _SEED)[0]


if __name__ == "__main__":
    featurize = Featurizer(EmbeddingConfig().view_size, torch.device("cpu"))
    basis = fit_basis(_cohort(), _ANIMALS * _POSES, featurize, _SEED)
    assert basis is not None
    basis.save(SHIPPED, {"animals": _ANIMALS, "poses": _POSES, "seed": _SEED}, np.float16)
