"""What the embedding's leading components mean: poses along each, and plain measures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ethosplat.embedding.basis import LEADING
from ethosplat.embedding.shape import measure_shape
from ethosplat.project.paths import Project
from ethosplat.render import drawing
from ethosplat.report.figures.splats import side_and_top
from ethosplat.sampling import evenly
from ethosplat.store.arrays import Store, body_store

_STEPS = 480  # sampled in all, among which the poses are chosen
_PERCENTILES = (2, 15, 38, 62, 85, 98)


def draw_axes(project: Project, names: Sequence[str], folder: Path) -> list[dict[str, Any]]:
    """Write a sheet for each component, and return its file, variance and correlations."""
    places, embeddings, shapes = [], [], []
    for name in names:
        body = Store(body_store(project.folder(name)))
        splats, embedding = (Store(project.store(name, kind)) for kind in ("splats", "embedding"))
        values = embedding.read("embedding")
        rows = evenly(np.flatnonzero(np.isfinite(values[:, 0])), max(_STEPS // len(names), 2))
        places += [(splats, int(row)) for row in rows]
        embeddings += list(values[rows])
        points = splats.read("means", rows), splats.read("opacities", rows)
        for height, *gaussians in zip(body.read("height_mm")[rows], *points, strict=True):
            shapes.append((height, *measure_shape(*gaussians)))
    if len(places) < len(_PERCENTILES):
        return []
    values, measures = np.array(embeddings), pd.DataFrame(shapes)
    values -= np.median(values, axis=0)
    axes = []
    for number, along in enumerate(values.T[:LEADING]):
        # Of the steps near each percentile, show the one that is most ordinary in all else.
        aside, order = (values**2).sum(axis=1) - along**2, np.argsort(along)
        rank = 100 * (np.argsort(order) + 0.5) / len(order)
        columns = []
        for percentile in _PERCENTILES:
            near = np.argsort(np.abs(rank - percentile))[: max(len(rank) // 25, 1)]
            side, above = side_and_top(*places[near[aside[near].argmin()]])
            columns.append((drawing.caption(side, f"percentile {percentile}"), above))
        file = f"component_{number + 1}.png"
        drawing.save(folder / file, drawing.sheet(list(zip(*columns, strict=True))))
        with np.errstate(invalid="ignore", divide="ignore"):
            found = [*measures.corrwith(pd.Series(along)), along.var() / values.var(axis=0).sum()]
        known = [float(value) if np.isfinite(value) else None for value in found]
        keys = ("height", "length", "curvature", "variance")
        axes.append({"file": file, **dict(zip(keys, known, strict=True))})
    return axes
