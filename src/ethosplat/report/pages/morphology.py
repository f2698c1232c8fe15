"""The Morphology page: each recording's build, and pictures of what the model has learned."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ethosplat.embedding.nuisances import body_size
from ethosplat.measurements.bodies import body_measures
from ethosplat.morphology.surface import read_surfaces
from ethosplat.project import groups
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.report.figures.clouds import plot_clouds
from ethosplat.sampling import evenly
from ethosplat.store.arrays import Store
from ethosplat.store.tables import write_csv

if TYPE_CHECKING:
    from ethosplat.morphology.model import Model

_ANIMALS = 4  # animals whose builds are swapped
_POSES = 5  # that each build is shown in
_STAGES = 5  # of an interpolation
_SAMPLES = (2, 6)  # rows and columns of random bodies
_MOST_BODILESS = 0.05  # of the valid steps. If more enclose no body, the page says so.
_POOR_FIT = 0.085  # In body sizes.
_SIZES = (0.7, 1.4)  # Times the model's usual animal.


class _Coded(NamedTuple):
    """A recording's median build code, and the (rows, 8) pose codes of some well-fitted rows."""

    name: str
    build: np.ndarray
    rows: np.ndarray
    poses: np.ndarray


def describe_morphology(plan: Plan, folder: Path) -> dict[str, Any] | None:
    """Write the table and the pictures, and return what the page says, if the stage is on."""
    if not plan.config.morphology.enabled:
        return None
    from ethosplat.morphology.model import Model  # Nothing else in the report needs PyTorch.

    project = plan.project
    file = project.morphology(plan.config.model.name, plan.config.morphology_digest)
    model, info = Model.load(file)
    measures, rows, coded, animals = {}, [], [], groups.values_of(plan, "animal")
    bodiless = {}
    for name in plan.recordings:
        store = Store(project.store(name, "morphology"))
        measures[name] = body_measures(store, plan.recordings[name].open("body"))
        errors = store.read("surface_error_mm")
        valid = Store(project.store(name, "track")).read("valid")
        if (share := (valid & np.isnan(errors)).sum() / max(valid.sum(), 1)) > _MOST_BODILESS:
            bodiless[name] = share
        if np.isnan(errors).all():
            continue
        # The model's unit is this volume's, which is enclosed by the Gaussians' centers.
        size_mm = np.cbrt(np.nanmedian(store.read("body_volume_mm3")))
        error_mm = np.nanmedian(errors)
        builds, good = store.read("build_code"), np.flatnonzero(errors <= error_mm)
        good = good[:: len(good) // 200 + 1]
        rows.append(
            {
                "name": name,
                "size_mm": size_mm,
                "error_mm": error_mm,
                "poor": error_mm > _POOR_FIT * size_mm,
                "strange": not _SIZES[0] < size_mm / model.unit_mm < _SIZES[1],
                "spread": np.sqrt(np.nanvar(builds, axis=0).sum()),
            }
        )
        coded.append(_Coded(name, np.nanmedian(builds, 0), good, store.read("pose_code", good)))
    table = pd.DataFrame(measures).T.droplevel(0, axis=1).rename_axis("recording").reset_index()
    table.insert(1, "animal", [animals[name] for name in measures])
    write_csv(folder / "morphology/builds.csv", table)

    by_size = [coded[k] for k in np.argsort([row["size_mm"] for row in rows])]
    by_animal = list({animals[own.name]: own for own in by_size}.values())
    if by_animal:
        _draw(project, model, by_animal, folder / "morphology")
    between = np.array([own.build for own in by_animal])
    return info | {
        "file": file,
        "measures": measures,
        "rows": rows,
        "bodiless": bodiless,
        "shown": len(by_animal),
        "between": np.sqrt(between.var(0, ddof=1).sum()) if len(between) > 1 else None,
    }


def _draw(project: Project, model: Model, animals: list[_Coded], folder: Path) -> None:
    """Draw transfers, interpolations and samples, for animals in order of size."""
    shown = [animals[k] for k in evenly(range(len(animals)), _ANIMALS)]
    chosen = _unlike_poses(project, shown)
    surfaces = np.stack([points for _, points in chosen.values()])
    if len(shown) > 1:
        grid = np.stack([surfaces, *(model.transfer(surfaces, own.build) for own in shown)])
        names = ["as filmed", *(f"with the build\nof {own.name}" for own in shown)]
        titles = [f"{name}, step {step}" for name, step in chosen]
        plot_clouds(grid, model.unit_mm, folder / "transfer.png", names, titles)
    poses = np.stack([pose for pose, _ in chosen.values()])[[0, 1 % len(chosen)]]
    builds = np.stack([shown[0].build, shown[-1].build])
    grid = model.interpolate(poses, builds, _STAGES)[:: 2 if len(shown) > 1 else _STAGES]
    names = [shown[0].name, "halfway", shown[-1].name][: len(grid)]
    plot_clouds(grid, model.unit_mm, folder / "interpolation.png", names)
    drawn = model.sample(_SAMPLES[0] * _SAMPLES[1], np.random.default_rng(0))
    plot_clouds(drawn.reshape(*_SAMPLES, -1, 3), model.unit_mm, folder / "samples.png")


def _unlike_poses(
    project: Project, shown: list[_Coded]
) -> Mapping[tuple[str, int], tuple[np.ndarray, np.ndarray]]:
    """Let the shown take turns to give a pose that is far from the earlier ones.

    Returns the pose code and the surface for each recording's name and step.
    """
    chosen: dict[tuple[str, int], tuple[np.ndarray, np.ndarray]] = {}
    for turn in range(_POSES):
        own = shown[turn % len(shown)]
        earlier = [pose for pose, _ in chosen.values()] or [own.poses.mean(0)]
        apart = np.linalg.norm(own.poses[:, None] - earlier, axis=2).min(1)
        # The very farthest pose tends to be a fault.
        place = np.argsort(apart)[int(0.9 * (len(apart) - 1)) if chosen else 0]
        track, splats = (Store(project.store(own.name, kind)) for kind in ("track", "splats"))
        (surface,) = read_surfaces(splats, body_size(track), own.rows[[place]])
        if surface:
            chosen[own.name, int(splats.steps[own.rows[place]])] = own.poses[place], surface.points
    return chosen
