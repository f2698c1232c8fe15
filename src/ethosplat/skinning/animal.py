"""What ``ethosplat.skin`` returns: a recording's animal, at any step and in any pose."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.spatial.transform import Rotation

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.rig.camera import Camera
from ethosplat.skinning.skin import Skin
from ethosplat.store.arrays import Store, is_unwanted
from ethosplat.store.files import digest
from ethosplat.wording import suggest


class Animal:
    """A colored mesh whose vertices keep their numbers, in millimeters in the floor frame.

    Attributes
    ----------
    vertices, faces, colors
        (V, 3) at rest, (F, 3) counterclockwise, and (V, 3) sRGB from 0 to 1.
    bones
        Their names, the root first.
    steps, time_s
        (T,) of the recording.
    positions, angles
        (T, 3) where the root starts, and (T, J, 3) rotation vectors in radians. NaN if unposed.
    """

    def __init__(self, recording: str | PathLike[str], device: str = "cpu") -> None:
        folder = Path(recording)
        if not (folder / "skeleton.zarr").exists() or is_unwanted(folder / "skeleton.zarr"):
            raise InputError(
                f"{folder} has no skin. Give a folder such as results/RECORDING, after a run with "
                f"`skinning: {{enabled: true}}` in config/config.yaml."
            )
        store = Store(folder / "skeleton.zarr")
        learned_from, name = store.attributes["skin"]
        own = learned_from == store.attributes["recording"]
        home = folder if own else folder.resolve().parent / learned_from
        file = home / Project(home).skin(learned_from, name).name
        if not file.exists() or digest(file.read_bytes()) != store.attributes["skin_contents"]:
            raise InputError(
                f"{file} is missing, or is not the skin that {folder} was posed with. Restore it, "
                f"or delete {store.path} and run `ethosplat run`."
            )
        self.skin = skin = Skin.load(file, device)
        self.vertices, self.faces, self.colors = skin.vertices, skin.faces, skin.colors
        self.bones, self.steps = skin.skeleton.names, store.steps
        self.time_s = Store(folder / "track.zarr").read("time_s")
        self.positions = store.read("joints")[:, 0]
        self.angles = np.radians(store.read("joint_angles"))

    def at(self, step: int) -> np.ndarray:
        """Return the (V, 3) vertices at one step."""
        return self.pose({}, step)

    def pose(self, turns: Mapping[str, Sequence[float]], step: int | None = None) -> np.ndarray:
        """Return the (V, 3) vertices with some bones turned, from rest or from a step's pose.

        Each turn is a rotation vector in degrees, about the resting body's forward, left and up.
        """
        position, angles = self.skin.skeleton.rest[0], np.zeros((len(self.bones), 3))
        if step is not None:
            row = self._row(step)
            position, angles = self.positions[row], self.angles[row].copy()
        for name, turn in turns.items():
            if name not in self.bones:
                raise InputError(f"There is no bone `{name}`. {suggest(name, self.bones)}")
            bone = self.bones.index(name)
            turned = Rotation.from_rotvec(angles[bone]) * Rotation.from_rotvec(turn, degrees=True)
            angles[bone] = turned.as_rotvec()
        return self.skin.repose(position[None], angles[None])[0]

    def nearest(self, point: Sequence[float], step: int) -> int:
        """Return the number of the vertex that is nearest to a point at one step."""
        return int(np.linalg.norm(self.at(step) - point, axis=1).argmin())

    def path(self, vertices: int | Sequence[int]) -> xr.DataArray:
        """Follow vertices through the recording: (step, vertex, xyz), NaN on steps with no pose."""
        chosen = np.atleast_1d(vertices)
        if len(wrong := chosen[(chosen < 0) | (chosen >= len(self.vertices))]):
            raise InputError(f"There is no vertex {wrong[0]}. Give 0 to {len(self.vertices) - 1}.")
        return xr.DataArray(
            self.skin.repose(self.positions, self.angles, chosen),
            {"step": self.steps, "vertex": chosen, "xyz": list("xyz")},
            ("step", "vertex", "xyz"),
            attrs={"units": "mm"},
        ).assign_coords(time_s=("step", self.time_s))

    def _row(self, step: int) -> int:
        row, posed = step - int(self.steps[0]), self.steps[np.isfinite(self.positions[:, 0])]
        if not 0 <= row < len(self.steps):
            raise InputError(f"There is no step {step}. Give {self.steps[0]} to {self.steps[-1]}.")
        if step not in posed:
            near = (
                f" The nearest with one is {posed[abs(posed - step).argmin()]}."
                if len(posed)
                else ""
            )
            raise InputError(f"Step {step} is invalid or lacks keypoints, so it has no pose.{near}")
        return row


def vertex_at(
    camera: Camera, points: np.ndarray, faces: np.ndarray, pixel: tuple[float, float]
) -> int:
    """Return the vertex nearest to where a pixel's ray first meets a mesh."""
    corners = camera.project(points)[faces] - pixel
    ahead = np.roll(corners, 1, axis=1)
    sides = corners[..., 0] * ahead[..., 1] - corners[..., 1] * ahead[..., 0]
    hit = np.flatnonzero((sides >= 0).all(1) | (sides <= 0).all(1))
    if not len(hit):
        x, y = corners.reshape(-1, 2)[np.nanargmin(np.linalg.norm(corners, axis=-1))] + pixel
        raise InputError(f"That pixel is not on the mesh. The nearest that is: {x:.0f} {y:.0f}.")
    face = hit[np.linalg.norm(points[faces[hit]].mean(1) - camera.position, axis=1).argmin()]
    return int(faces[face, np.linalg.norm(corners[face], axis=1).argmin()])
