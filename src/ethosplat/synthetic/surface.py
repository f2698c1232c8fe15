"""Triangle meshes: made from a distance field, and given normals."""

import numpy as np

from ethosplat.jit import kernel


def surface_nets(field: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mesh the zero level of a 3D ``field`` that is negative inside and positive at its border.

    Every grid edge that crosses the surface gives a quad, joining the four cells around it.
    A cell's vertex is the mean of the crossings on its edges.

    Returns
    -------
    vertices, faces
        (V, 3) in grid units, and (F, 3), counterclockwise from outside.
    """
    quads, crossings = [], []
    for axis in range(3):
        along, u, v = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        starts = np.argwhere(np.diff(field < 0, axis=axis))
        near, far = field[tuple(starts.T)], field[tuple((starts + along).T)]
        crossings.append(starts + (near / (near - far))[:, None] * along)
        around = [np.ravel_multi_index((starts - d).T, field.shape) for d in (0, u, u + v, v)]
        quads.append(np.where(near < 0, around, around[::-1]).T)
    cells, corners = np.unique(np.concatenate(quads), return_inverse=True)
    vertices = np.zeros((len(cells), 3))
    np.add.at(vertices, corners, np.concatenate(crossings)[:, None])
    vertices /= np.bincount(corners.ravel())[:, None]
    return vertices, corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32)


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return (V, 3) unit normals: the mean over each vertex's faces, weighted by area."""
    normals = np.zeros_like(vertices)
    _add_face_normals(vertices, faces, normals)
    return normals / np.sqrt(np.einsum("vi,vi->v", normals, normals))[:, None]


@kernel(fastmath=True)
def _add_face_normals(points: np.ndarray, faces: np.ndarray, normals: np.ndarray) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            area = (points[b, j] - points[a, j]) * (points[c, k] - points[a, k])
            area -= (points[b, k] - points[a, k]) * (points[c, j] - points[a, j])
            normals[a, i] += area
            normals[b, i] += area
            normals[c, i] += area
