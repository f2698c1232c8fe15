"""A basis from a bounded sample of a cohort's splats."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import dask.array as da
import numpy as np
import zarr

from ethosplat.embedding.adversarial import adversarial_pca
from ethosplat.embedding.basis import MIN_STEPS, Basis
from ethosplat.embedding.features import BATCH_STEPS, FEATURES, Featurizer
from ethosplat.embedding.views import rotate_about_z, to_gray
from ethosplat.progress import Progress
from ethosplat.render.gaussians import Gaussians
from ethosplat.store.arrays import Store

_BLOCK_STEPS = 1024  # that dask reads at a time, which is 40 MB of features


class Source(NamedTuple):
    """A recording's two stores, the steps that may be sampled, its `rig_label` and nuisances."""

    splats: Path
    track: Path
    steps: range
    rig: str
    nuisances: Sequence[np.ndarray] = ()


class Batch(NamedTuple):
    """Body-frame splats (B, N, ...) with their headings (B,) in their rig, in radians."""

    gaussians: Gaussians
    headings: np.ndarray
    extent_mm: float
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


def read_batches(
    sources: Sequence[Source], chosen: Sequence[np.ndarray], color: bool = True
) -> Iterator[Batch]:
    """Stream the rows that `choose_rows` gave."""
    for source, rows in zip(sources, chosen, strict=True):
        splats, track = Store(source.splats), Store(source.track)
        for start in range(0, len(rows), BATCH_STEPS):
            part = rows[start : start + BATCH_STEPS]
            arrays = {name: splats.read(name, part) for name in Gaussians._fields}
            headings = np.radians(track.read("heading_deg", part))
            gaussians, extent_mm = Gaussians.from_arrays(arrays), splats.attributes["extent_mm"]
            gaussians = gaussians if color else to_gray(gaussians)
            yield Batch(gaussians, headings, extent_mm, source.rig, source.nuisances)


def fit_basis(
    batches: Iterable[Batch], steps: int, featurize: Featurizer, seed: int
) -> Basis | None:
    """Fit a basis to the ``steps`` splats of ``batches``, or return None if they are too few.

    The features wait in a temporary array on disk, from which dask reads them in blocks.
    """
    if steps < MIN_STEPS:
        return None
    rng, progress = np.random.default_rng(seed), Progress("basis sample", steps)
    headings: list[float] = []
    rigs: list[str] = []
    named: list[Sequence[np.ndarray]] = []
    with TemporaryDirectory() as folder:
        shape, chunks = (steps, 2, FEATURES), (BATCH_STEPS, 2, FEATURES)
        stored = zarr.create_array(folder, shape=shape, chunks=chunks, dtype="f4", compressors=None)
        for batch in batches:
            copies = rotate_about_z(batch.gaussians, rng.uniform(0, 2 * np.pi, len(batch.headings)))
            pairs = np.stack([featurize(g, batch.extent_mm) for g in (batch.gaussians, copies)], 1)
            kept = np.isfinite(pairs).all((1, 2)) & np.isfinite(batch.headings)
            stored[len(rigs) : len(rigs) + int(kept.sum())] = pairs[kept]
            headings.extend(batch.headings[kept])
            rigs.extend([batch.rig] * kept.sum())
            named.extend([batch.nuisances] * kept.sum())
            progress.advance(len(pairs))
        if len(rigs) < MIN_STEPS:
            return None
        # Heading leaks through a rig's lights and blind spots, so each rig has its own columns.
        in_rig = np.array(rigs)[:, None] == np.unique(rigs)
        facing = np.hstack([in_rig * wave(headings)[:, None] for wave in (np.cos, np.sin)])
        parts = [facing, *map(np.array, zip(*named, strict=True))]
        nuisance = np.hstack([part / (np.sqrt(part.var(0).sum()) + 1e-9) for part in parts])
        features = da.from_zarr(stored, chunks=(_BLOCK_STEPS, 2, FEATURES))[: len(rigs)]
        return Basis(*adversarial_pca(features, nuisance, seed), featurize.view_size)
