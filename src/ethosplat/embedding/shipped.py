"""The recipe of the shipped basis, for single instants and cohorts too short to fit their own.

``python -m ethosplat.embedding.shipped`` remakes it. Do so after any change to the features.
"""

from collections.abc import Iterator

import numpy as np

from ethosplat.embedding.basis import SHIPPED
from ethosplat.embedding.distances import STRIDES
from ethosplat.embedding.fitting import Batch, fit_basis
from ethosplat.synthetic.anatomy import TAIL, skin
from ethosplat.synthetic.specimens import rodents

_SEED = 1000  # Not the demo's, whose animals must stay unseen.
_POSES = 4000  # of rodents of widely varied builds
_BATCH = 50
_TAIL_ENDS_MM = (-45, -70, -200, -200)  # along the resting mouse: a stump, half a tail, or all


def synthetic_batches(poses: int, seed: int) -> Iterator[Batch]:
    """Yield the skins of posed rodents. As in reconstructions, the tail is often cut short."""
    rng, rest, specimens = np.random.default_rng(seed), skin(), rodents(poses, seed)
    on_tail = rest.weights[:, TAIL].sum(1) > 0.6
    for start in range(0, poses, _BATCH):
        count = min(_BATCH, poses - start)
        means = np.array([next(specimens).vertices for _ in range(count)])
        lost = on_tail & (rest.vertices[:, 0] < rng.choice(_TAIL_ENDS_MM, (count, 1)))
        yield Batch(means, ~lost, np.zeros(count), "")


if __name__ == "__main__":
    basis = fit_basis(synthetic_batches(_POSES, _SEED), STRIDES["fast"])
    assert basis is not None
    basis.save(SHIPPED, {"poses": _POSES, "seed": _SEED})
