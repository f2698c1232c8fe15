"""The synthetic mouse, fitted to a real one's nine keypoints. No behavior label is read here.

The spine's channels are fitted to nose, neck, chest and anus over the whole recording at once.
The legs then reach for the paws' keypoints, and the tail for its tip's.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d, median_filter
from torch import Tensor

from ethosplat.synthetic import anatomy
from ethosplat.synthetic.anatomy import JOINTS, LEGS, REST, SPINE, TAIL
from ethosplat.synthetic.animal import Pose, follow_bones
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.skeleton import articulate
from ethosplat.synthetic.surface import vertex_normals

NOSE, NECK, ANUS, CHEST, RIGHT_FOOT, LEFT_FOOT, RIGHT_HAND, LEFT_HAND, TIP = range(9)
_PAWS = [LEFT_HAND, RIGHT_HAND, LEFT_FOOT, RIGHT_FOOT]  # in the order of `anatomy.LEGS`
# The bone that carries each keypoint of the trunk, and where it lies on the resting mouse.
_LANDMARKS = {
    NOSE: (anatomy.HEAD, (47, 0, 14)),
    NECK: (anatomy.HEAD, (34, 0, 19)),
    ANUS: (anatomy.PELVIS, (-38, 0, 9)),
    CHEST: (anatomy.CHEST, (2, 0, 18)),
}
_TRUNK_MM = 72  # from anus over chest to neck, in the standard mouse, which stands stretched
_TAIL_MM = 77  # of the standard mouse
_LOWEST_MM = (11, 11, 9, 7, 7, 2)  # of the spine's joints, which flesh keeps off the floor
_REACH = 1.15  # times a leg's length, beyond which a paw's keypoint is taken for wrong
_ITERATIONS = 300
_UNITS = np.array([20, 20, 20, 1, 1, 1, 1, 1, 1, 1, 1, 0.4])  # that move the skin about alike


def read_keypoints(file: Path) -> np.ndarray:
    """Return (T, 9, 3) in mm, about the arena's middle and with the floor under the hind feet."""
    points = 10 * np.loadtxt(file, delimiter=",").reshape(-1, 9, 3)
    middle = np.percentile(points[:, CHEST, :2], [0.5, 99.5], axis=0).mean(0)
    points -= [*middle, np.percentile(points[:, [LEFT_FOOT, RIGHT_FOOT], 2], 25) - 1]
    points[:, :TIP, :2] -= _rig_shifts(points[:, :TIP])
    return points


def _rig_shifts(points: np.ndarray) -> np.ndarray:
    """Return the (K, 2) part of each keypoint's place beside the chest that does not turn with it.

    The rig puts all four paws about 12 mm to one side of the trunk, whichever way the mouse faces.
    A mouse that stood so would give away its heading by its pose.
    """
    flat = (points[..., :2] - points[:, CHEST, None, :2]) @ [1, 1j]
    ahead = np.exp(1j * np.angle(flat[:, NECK] - flat[:, ANUS]))
    shifts = np.linalg.lstsq(np.column_stack([np.ones(len(flat)), ahead]), flat)[0][0]
    return np.column_stack([shifts.real, shifts.imag])


class ReplayedMouse:
    """A mouse that moves as every ``stride``-th of (T, 9, 3) keypoints does.

    Its ``number`` draws its coat and its build, but for the size and the tail, which are measured.

    Attributes
    ----------
    channels
        (steps, 12) position, lift, heading, five pitches, bend, look and hunch, in mm and radians.
    """

    def __init__(self, keypoints: np.ndarray, number: int, stride: int) -> None:
        rng = np.random.default_rng(number)
        self._points = points = median_filter(keypoints, (3, 1, 1), mode="nearest")[::stride]
        trunk = np.linalg.norm(np.diff(points[:, [ANUS, CHEST, NECK]], axis=1), axis=2).sum(1)
        size = float(np.percentile(trunk, 75)) / _TRUNK_MM
        tail = np.percentile(np.linalg.norm(points[:, TIP] - points[:, ANUS], axis=1), 90)
        self.build = replace(Build.random(rng), size=size, tail=float(tail) / _TAIL_MM / size)
        self.colors = list(COATS.values())[number % len(COATS)].paint(rng)
        self.channels = _fit_spine(points, self.build)
        self._spine = [part.numpy() for part in _spine(torch.from_numpy(self.channels), self.build)]

    def pose(self, step: int) -> Pose:
        """Pose the mesh."""
        x, y, lift, heading, *pitches, bend, look, hunch = self.channels[step]
        # The mouse is posed at the middle of the synthetic arena, out of its wall's reach.
        shift = np.array([x, y, 0])
        points, size = self._points[step] - shift, self.build.size
        state = dict(zip(JOINTS, np.degrees(pitches), strict=False))
        state |= {"bend": np.degrees(bend), "look": np.degrees(look), "heading": heading}
        state |= {"position": np.zeros(2), "lift": lift, "hunch": hunch, "ears": np.zeros(2)}
        state |= {"paws_up": 0, "wash": 0, "stroke": 0}
        spine, turns = self._spine[0][step], self._spine[1][step]

        roots = [anatomy.CHEST] * 2 + [anatomy.PELVIS] * 2
        tops = np.einsum("lij,lj->li", turns[roots], REST[LEGS[:, 0]] - REST[roots])
        tops += spine[roots] - shift
        # A keypoint marks the middle of a paw, and a leg is placed by its wrist or ankle.
        half = size * (REST[LEGS[:, 3], :1] - REST[LEGS[:, 2], :1]) / 2
        ends = points[_PAWS] - half * [np.cos(heading), np.sin(heading), 0]
        ends[:, 2] = np.maximum(ends[:, 2], size * REST[LEGS[:, 2], 2])
        lengths = np.linalg.norm(np.diff(REST[LEGS[:, :3]], axis=1), axis=2).sum(1)
        reach = np.linalg.norm(ends - tops, axis=1) / (lengths * size * self.build.legs)
        state["paws"] = tops + (ends - tops) * (reach.clip(0.3, _REACH) / reach)[:, None]

        base = spine[0] - shift + turns[0] @ (REST[TAIL[0]] - REST[anatomy.PELVIS])
        rear = heading - 0.4 * bend
        aside = np.angle((base - points[TIP])[:2] @ [1, 1j] * np.exp(-1j * rear))
        state["tail"] = rear + aside * np.linspace(0.5, 1.5, len(TAIL) - 1)
        state["tail_up"] = max(points[TIP, 2] - 2, 0)
        joints, bones = articulate(self.build, state)
        return posed(joints + shift, bones, heading, self.colors)


def posed(joints: np.ndarray, bones: np.ndarray, heading: float, colors: np.ndarray) -> Pose:
    """Put the skin on a skeleton."""
    rest = anatomy.skin()
    vertices = follow_bones(rest.vertices, joints, bones)
    center = np.average(joints[SPINE], axis=0, weights=[34, 28, 19, 9, 8, 2])
    normals = vertex_normals(vertices, rest.faces)
    return Pose(vertices, normals, colors, rest.faces, joints, center, heading, "")


def _spine(channels: Tensor, build: Build) -> tuple[Tensor, Tensor]:
    """Do for (T, 12) channels what `articulate` does, giving (T, 6, 3) and (T, 5, 3, 3)."""
    x, y, lift, heading = channels[:, :4].T
    pitch, (bend, look, hunch) = channels[:, 4:9], channels[:, 9:].T
    new = channels.new_tensor
    yaw = heading[:, None] + bend[:, None] * new([-0.4, 0, 0.5, 0.8, 1])
    yaw = yaw + look[:, None] * new([0, 0, 0, 0.5, 1])
    cos, sin, level, rise = yaw.cos(), yaw.sin(), pitch.cos(), pitch.sin()
    rows = [cos * level, -sin, -cos * rise, sin * level, cos, -sin * rise, rise, 0 * yaw, level]
    shrink = 1 - hunch.clamp(-0.2, 0.5)
    girth = build.girth * shrink**-0.4
    trunk = torch.stack([build.length * shrink, girth, girth], 1)
    head = torch.full_like(trunk, build.head)
    scales = build.size * torch.stack([trunk, trunk, trunk, (trunk + head) / 2, head], 1)
    bones = torch.stack(rows, -1).unflatten(-1, (3, 3)) * scales[:, :, None]
    behind = REST[anatomy.PELVIS, 0] * build.size * trunk[:, 0]
    height = build.size * (REST[anatomy.PELVIS, 2] * (build.legs + build.girth) / 2 + lift)
    root = torch.stack([x + behind * heading.cos(), y + behind * heading.sin(), height], 1)
    links = (bones * new(np.diff(REST[SPINE], axis=0))[:, None]).sum(-1)
    return torch.cat([root[:, None], links], 1).cumsum(1), bones


def _first_guess(points: np.ndarray) -> np.ndarray:
    """Lay a straight spine from anus to neck. When that is upright, the paws say where it faces."""
    flat, axis = points[..., :2] @ [1, 1j], points[:, NECK] - points[:, ANUS]
    across = flat[:, [LEFT_FOOT, LEFT_HAND]].sum(1) - flat[:, [RIGHT_FOOT, RIGHT_HAND]].sum(1)
    ahead = gaussian_filter1d(axis[:, :2] @ [1, 1j] - 0.5j * across, 1)
    channels = np.zeros((len(points), len(_UNITS)))
    channels[:, :2], channels[:, 3] = points[:, CHEST, :2], np.unwrap(np.angle(ahead))
    pitch = np.arctan2(axis[:, 2], np.hypot(*axis[:, :2].T)) - 0.15
    channels[:, 4:9] = gaussian_filter1d(pitch, 1)[:, None]
    return channels


def _fit_spine(points: np.ndarray, build: Build) -> np.ndarray:
    """Return the channels that lie nearest to the keypoints, with a spine that is smooth."""
    units, target = torch.tensor(_UNITS).float(), torch.tensor(points / build.size).float()
    free = (torch.tensor(_first_guess(points)).float() / units).requires_grad_()
    optimizer = torch.optim.Adam([free], 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _ITERATIONS)
    for _ in range(_ITERATIONS):
        channels = free * units
        joints, bones = (part / build.size for part in _spine(channels, build))
        loss = _misfit(joints, bones, channels[:, 3], target) + _strain(channels, joints)
        loss = loss + 30 * free.diff(2, 0).square().sum() + 5 * free.diff(1, 0).square().sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    channels = (free * units).detach().double().numpy()
    channels[:, -1] = channels[:, -1].clip(-0.2, 0.5)
    return channels


def _misfit(joints: Tensor, bones: Tensor, heading: Tensor, target: Tensor) -> Tensor:
    """Return how far the keypoints lie, in the standard mouse's mm. Wild ones count little."""

    def robust(offsets: Tensor, scale_mm: float) -> Tensor:
        return scale_mm**2 * (offsets.square().sum(-1) / scale_mm**2).log1p().sum()

    loss = torch.zeros(())
    for keypoint, (bone, place) in _LANDMARKS.items():
        carried = (bones[:, bone] * joints.new_tensor(place - REST[bone])).sum(-1)
        loss = loss + robust(joints[:, bone] + carried - target[:, keypoint], 5)
    left = torch.stack([-heading.sin(), heading.cos(), 0 * heading], 1)
    for keypoint, paw in zip(_PAWS, LEGS[:, 3], strict=True):
        root = anatomy.CHEST if keypoint in (LEFT_HAND, RIGHT_HAND) else anatomy.LUMBAR
        loss = loss + 0.05 * robust(
            (joints[:, root] + REST[paw, 1] * left - target[:, keypoint])[:, :2], 15
        )
    return loss


def _strain(channels: Tensor, joints: Tensor) -> Tensor:
    """Penalize a kinked spine, and one in the floor. A trunk that shortens arches its back."""
    pitch, (bend, look, hunch) = channels[:, 4:9], channels[:, 9:].T
    kinks = pitch.diff(dim=1) + hunch[:, None] * pitch.new_tensor([2, 1.5, 0, 0])
    sunk = (joints.new_tensor(_LOWEST_MM) - joints[..., 2]).relu()
    twists = bend.square() + look.square() + 10 * hunch.square()
    return 25 * kinks.square().sum() + 10 * twists.sum() + sunk.square().sum()
