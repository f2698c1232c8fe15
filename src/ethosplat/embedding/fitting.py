"""Fitting a basis to an even sample of a cohort's splats."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ethosplat.embedding.adversarial import adversarial_pca
from ethosplat.embedding.basis import MIN_STEPS, Basis, ProbeDistances
from ethosplat.embedding.distances import mirrored, probe_distances
from ethosplat.embedding.facing import face_forward, fit_facing
from ethosplat.embedding.regions import SCORES, choose_components
from ethosplat.progress import Progress
from ethosplat.store.arrays import Store

_BATCH_STEPS = 32  # that are read at a time
# Of the heading's harmonics, that are hidden. The second is how a hull swells toward a camera.
_HEADING_ORDERS = (1, 2)
# In a short sample, pose goes with heading by chance. A higher weight would hide that too, by
# adding the hull's errors to the leading components.
_HEADING_WEIGHT = 1.0
_NAMED_WEIGHT = 100.0  # of a nuisance that the user names, which is to go at any cost


class Source(NamedTuple):
    """A recording's two stores, the steps that may be sampled, its `rig_label` and nuisances."""

    splats: Path
    track: Path
    steps: range
    rig: str
    nuisances: Sequence[np.ndarray] = ()


class Batch(NamedTuple):
    """Body-frame centers (B, N, 3) and opacities, with headings (B,) in their rig, in radians."""

    means: np.ndarray
    opacities: np.ndarray
    headings: np.ndarray
    rig: str
    nuisances: Sequence[np.ndarray] = ()


def choose_rows(sources: Sequence[Source], limit: int) -> list[np.ndarray]:
    """Return each source's rows in an evenly spaced sample of at most ``limit`` valid steps."""
    starts = np.cumsum([0, *(len(_valid_rows(source)) for source in sources)])
    count = min(limit, starts[-1])
    picks = np.arange(count) * starts[-1] // max(count, 1)
    return [
        _valid_rows(source)[picks[(picks >= start) & (picks < stop)] - start]
        for source, start, stop in zip(sources, starts[:-1], starts[1:], strict=True)
    ]


def _valid_rows(source: Source) -> np.ndarray:
    track = Store(source.track)
    rows = track.rows(source.steps)
    return rows.start + np.flatnonzero(track.read("valid", rows))


def read_batches(sources: Sequence[Source], chosen: Sequence[np.ndarray]) -> Iterator[Batch]:
    """Stream the rows that `choose_rows` gave."""
    progress = Progress("basis sample", sum(map(len, chosen)))
    for source, rows in zip(sources, chosen, strict=True):
        splats = Store(source.splats)
        headings = np.radians(Store(source.track).read("heading_deg"))
        for start in range(0, len(rows), _BATCH_STEPS):
            part = rows[start : start + _BATCH_STEPS]
            means, opacities = (splats.read(name, part) for name in ("means", "opacities"))
            yield Batch(means, opacities, headings[part], source.rig, source.nuisances)
            progress.advance(len(part))


def fit_basis(batches: Iterable[Batch], stride: int) -> Basis | None:
    """Fit a basis to every ``stride``-th Gaussian of some splats, or none if they are too few.

    Each splat's mirror image joins the sample. A mirror then either leaves a component as it is,
    or changes its sign.
    """
    parts = []
    headings: list[float] = []
    rigs: list[str] = []
    named: list[Sequence[np.ndarray]] = []
    for batch in batches:
        own = probe_distances(*(field[:, ::stride] for field in batch[:2]))
        kept = np.isfinite(own[:, 0]) & np.isfinite(batch.headings)
        parts.append(own[kept])
        headings.extend(batch.headings[kept])
        rigs.extend([batch.rig] * kept.sum())
        named.extend([batch.nuisances] * kept.sum())
    if len(rigs) < MIN_STEPS:
        return None
    features = np.concatenate(parts)
    facing = fit_facing(features)
    features = face_forward(features, facing)

    # Heading leaks through a rig's blind spots, so each rig has its own columns.
    in_rig, angles = np.array(rigs)[:, None] == np.unique(rigs), np.outer(headings, _HEADING_ORDERS)
    waves = np.hstack([np.cos(angles), np.sin(angles)])
    by_rig = (in_rig[:, :, None] * waves[:, None]).reshape(len(rigs), -1)
    facts = [(by_rig, _HEADING_WEIGHT)]
    facts += [(np.array(values), _NAMED_WEIGHT) for values in zip(*named, strict=True)]
    # So have the mirror images, in which a leak would otherwise cancel its original's.
    nuisances = [(block_diag(*[values - values.mean(0)] * 2), weight) for values, weight in facts]
    features = np.vstack([features, mirrored(features)])
    mean, weights = adversarial_pca(features, nuisances, SCORES)
    weights = weights @ choose_components(features, (features - mean) @ weights)
    return Basis(mean, weights.astype(np.float32), ProbeDistances(facing, stride))
