from types import SimpleNamespace

import numpy as np
import pytest

from ethosplat.render.gaussians import Gaussians
from ethosplat.synthetic.anatomy import skin
from ethosplat.synthetic.animal import Mouse


@pytest.fixture(scope="session")
def mouse():
    """Splats on the skin of a mouse in 60 poses, with its joints in the body frame."""
    animal, points = Mouse.numbered(1, 30, seed=3), skin().landmarks
    poses = [animal.pose(time_s) for time_s in np.linspace(0, 30, 60)]
    shape = (len(poses), len(points))
    arrays = {
        "means": np.array([pose.to_body(pose.vertices[points]) for pose in poses]),
        "quats": np.tile([1.0, 0, 0, 0], (*shape, 1)),
        "scales": np.ones((*shape, 3)),
        "opacities": np.full(shape, 0.9),
        "colors": np.array([pose.colors[points] for pose in poses]),
    }
    joints = np.array([pose.to_body(pose.joints) for pose in poses])
    return SimpleNamespace(arrays=arrays, gaussians=Gaussians.from_arrays(arrays), joints=joints)
