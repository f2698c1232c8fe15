import numpy as np
import torch

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints.flaws import repainted
from ethosplat.keypoints.patches import SIZE
from ethosplat.keypoints.postures import loose_rodents
from ethosplat.keypoints.source import keypoints_of


def test_loose_rodents_face_forward_on_the_floor_and_vary_as_a_live_mouse_does():
    bodies = list(loose_rodents(48, 0))
    points = np.array([keypoints_of(body.vertices) for body in bodies])
    points[..., 2] += np.array([body.floor_height for body in bodies])[:, None]
    own = dict(zip(NAMES, points.swapaxes(0, 1), strict=True))
    assert points[..., 2].min() > 0 and (own["neck"][:, 0] > own["tail_base"][:, 0]).all()
    apart = own["hindpaw_left"] - own["hindpaw_right"]
    assert (apart[:, 1] > 0).all() and apart[:, 0].min() < -15 and apart[:, 0].max() > 15
    assert np.minimum(own["hindpaw_left"], own["hindpaw_right"])[:, 2].max() < 7
    assert own["forepaw_left"][:, 2].min() < 3 and own["forepaw_left"][:, 2].max() > 35
    assert own["tail_base"][:, 2].min() < 8 and own["tail_base"][:, 2].max() > 24


def test_flawed_masks_fill_in_between_the_legs_or_lose_a_paw_but_keep_the_body():
    images, points = torch.zeros(200, 4, SIZE, SIZE), torch.full((200, len(NAMES), 2), 32.0)
    images[..., 16:40, 10:54] = 1
    for paw, x in enumerate((20, 24, 38, 42), NAMES.index("forepaw_left")):
        images[..., 40:52, x - 1 : x + 2], points[:, paw] = 1, torch.tensor([x, 50])
    torch.manual_seed(0)
    painted = repainted(images, points, torch.tensor([[0.2, 0.2, 0.2]]))
    inside = (painted[:, 3] > 0.5).float().mean(0)
    assert painted.min() >= 0 and (painted[:, :3] <= painted[:, 3:] + 0.01).float().mean() > 0.999
    assert inside[20:36, 14:50].min() == 1 and inside[:10].mean() < 0.03
    assert 0.15 < inside[46, 31] < 0.6 and 0.6 < inside[50, 20] < 0.92
