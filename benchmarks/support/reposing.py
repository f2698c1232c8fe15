"""The acceptance experiment of skinning: true bones and occupancy, and held-out clips."""

import copy
import time
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from ethosplat.skinning.fields import distances
from ethosplat.skinning.mesh import extract
from ethosplat.skinning.network import SkinNetwork
from ethosplat.skinning.poses import Poses
from ethosplat.skinning.training import Examples, train
from ethosplat.synthetic.anatomy import skin
from ethosplat.synthetic.animal import Mouse

from . import supple

ANIMALS = {"tune": 1, "test": 2}
CLIP_S, TRAINING_CLIPS, TEST_CLIPS, PER_CLIP = 6.0, 25, 12, 8
SPREAD = 0.01
"""The near-surface points' standard deviation, in a body that is two long."""


class Frames(NamedTuple):
    """Labeled points, and the true (B, V, 3) vertices, all in the root's frame."""

    examples: Examples
    vertices: Tensor


class Conditioned(SkinNetwork):
    """Published SNARF: the occupancy is told the pose, so each pose has a mesh of its own."""

    def listen(self, features: Tensor) -> None:
        """Add the pose's input, which at first has no effect."""
        width = self.occupancy.first.out_features
        self.cue = nn.Sequential(
            nn.Flatten(), nn.Linear(features[0].numel(), 8), nn.Linear(8, width)
        )
        for parameter in self.cue[-1].parameters():
            nn.init.zeros_(parameter)

    def inside(self, points: Tensor, numbers: Tensor, poses: Poses) -> Tensor:
        """Return the logits of canonical points in their poses."""
        hidden = self.occupancy.encode(points) + self.cue(poses.features)[numbers]
        return 10 * self.occupancy.rest(hidden)[:, 0]


def frames(
    mouse: Mouse, clips: range, spreads: list[float], unit_mm: float, softness: float
) -> Frames:
    """Label 2,048 points a frame for each spread. Those of `np.inf` fill the bounding box."""
    rng, faces = np.random.default_rng(clips.start), skin().faces
    times = (np.array(clips)[:, None] + (np.arange(PER_CLIP) + 0.5) / PER_CLIP).ravel() * CLIP_S
    posed, points, inside = [supple.pose(mouse, t, softness) for t in times], [], []
    for own in posed:
        corners = own.vertices[faces]
        areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
        parts = []
        for spread in spreads:
            on = corners[rng.choice(len(faces), 2048, p=areas / areas.sum())]
            on = np.einsum("nc,nci->ni", rng.dirichlet(np.ones(3), len(on)), on)
            low, high = own.vertices.min(0) - 0.2 * unit_mm, own.vertices.max(0) + 0.2 * unit_mm
            boxed = np.isinf(spread)
            parts.append(
                rng.uniform(low, high, on.shape) if boxed else rng.normal(on, spread * unit_mm)
            )
        points.append(np.concatenate(parts))
        inside.append(supple.contains(own.vertices, faces, points[-1]))
    poses = Poses.of(np.stack([own.transforms for own in posed]), supple.SEGMENTS, unit_mm)
    points, vertices = (
        poses.from_floor(torch.tensor(np.stack(values), dtype=torch.float32))
        for values in (points, [own.vertices for own in posed])
    )
    return Frames(Examples(poses, points, torch.tensor(np.stack(inside))), vertices)


def shuffled(examples: Examples, seed: int) -> Examples:
    """Give each frame the pose input of another, and leave its bones as they are."""
    order = torch.randperm(len(examples.points), generator=torch.Generator().manual_seed(seed))
    return examples._replace(poses=examples.poses._replace(features=examples.poses.features[order]))


def ious(predicted: Tensor, truth: Tensor) -> np.ndarray:
    """Return (2, clips): each clip's IoU near the surface and in the bounding box."""
    both, either = (
        x.view(-1, PER_CLIP, 2, 2048).sum((1, 3)) for x in (predicted & truth, predicted | truth)
    )
    return (both / either).numpy().T


@torch.no_grad()
def classify(network: SkinNetwork, examples: Examples) -> Tensor:
    """Return whether the network puts each point inside."""
    rows = torch.arange(len(examples.points)).split(2)
    return torch.cat([network(examples.points[own], examples.poses.pick(own)) > 0 for own in rows])


def rigidly_bound(first: Frames, segments: Tensor, poses: Poses) -> Tensor:
    """The untrained baseline: the first frame's true mesh, each vertex on its nearest bone."""
    bones, vertices = first.examples.poses.bones[0], first.vertices[0]
    nearest = distances(vertices, segments @ bones[..., :3].mT + bones[:, None, :, 3]).argmin(1)
    resting = torch.linalg.solve(bones[nearest, :, :3], vertices - bones[nearest, :, 3])
    own = poses.bones[:, nearest]
    return (own[..., :3] * resting[:, None]).sum(-1) + own[..., 3]


def canonical_mesh(network: SkinNetwork) -> tuple[Tensor, np.ndarray]:
    """Extract the mesh once."""
    return extract(network.occupancy, _box(network.weights.segments))


@torch.no_grad()
def track_error(network: SkinNetwork, training: Frames, test: Frames) -> float:
    """Mark true surface points on the mesh in the first frame, and follow both: in body lengths."""
    vertices, marked = canonical_mesh(network)[0], skin().landmarks
    first = network.repose(vertices, training.examples.poses.pick(slice(1)))[0]
    chosen = KDTree(first).query(training.vertices[0, marked])[1]
    followed = network.repose(vertices[chosen], test.examples.poses)
    return float((followed - test.vertices[:, marked]).norm(dim=-1).mean() / 2)


@torch.no_grad()
def timings(network: SkinNetwork, conditioned: Conditioned, poses: Poses) -> dict[str, float]:
    """Time reposing one mesh against SNARF's way: extracting and skinning one for each pose."""
    vertices, box = canonical_mesh(network)[0], _box(network.weights.segments)
    seconds = np.zeros(2)
    for row in range(0, len(poses.bones), PER_CLIP):
        pose, start = poses.pick(slice(row, row + 1)), time.process_time()
        network.repose(vertices, pose)
        middle = time.process_time()
        own, _ = extract(lambda p, pose=pose: conditioned.inside(p, torch.tensor([0]), pose), box)
        conditioned.repose(own, pose)
        seconds += middle - start, time.process_time() - middle
    repose_ms, extract_ms = 1000 * seconds / TEST_CLIPS
    return {
        "repose_ms": repose_ms,
        "extract_ms": extract_ms,
        "repose_speedup": extract_ms / repose_ms,
    }


@torch.no_grad()
def round_trip(network: SkinNetwork, examples: Examples) -> float:
    """Return the trained invertible networks' largest error, there and back."""
    points, features = examples.points[:, ::16].flatten(0, 1), examples.poses.features
    numbers = torch.arange(len(features)).repeat_interleave(len(points) // len(features))
    back = (
        w(w(points, numbers, features), numbers, features, True) for w in network.warps.values()
    )
    return max(float((own - points).abs().max()) for own in back)


def _box(segments: Tensor) -> Tensor:
    return torch.stack([segments.amin((0, 1)) - 0.4, segments.amax((0, 1)) + 0.4])


def prepare(animal: str, softness: float) -> tuple[Frames, Frames, np.ndarray]:
    """Return the training frames, the held-out ones, and the bones' ends."""
    clips = TRAINING_CLIPS + TEST_CLIPS
    mouse = Mouse.numbered(ANIMALS[animal], clips * CLIP_S, 70)
    unit_mm = supple.body_length(mouse) / 2
    spreads = [SPREAD] * 4 + [3 * SPREAD] * 2 + [10 * SPREAD, np.inf]
    training = frames(mouse, range(TRAINING_CLIPS), spreads, unit_mm, softness)
    test = frames(mouse, range(TRAINING_CLIPS, clips), [SPREAD, np.inf], unit_mm, softness)
    return training, test, supple.SEGMENTS / unit_mm


def run(animal: str, iterations: int, softness: float) -> tuple[str, dict[str, float]]:
    """Share a warm-up, and then train each arm for as long again."""
    training, test, segments = prepare(animal, softness)
    torch.manual_seed(0)
    warm = SkinNetwork(segments)
    train(warm, training.examples, iterations, 0)
    arms = {name: copy.deepcopy(warm) for name in ("skinning", "invertible", "shuffled")}
    arms["invertible"].add_invertible(), arms["shuffled"].add_invertible()
    arms["snarf"] = Conditioned(segments)
    arms["snarf"].load_state_dict(warm.state_dict())
    arms["snarf"].listen(training.examples.poses.features)
    truth, scores = test.examples.inside, {}
    for name, network in arms.items():
        seen, unseen = training.examples, test.examples
        if name == "shuffled":
            seen, unseen = shuffled(seen, 1), shuffled(unseen, 2)
        train(network, seen, iterations, 1)
        scores[name] = ious(classify(network, unseen), truth)
    scores["shuffled_at_test"] = ious(
        classify(arms["invertible"], shuffled(test.examples, 2)), truth
    )
    bound = rigidly_bound(training, warm.weights.segments, test.examples.poses)
    pairs = zip(bound.numpy(), test.examples.points.numpy(), strict=True)
    inside = np.stack([supple.contains(own, skin().faces, points) for own, points in pairs])
    scores["baseline"] = ious(torch.tensor(inside), truth)

    table = pd.DataFrame({n: s.mean(1) for n, s in scores.items()}, ["surface IoU", "box IoU"]).T
    errors = {name: track_error(arms[name], training, test) for name in ("invertible", "skinning")}
    errors["baseline"] = float((bound - test.vertices)[:, skin().landmarks].norm(dim=-1).mean() / 2)
    table["track error"] = pd.Series(errors)
    gains = scores["invertible"][0] - scores["skinning"][0]
    resampled = np.random.default_rng(0).choice(gains, (10_000, len(gains))).mean(1)
    figures = {f"{name}_iou": own[0].mean() for name, own in scores.items()}
    figures |= {f"{name}_track_error": error for name, error in errors.items()}
    figures["surface_iou"] = figures.pop("invertible_iou")
    figures["track_error"] = figures.pop("invertible_track_error")
    figures["gain_low"], figures["gain_high"] = np.quantile(resampled, [0.025, 0.975])
    figures["round_trip_error"] = round_trip(arms["invertible"], test.examples)
    figures |= timings(arms["invertible"], arms["snarf"], test.examples.poses)
    return f"True bones and occupancy, on held-out clips\n{table.round(4).to_string()}", figures
