"""Laplace-Beltrami spectra, which bending leaves nearly as they are. Only training needs them."""

import numpy as np
import robust_laplacian
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from skimage.measure import marching_cubes

from ethosplat.morphology.surface import Surface

EIGENVALUES = 30


def surface_spectrum(surface: Surface) -> np.ndarray:
    """Return the (`EIGENVALUES`,) spectrum of the smoothed trunk and head, in 1/mm²."""
    vertices, faces, *_ = marching_cubes(surface.fullness, 0.5, allow_degenerate=False)
    # A hollow would be a second piece, with a second eigenvalue of zero.
    edges = coo_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, 1).ravel())))
    piece = connected_components(edges)[1]
    kept = piece == np.bincount(piece).argmax()
    numbers = np.cumsum(kept) - 1
    return mesh_spectrum(vertices[kept] * surface.cell_mm, numbers[faces[kept[faces[:, 0]]]])


def mesh_spectrum(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return the lowest eigenvalues of a closed mesh, without the zero."""
    stiffness, mass = robust_laplacian.mesh_laplacian(vertices.astype(float), faces)
    start = np.random.default_rng(0).random(len(vertices))
    values = eigsh(
        stiffness,
        EIGENVALUES + 1,
        mass,
        sigma=-1 / mass.sum(),
        v0=start,
        tol=1e-4,
        return_eigenvectors=False,
    )
    return np.sort(values)[1:]
