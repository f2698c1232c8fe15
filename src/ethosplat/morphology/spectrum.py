"""Laplace-Beltrami spectra, which bending leaves nearly as they are. Only training needs them."""

import numpy as np
import robust_laplacian
from scipy.sparse.linalg import eigsh
from skimage.measure import marching_cubes

from ethosplat.morphology.surface import Surface

EIGENVALUES = 30


def surface_spectrum(surface: Surface) -> np.ndarray:
    """Return the (`EIGENVALUES`,) spectrum of the smoothed trunk and head, in 1/mm²."""
    vertices, faces, *_ = marching_cubes(surface.fullness, 0.5, allow_degenerate=False)
    return mesh_spectrum(vertices * surface.cell_mm, faces)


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
