"""One instant of an animal as 3D Gaussians, and reading one from a recording's results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.render.gaussians import Gaussians
from ethosplat.rig.camera import Camera
from ethosplat.splat.realframe import render_in_camera
from ethosplat.store.arrays import Store
from ethosplat.wording import listed, suggest


@dataclass(frozen=True, eq=False, repr=False)
class Splat:
    """An animal at one instant, from `reconstruct` or `load_splat`.

    Its N Gaussians are NumPy arrays in the calibration's frame, in millimeters.

    Attributes
    ----------
    body
        The same Gaussians as tensors in the body frame, in the slots of ``splats.zarr``.
    body_to_world
        (4, 4) Its columns are the heading, left, up and the body's center.
    extent_mm
        The side of the crops, which is about twice a mouse's body length.
    cameras
        The rig's cameras by name.
    views_used
        The names of those whose masks carved it.
    model
        The folder of the model that made it, or None for the shipped weights.
    """

    body: Gaussians
    body_to_world: np.ndarray
    extent_mm: float
    cameras: Mapping[str, Camera]
    views_used: list[str]
    model: Path | None

    @property
    def center(self) -> np.ndarray:
        """(3,) The center of the body without its tail."""
        return self.body_to_world[:3, 3]

    @property
    def up(self) -> np.ndarray:
        """(3,) The upward direction."""
        return self.body_to_world[:3, 2]

    @property
    def means(self) -> np.ndarray:
        """(N, 3) The Gaussians' centers."""
        return self._world.means.numpy()

    @property
    def quats(self) -> np.ndarray:
        """(N, 4) Their orientations, as unit wxyz quaternions."""
        quats = self._world.quats.numpy()
        return quats / np.linalg.norm(quats, axis=1, keepdims=True)

    @property
    def scales(self) -> np.ndarray:
        """(N, 3) Their standard deviations along their own axes."""
        return self._world.scales.numpy()

    @property
    def opacities(self) -> np.ndarray:
        """(N,) From 0 to 1."""
        return self._world.opacities.numpy()

    @property
    def colors(self) -> np.ndarray:
        """(N, 3) RGB from 0 to 1."""
        return self._world.colors.numpy()

    @cached_property
    def _world(self) -> Gaussians:
        shown = self.body.opacities > 0
        return Gaussians(*(field[shown] for field in self.body)).transformed(self.body_to_world)

    def render(self, camera: Camera | str, beside: Sequence[Splat] = ()) -> np.ndarray:
        """Draw it in a camera's real frame, through its lens, as uint8 (height, width, 4) RGBA.

        ``camera`` is any `Camera`, or the name of one of `cameras`. Alpha is not premultiplied.
        The splats ``beside`` it, such as its partners', are drawn into the same scene.
        """
        if isinstance(camera, str):
            if camera not in self.cameras:
                advice = suggest(camera, self.cameras) if self.cameras else "Give a Camera."
                raise InputError(f"This splat has no camera `{camera}`. {advice}")
            camera = self.cameras[camera]
        fields = zip(*(splat._world for splat in (self, *beside)), strict=True)
        rgb, alpha = render_in_camera(Gaussians(*map(torch.cat, fields)), self._with_size(camera))
        straight = rgb / np.maximum(alpha, 1e-6)[..., None]
        return (np.dstack([straight, alpha]).clip(0, 1) * 255).round().astype(np.uint8)

    def _with_size(self, camera: Camera) -> Camera:
        """Give a camera whose calibration has no image size that of its twin in `cameras`."""
        twins = [own for own in self.cameras.values() if np.array_equal(own.matrix, camera.matrix)]
        twins.sort(key=lambda own: own.name != camera.name)
        if not (size := camera.size or next((own.size for own in twins), None)):
            raise InputError(
                f"The calibration gives no image size for `{camera.name}`. Add it with "
                "`dataclasses.replace(camera, size=(width, height))`."
            )
        return replace(camera, size=size)

    def __repr__(self) -> str:
        center = listed(f"{value:.1f}" for value in self.center)
        return (
            f"<Splat: {len(self.means)} Gaussians at ({center}) mm, from {listed(self.views_used)}>"
        )


def load_splat(recording: str | PathLike[str], step: int) -> Splat:
    """Read one valid step of the folder ``results/RECORDING``. It needs no video."""
    folder = Path(recording)
    masks, track, splats = (Store(folder / f"{name}.zarr") for name in ("masks", "track", "splats"))
    if step not in track.steps:
        raise InputError(f"{folder} has steps {track.steps[0]} to {track.steps[-1]}, not {step}.")
    row = np.flatnonzero(track.steps == step)
    if reason := track.attributes["reasons"][track.read("reason", row)[0]]:
        raise InputError(f"Step {step} of {folder} is invalid ({reason}). Choose another.")
    used = zip(masks.attributes["cameras"], masks.read("view_used", row)[0], strict=True)
    # A link to a recording's folder belongs to the project that holds the link, if one does.
    folder = folder.absolute() if (folder.parent / "models").is_dir() else folder.resolve()
    return Splat(
        body=Gaussians.from_arrays({name: splats.read(name, row)[0] for name in Gaussians._fields}),
        body_to_world=track.read("body_to_world", row)[0],
        extent_mm=splats.attributes["extent_mm"],
        cameras=_cameras(folder),
        views_used=[name for name, votes in used if votes],
        model=folder.parent / "models" / splats.attributes["model"],
    )


def _cameras(folder: Path) -> dict[str, Camera]:
    """Return a recording's cameras by video name, or none if it was copied out of its project."""
    project = Project(folder.parent.parent)
    if folder.parent != project.results or not (project.results / "rigs").exists():
        return {}
    recording = Recording.load(project, folder.name)
    return dict(zip(recording.all_cameras, recording.cameras(recording.all_cameras), strict=True))
