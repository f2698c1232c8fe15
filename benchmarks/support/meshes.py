"""Meshes of real species that others made, as specimens to score on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from plyfile import PlyData

from ethosplat.synthetic.specimens import Specimen

KINDS = {"mouse": "*.obj", "rat": "*.skn", "birds": "*.ply", "pig": "*.obj"}
_VOLUME_MM3 = 25_000  # to which each is scaled. The network is not told sizes.


def specimens(data: Path, kind: str, count: int, rng: np.random.Generator) -> Iterator[Specimen]:
    """Yield a kind's meshes in turn: gray, on the floor, and with the long axis along x."""
    meshes = [_read(file) for file in sorted((data / "bodies" / kind).glob(KINDS[kind]))]
    for index in range(count):
        vertices, faces = meshes[index % len(meshes)]
        a, b, c = vertices[faces].swapaxes(0, 1)
        volume = (a * np.cross(b, c)).sum() / 6
        flat = (vertices - vertices.mean(0))[:, :2] @ [1, 1j]
        flat *= np.exp(-0.5j * np.angle((flat**2).sum()))
        points = np.column_stack([flat.real, flat.imag, vertices[:, 2] - vertices[:, 2].min()])
        points *= np.cbrt(_VOLUME_MM3 / abs(volume))
        outward = np.ascontiguousarray(faces[:, :: int(np.sign(volume))], np.int32)
        yield Specimen.standing(points, outward, np.full(points.shape, 0.5), rng)


def _read(file: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices that triangles use, and the triangles."""
    if file.suffix == ".ply":
        ply = PlyData.read(file)
        vertices = np.column_stack([ply["vertex"][axis] for axis in "xyz"])
        faces = np.stack(ply["face"]["vertex_indices"])
    elif file.suffix == ".skn":
        points, coordinates, triangles, _ = np.fromfile(file, np.int32, 4).tolist()
        vertices = np.fromfile(file, np.float32, 3 * points, offset=16).reshape(-1, 3)
        offset = 16 + 12 * points + 8 * coordinates
        faces = np.fromfile(file, np.int32, 3 * triangles, offset=offset).reshape(-1, 3)
    else:
        rows = [line.split() for line in file.read_text().splitlines() if line.strip()]
        vertices = np.array([row[1:4] for row in rows if row[0] == "v"], float)
        corners = [[int(c.split("/")[0]) - 1 for c in row[1:]] for row in rows if row[0] == "f"]
        faces = np.array([(f[0], *f[k : k + 2]) for f in corners for k in range(1, len(f) - 1)])
    used, faces = np.unique(faces, return_inverse=True)
    return vertices[used].astype(float), faces.reshape(-1, 3)
