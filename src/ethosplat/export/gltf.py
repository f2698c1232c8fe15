"""A skinned mesh and its motion as one binary glTF file. It needs the extra ``skinning``."""

from pathlib import Path

import numpy as np
import pygltflib as gltf
from scipy.spatial.transform import Rotation

from ethosplat import __version__
from ethosplat.export.source import UNNAMED
from ethosplat.skinning.skinned_mesh import Animation, SkinnedMesh
from ethosplat.store.files import replacing

# Blender's importer undoes this turn, so that its axes are the floor frame's.
_Y_UP = Rotation.from_euler("x", -90, degrees=True)
_TYPES = {(): gltf.SCALAR, (3,): gltf.VEC3, (4,): gltf.VEC4, (4, 4): gltf.MAT4}
_COMPONENTS = {"<f4": gltf.FLOAT, "<u2": gltf.UNSIGNED_SHORT, "<u4": gltf.UNSIGNED_INT}


def write_glb(
    mesh: SkinnedMesh, clip: Animation, name: str, path: Path, named: bool = True
) -> None:
    """Write a skinned mesh with one animation, in meters with +Y up.

    Notes
    -----
    The animation has one key for each step. It starts at 0, and its ``extras`` hold the first
    step's ``time_s``. From halfway before a step with no pose until halfway after it, the root
    bone's scale is zero, which is glTF's way to hide a skin.

    Unless the animal is ``named``, the ``extras`` of the mesh's node say so.

    Blender clamps a shape key's weight to between 0 and 1, so each morph target is rescaled to
    that range, and one more, ``morph_offset``, holds the sum of what was taken away.
    """
    times = (clip.time_s - clip.time_s[:1]).astype(np.float32)
    if not len(times) or not (np.diff(times) > 0).all():
        raise ValueError("A clip needs one step or more, and times that increase as 32-bit floats.")
    posed = np.isfinite(clip.angles).all((1, 2)) & np.isfinite(clip.positions).all(1)
    posed &= np.isfinite(clip.morph_weights).all(1)
    rows, axes = _nearest(posed), _bone_axes(mesh)

    def held(values: np.ndarray) -> np.ndarray:
        return values[rows] if posed.any() else np.zeros_like(values)

    targets, weights = _targets(mesh.morphs, held(clip.morph_weights))

    file, count = _File(), len(mesh.names)
    document = file.document
    document.meshes = [_mesh(file, mesh, targets, name)]
    document.materials = [
        gltf.Material(name="coat", pbrMetallicRoughness=gltf.PbrMetallicRoughness(metallicFactor=0))
    ]
    # Bone j is node j. A skinned mesh may have no parent, so it stands beside its armature.
    document.nodes = [
        *_bones(mesh, axes),
        gltf.Node(name=f"{name} skeleton", children=[0]),
        gltf.Node(name=name, mesh=0, skin=0, extras={} if named else {"unnamed": UNNAMED}),
    ]
    binding = file.add(_inverse_bind_matrices(mesh, axes).transpose(0, 2, 1))
    joints = list(range(count))
    document.skins = [
        gltf.Skin(name=f"{name} skeleton", joints=joints, inverseBindMatrices=binding)
    ]
    document.scenes, document.scene = [gltf.Scene(name=name, nodes=[count, count + 1])], 0
    document.animations = [gltf.Animation(name=name, extras={"time_s": float(clip.time_s[0])})]

    keys = file.add(times, bounds=True)
    file.animate(0, "translation", keys, _meters(held(clip.positions)))
    for bone, parent in enumerate(mesh.parents):
        # The product is linear in its middle quaternion, and a matrix is far quicker to apply.
        change = (_local(axes, parent) * Rotation.from_quat(np.eye(4)) * axes[bone]).as_quat()
        turns = Rotation.from_rotvec(held(clip.angles[:, bone])).as_quat() @ change
        file.animate(bone, "rotation", keys, _unflipped(turns))
    if targets:
        file.animate(count + 1, "weights", keys, weights.ravel())
    changes = np.flatnonzero(np.diff(posed))
    switches = file.add(np.r_[0, (times[changes] + times[changes + 1]) / 2], bounds=True)
    file.animate(0, "scale", switches, posed[np.r_[0, changes + 1], None].repeat(3, 1), "STEP")
    file.save(path)


class _File:
    """A glTF document, and the one buffer that holds its arrays."""

    def __init__(self) -> None:
        self.document = gltf.GLTF2(asset=gltf.Asset(generator=f"ethosplat {__version__}"))
        self.data = bytearray()

    def add(
        self, values: np.ndarray, dtype: str = "<f4", use: int | None = None, bounds: bool = False
    ) -> int:
        """Store an array with a row for each element, and return its accessor's number."""
        values, number = np.ascontiguousarray(values, dtype), len(self.document.accessors)
        self.document.bufferViews.append(
            gltf.BufferView(
                buffer=0, byteOffset=len(self.data), byteLength=values.nbytes, target=use
            )
        )
        self.data += values.data
        accessor = gltf.Accessor(
            bufferView=number,
            componentType=_COMPONENTS[dtype],
            count=len(values),
            type=_TYPES[values.shape[1:]],
        )
        if bounds:
            columns = values.reshape(len(values), -1)
            accessor.min, accessor.max = columns.min(0).tolist(), columns.max(0).tolist()
        self.document.accessors.append(accessor)
        return number

    def animate(
        self, node: int, what: str, keys: int, values: np.ndarray, interpolation: str = "LINEAR"
    ) -> None:
        """Give a node's property a value at each of the times in the accessor ``keys``."""
        (animation,) = self.document.animations
        target = gltf.AnimationChannelTarget(node=node, path=what)
        animation.channels.append(
            gltf.AnimationChannel(sampler=len(animation.samplers), target=target)
        )
        animation.samplers.append(
            gltf.AnimationSampler(input=keys, output=self.add(values), interpolation=interpolation)
        )

    def save(self, path: Path) -> None:
        self.document.buffers = [gltf.Buffer(byteLength=len(self.data))]
        self.document.set_binary_blob(self.data)
        with replacing(path) as draft:
            self.document.save_binary(draft)


def _mesh(file: _File, mesh: SkinnedMesh, targets: dict[str, np.ndarray], name: str) -> gltf.Mesh:
    def attribute(values: np.ndarray, dtype: str = "<f4", bounds: bool = False) -> int:
        return file.add(values, dtype, gltf.ARRAY_BUFFER, bounds)

    vertices, (bones, weights) = _meters(mesh.vertices), _influences(mesh)
    # Blender drops a vertex that is in no face, which would change the numbers of all after it.
    loose = np.setdiff1d(np.arange(len(vertices)), mesh.faces)
    corners = np.r_[mesh.faces.ravel(), loose.repeat(3)]
    primitive = gltf.Primitive(
        attributes=gltf.Attributes(
            POSITION=attribute(vertices, bounds=True),
            NORMAL=attribute(_normals(vertices, mesh.faces)),
            COLOR_0=attribute(_linear(mesh.colors.clip(0, 1))),
            JOINTS_0=attribute(bones, "<u2"),
            WEIGHTS_0=attribute(weights),
        ),
        indices=file.add(corners, "<u4", gltf.ELEMENT_ARRAY_BUFFER),
        targets=[{"POSITION": attribute(_meters(t), bounds=True)} for t in targets.values()],
        material=0,
    )
    extras = {"targetNames": list(targets)} if targets else {}
    return gltf.Mesh(name=name, primitives=[primitive], weights=[0.0] * len(targets), extras=extras)


def _targets(morphs: np.ndarray, weights: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return named displacements, and weights from 0 to 1 under which they have the same sum."""
    if not len(morphs):
        return {}, weights
    least = weights.min(0, initial=0)
    spans = weights.max(0, initial=0) - least
    spans[spans == 0] = 1
    targets = {f"morph_{k}": morph * spans[k] for k, morph in enumerate(morphs)}
    targets["morph_offset"] = np.tensordot(least, morphs, 1)
    return targets, np.c_[(weights - least) / spans, np.ones(len(weights))].astype(np.float32)


def _meters(points: np.ndarray) -> np.ndarray:
    """Turn (..., 3) millimeters with +z up into meters with +Y up."""
    return points @ _Y_UP.as_matrix().T / 1000


def _linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def _normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return unit normals. glTF wants one even where the faces have no area, so those point up."""
    a, b, c = vertices[faces.T]
    sums = np.zeros_like(vertices)
    np.add.at(sums, faces, np.cross(b - a, c - a)[:, None])
    sums[~sums.any(1), 1] = 1
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _influences(mesh: SkinnedMesh) -> tuple[np.ndarray, np.ndarray]:
    """Return bones and weights in which no bone counts twice, and unused places name bone 0."""
    first = (mesh.bones[:, :, None] == mesh.bones[:, None]).argmax(2)
    weights = np.zeros(mesh.weights.shape)
    np.add.at(weights, (np.arange(len(first))[:, None], first), mesh.weights)
    weights = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    return np.where(weights > 0, mesh.bones, 0), weights


def _bone_axes(mesh: SkinnedMesh) -> list[Rotation]:
    """Return each bone's own axes at rest, with Y along the bone, which is how Blender draws it."""
    axes = []
    for x, y, z in mesh.ends - mesh.pivots:
        heading, slope = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
        axes.append(Rotation.from_euler("xz", [slope, heading - np.pi / 2]))
    return axes


def _local(axes: list[Rotation], parent: int) -> Rotation:
    """Return the turn from the mesh's axes to a parent node's. The root's is the scene."""
    return _Y_UP if parent < 0 else axes[parent].inv()


def _bones(mesh: SkinnedMesh, axes: list[Rotation]) -> list[gltf.Node]:
    nodes = []
    for bone, (name, parent) in enumerate(zip(mesh.names, mesh.parents, strict=True)):
        offset = mesh.pivots[bone] - (0 if parent < 0 else mesh.pivots[parent])
        nodes.append(
            gltf.Node(
                name=name,
                children=np.flatnonzero(mesh.parents == bone).tolist(),
                translation=_local(axes, parent).apply(offset / 1000).tolist(),
                rotation=(_local(axes, parent) * axes[bone]).as_quat().tolist(),
            )
        )
    return nodes


def _inverse_bind_matrices(mesh: SkinnedMesh, axes: list[Rotation]) -> np.ndarray:
    """Return (J, 4, 4) matrices from the resting mesh to each bone's own frame."""
    matrices = np.tile(np.eye(4), (len(axes), 1, 1))
    for matrix, own, pivot in zip(matrices, axes, _meters(mesh.pivots), strict=True):
        matrix[:3, :3] = (_Y_UP * own).inv().as_matrix()
        matrix[:3, 3] = -matrix[:3, :3] @ pivot
    return matrices


def _nearest(posed: np.ndarray) -> np.ndarray:
    """Return each step's nearest step with a pose, so that nothing moves at a gap's ends."""
    rows = np.flatnonzero(posed)
    if not len(rows):
        return rows
    return rows[np.searchsorted((rows[:-1] + rows[1:]) / 2, np.arange(len(posed)))]


def _unflipped(quaternions: np.ndarray) -> np.ndarray:
    """Put each quaternion on the hemisphere of the one before, for readers that blend naively."""
    flips = np.einsum("ti,ti->t", quaternions[:-1], quaternions[1:]) < 0
    return quaternions * np.r_[1, np.where(flips, -1, 1).cumprod()][:, None]
