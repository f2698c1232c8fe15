"""Fitting a skin into glTF, which has four bones for a vertex, morph targets, and no networks."""

import numpy as np
import torch

from ethosplat.skinning.skin import Skin
from ethosplat.skinning.skinned_mesh import Animation, SkinnedMesh

_MOST_MORPHS = 16  # Each adds a copy of the vertices to the file.
_LEAST_MORPH = 1e-3  # half body lengths, root mean square. Less cannot be seen.
_PROBES = 256  # vertices that a step's morph weights are solved from


def bake_mesh(skin: Skin) -> SkinnedMesh:
    """Keep each vertex's four strongest bones."""
    points = torch.tensor(skin.vertices / skin.unit_mm, dtype=torch.float32, device=skin.device)
    with torch.no_grad():
        weights = skin.network.weights(points).cpu().numpy()
    weights = np.pad(weights, ((0, 0), (0, 3)))
    bones = np.argsort(-weights, axis=1)[:, :4]
    weights, skeleton = np.take_along_axis(weights, bones, 1), skin.skeleton
    return SkinnedMesh(
        vertices=skin.vertices,
        colors=skin.colors,
        faces=skin.faces,
        names=skeleton.names,
        parents=skeleton.parents,
        pivots=skeleton.segments[:, 0],
        ends=skeleton.segments[:, 1],
        bones=np.where(weights > 0, bones, 0),
        weights=weights / weights.sum(1, keepdims=True),
        morphs=skin.morphs,
    )


def find_morphs(skin: Skin, positions: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Return the leading (K, V, 3) components of what the mesh misses in some poses."""
    mesh, every = bake_mesh(skin), np.arange(len(skin.vertices))
    batches = skin.batches(np.arange(len(angles)), len(every))
    misses = np.concatenate([_misses(skin, mesh, positions[r], angles[r], every) for r in batches])
    strengths, shapes = np.linalg.svd(misses.reshape(len(angles), -1), full_matrices=False)[1:]
    # Each is as large as it usually occurs, so that those too small to matter can be left out.
    morphs = (3 * strengths[:, None] * shapes / np.sqrt(len(angles)))[:_MOST_MORPHS]
    useful = np.sqrt((morphs**2).mean(1)) > _LEAST_MORPH * skin.unit_mm
    return morphs[useful].reshape(-1, len(every), 3).astype(np.float32)


def bake_animation(
    skin: Skin, mesh: SkinnedMesh, time_s: np.ndarray, positions: np.ndarray, angles: np.ndarray
) -> Animation:
    """Find each step's morph weights, from a few hundred vertices that the morphs move most."""
    weights = np.full((len(angles), len(mesh.morphs)), np.nan)
    if len(mesh.morphs):
        moved = np.sqrt((mesh.morphs.astype(float) ** 2).sum((0, 2))).cumsum()
        probes = np.searchsorted(moved, (np.arange(_PROBES) + 0.5) / _PROBES * moved[-1])
        solver = np.linalg.pinv(mesh.morphs[:, probes].reshape(len(mesh.morphs), -1))
        for rows in skin.batches(np.flatnonzero(np.isfinite(positions[:, 0])), _PROBES):
            misses = _misses(skin, mesh, positions[rows], angles[rows], probes)
            weights[rows] = misses.reshape(len(rows), -1) @ solver
    return Animation(time_s, positions, angles, weights)


def baking_error(skin: Skin, mesh: SkinnedMesh, clip: Animation, rows: np.ndarray) -> float:
    """Return the mean distance in millimeters from the mesh's vertices to the skin's."""
    errors, every = [], np.arange(len(skin.vertices))
    for own in rows[:, None]:
        pose = clip.positions[own], clip.angles[own]
        blends = _blends(skin, mesh, *pose, every)[0]
        morphed = mesh.vertices + np.tensordot(clip.morph_weights[own[0]], mesh.morphs, 1)
        baked = np.einsum("vij,vj->vi", blends[..., :3], morphed) + blends[..., 3]
        errors.append(np.linalg.norm(baked - skin.repose(*pose)[0], axis=1).mean())
    return float(np.mean(errors))


def _blends(
    skin: Skin, mesh: SkinnedMesh, positions: np.ndarray, angles: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """Return the (T, chosen, 3, 4) transforms of some of the mesh's vertices."""
    weights = np.zeros((len(chosen), len(mesh.names)))
    np.add.at(weights, (np.arange(len(chosen))[:, None], mesh.bones[chosen]), mesh.weights[chosen])
    transforms = skin.skeleton.transforms(positions, angles).reshape(len(angles), -1, 12)
    return (weights @ transforms).reshape(len(angles), -1, 3, 4)


def _misses(
    skin: Skin, mesh: SkinnedMesh, positions: np.ndarray, angles: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """Return (T, chosen, 3) moves at rest that would put the mesh's vertices on the skin's."""
    blends = _blends(skin, mesh, positions, angles, chosen)
    linear, vertices = blends[..., :3], mesh.vertices[chosen, :, None]
    posed = skin.repose(positions, angles, chosen)
    misses = (posed - blends[..., 3])[..., None] - linear @ vertices
    # Bones that turn far apart blend to a singular matrix, so the solution is damped.
    squares = linear.swapaxes(-1, -2) @ linear + 0.01 * np.eye(3)
    return np.linalg.solve(squares, linear.swapaxes(-1, -2) @ misses)[..., 0].astype(np.float32)
