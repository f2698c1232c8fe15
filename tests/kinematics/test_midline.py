import numpy as np

from ethosplat.kinematics import midline
from ethosplat.kinematics.midline import NODES, locate


def test_a_step_of_the_fit_is_gauss_newtons_by_finite_differences():
    rng, scale, stiffness = np.random.default_rng(0), 0.2, 10.0
    chain = np.column_stack([midline._TRUNKS[1] + rng.normal(0, 0.02, (NODES, 3)), midline._RADII])
    points = rng.normal(0, [[0.6], [0.3], [0.3]], (3, 150))
    places, misses = locate(chain, points)

    def misses_of(flat):
        spheres = np.array([np.interp(places, range(NODES), x) for x in flat.reshape(NODES, 4).T])
        return np.linalg.norm(points - spheres[:3], axis=0) - spheres[3]

    flat, each = chain.ravel(), np.eye(4 * NODES)
    slopes = np.array([misses_of(flat + d) - misses_of(flat - d) for d in 1e-6 * each]) / 2e-6
    weighted = slopes / (1 + (misses / scale) ** 2) ** 2 / len(misses)
    along = np.pad(chain[2:, :3] - chain[:-2, :3], ((0, 0), (0, 1)))
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    even = (np.diff(np.eye(NODES), 2, axis=0)[..., None] * along[:, None]).reshape(NODES - 2, -1)
    prior = stiffness * midline._PRIOR + midline._EVEN * even.T @ even
    step = np.linalg.solve(
        weighted @ slopes.T + prior + midline._DAMPING * each,
        -weighted @ misses - prior @ (chain * [1, 1, 1, 0]).ravel(),
    )

    fitted = chain.copy()
    midline._fit(fitted[None], points, np.array([scale]), stiffness, 1.0)
    assert np.abs(step).max() > 0.01
    np.testing.assert_allclose((fitted - chain).ravel(), step, atol=1e-6)
