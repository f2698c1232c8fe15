"""A small mesh, its motion, and what a glTF file of them should show."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation

from ethosplat.skinning.skinned_mesh import Animation, SkinnedMesh

reader = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/support/gltf.py"))
)
START_S, FPS = 61.5, 20
# The first two are the same to three.js once it has taken out what it does not allow in a name.
NAMES = ["a.b", "ab", "ab_1", 'tête "1" </script><b>', "[]"]


def grub(morphs=2, rings=24, around=12):
    """A closed, dark spindle 100 mm long, on a branching skeleton."""
    along, turn = np.meshgrid(
        np.linspace(0, np.pi, rings + 2)[1:-1],
        np.arange(around) * 2 * np.pi / around,
        indexing="ij",
    )
    girth = 16 * np.sin(along)
    sides = np.stack([-50 * np.cos(along), girth * np.cos(turn), girth * np.sin(turn)], -1)
    vertices = np.r_[sides.reshape(-1, 3), [(-50, 0, 0), (50, 0, 0)]] + (3, 1, 16)
    a = np.arange(rings * around).reshape(rings, around)
    b, tail, nose = np.roll(a, -1, 1), np.full(around, a.size), np.full(around, a.size + 1)
    strips = [(a[:-1], b[:-1], b[1:]), (a[:-1], b[1:], a[1:]), (tail, b[0], a[0])]
    strips.append((nose, a[-1], b[-1]))
    pivots = np.array([(-5.0, 1, 16), (15, 0, 18), (35, 2, 15), (-25, 0, 14), (-25, 0, 24)])
    distances = np.linalg.norm(vertices[:, None] - pivots, axis=2)
    bones = distances.argsort(1)[:, :4]
    weights = np.take_along_axis(distances, bones, 1) ** -3 * [1, 1, 1, 0]
    waves = np.sin(vertices[None, :, ::-1] / 9 + np.arange(morphs)[:, None, None])
    return SkinnedMesh(
        vertices=vertices,
        colors=0.25 + 0.2 * np.sin(vertices / 7),
        faces=np.concatenate([np.stack(strip, -1).reshape(-1, 3) for strip in strips]),
        names=NAMES,
        parents=np.array([-1, 0, 1, 0, 3]),
        pivots=pivots,
        ends=np.r_[pivots[[1, 2]], [(48, 6, 22)], pivots[[4]], [(-42, -7, 9)]],
        bones=bones,
        weights=weights / weights.sum(1, keepdims=True),
        morphs=waves / 20,
    )


def crawl(mesh, steps=40, gaps=()):
    """Wriggle around a circle, with the heading wrapped as a tracker's would be."""
    time, bones = np.arange(steps) / FPS, len(mesh.names)
    angles = 0.3 * np.sin(5 * time[:, None, None] + np.arange(3 * bones).reshape(bones, 3))
    heading = 2 * time + 1
    angles[:, 0] = Rotation.from_euler("xz", np.c_[angles[:, 0, 0], heading]).as_rotvec()
    positions = np.c_[200 + 60 * np.sin(heading), -90 - 60 * np.cos(heading), 18 + np.sin(time)]
    weights = 40 * np.sin(7 * time[:, None] + np.arange(len(mesh.morphs)))
    for values in (positions, angles, weights):
        values[list(gaps)] = np.nan
    return Animation(START_S + time, positions, angles, weights)


def carried(mesh, clip, step, points):
    """Return (P, J, 3): resting points as each bone would carry them."""
    turns, places = [], []
    for bone, parent in enumerate(mesh.parents):
        own = Rotation.from_rotvec(clip.angles[step, bone])
        if parent < 0:
            turns.append(own)
            places.append(clip.positions[step])
        else:
            turns.append(turns[parent] * own)
            offset = mesh.pivots[bone] - mesh.pivots[parent]
            places.append(places[parent] + turns[parent].apply(offset))
    parts = zip(turns, mesh.pivots, places, strict=True)
    return np.stack([turn.apply(points - pivot) + place for turn, pivot, place in parts], 1)


def expected(mesh, clip, step):
    """Return (V, 3) vertices as the docstrings of `SkinnedMesh` and `Animation` define them."""
    rest = mesh.vertices + np.tensordot(clip.morph_weights[step], mesh.morphs, 1)
    moved = np.take_along_axis(carried(mesh, clip, step, rest), mesh.bones[..., None], 1)
    return (moved * mesh.weights[..., None]).sum(1)
