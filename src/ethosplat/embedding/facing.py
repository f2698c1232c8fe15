"""Turning a splat's features to face forward, by its shape alone.

A turn about the vertical only shifts each ring of probes. So once a splat's own front is found,
and its rings are shifted back by that angle, no turn changes them, while left stays left. Where
the shape leaves the front in doubt, the rings are averaged over the likely angles.
"""

import numpy as np
from scipy import fft
from scipy.special import softmax

from ethosplat.embedding.distances import AZIMUTHS, RINGS, rings, with_rings

_ORDERS = 2  # of a ring's harmonics that are read: the first tells front from back, the next axis
_ANGLES = np.radians(np.arange(360))  # that the front may lie at
_WAVES = np.exp(1j * np.outer(np.arange(AZIMUTHS // 2), _ANGLES)).astype(np.complex64)
_UNIT = 30.0  # of the weights, in which they are of order one
_PENALTY = 1e-3  # on their squares, at which the fewest new poses are taken tail first
_BACKWARD = 0.05  # of a track's headings, which are taken to point the wrong way
_LOST = 0.02  # of them, which point anywhere
_ITERATIONS = 100  # at most


def fit_facing(features: np.ndarray) -> np.ndarray:
    """Return the (RINGS, orders) weights that find the front, from features that mostly face +x."""
    from scipy.optimize import minimize  # Applying a basis does not need it.

    harmonics = _harmonics(features)[..., 1 : _ORDERS + 1].astype(complex)
    usual = np.full(len(_ANGLES), _LOST / len(_ANGLES))
    usual[[0, len(_ANGLES) // 2]] += 1 - _BACKWARD - _LOST, _BACKWARD

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        beliefs = softmax(_scores(harmonics, _UNIT * flat.reshape(RINGS, -1)), axis=1)
        likelihood = beliefs @ usual
        excess = (beliefs * (1 - usual / likelihood[:, None])) @ _WAVES[1 : _ORDERS + 1].T
        slope = _UNIT * (harmonics * excess[:, None]).real.mean(0).ravel()
        return _PENALTY * flat @ flat - np.log(likelihood).mean(), slope + 2 * _PENALTY * flat

    start, limits = np.zeros(RINGS * _ORDERS), {"maxiter": _ITERATIONS}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options=limits).x
    return (_UNIT * best.reshape(RINGS, -1)).astype(np.float32)


def face_forward(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (B, FEATURES) as they would be if each splat's front lay at +x. NaN stays NaN."""
    harmonics = _harmonics(features)
    beliefs = softmax(_scores(harmonics[..., 1 : _ORDERS + 1], weights), axis=1)
    turned = harmonics * (beliefs @ _WAVES.T)[:, None]
    return with_rings(features, fft.irfft(turned, AZIMUTHS, norm="forward"))


def _harmonics(features: np.ndarray) -> np.ndarray:
    """Return each ring's coefficients, but for the highest, whose phase is unknown."""
    return fft.rfft(rings(features), norm="forward")[..., :-1]


def _scores(harmonics: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (B, angles) log odds of the front. Real weights treat left and right alike."""
    return ((harmonics * weights).sum(1) @ _WAVES[1 : _ORDERS + 1]).real
