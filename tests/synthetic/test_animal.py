from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from ethosplat.synthetic.anatomy import EARS, JOINTS, LEGS, NOSE, PELVIS, TAIL, skin
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.bouts import BEHAVIORS
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.motion import ARENA_RADIUS_MM, Motion
from ethosplat.synthetic.surface import surface_nets, vertex_normals


def volume(vertices, faces):
    return np.linalg.det(vertices[faces].astype(float)).sum() / 6


def middles(mouse):
    return [mouse.pose((b.start + b.stop) / 2) for b in mouse.motion.bouts[:-1]]


def test_surface_nets_recover_a_sphere():
    vertices, faces = surface_nets(np.linalg.norm(np.indices((24,) * 3) - 11.3, axis=0) - 9)
    assert np.linalg.norm(vertices - 11.3, axis=1) == pytest.approx(9, abs=0.06)
    assert volume(vertices, faces) == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.03)
    assert (vertex_normals(vertices, faces) * (vertices - 11.3) / 9).sum(1).min() > 0.98


def test_skin_is_one_closed_surface_with_the_volume_of_a_mouse():
    rest = skin()
    ends = rest.faces.ravel(), np.roll(rest.faces, 1, 1).ravel()
    edges = sparse.csr_array((np.ones(rest.faces.size), ends))
    assert (edges != edges.T).nnz == 0
    assert sparse.csgraph.connected_components(edges)[0] == 1
    assert rest.weights.sum(1) == pytest.approx(1, abs=1e-5)
    assert 20_000 < volume(rest.vertices, rest.faces) < 35_000


@pytest.mark.parametrize("seed", range(4))
def test_body_stays_whole_on_the_floor_and_inside_the_arena(seed):
    mouse = Mouse.numbered(2, 48, seed)
    poses = [mouse.pose(t) for t in np.arange(0, 48, 0.4)]
    assert max(np.hypot(*p.vertices.T[:2]).max() for p in poses) < ARENA_RADIUS_MM
    assert max(p.vertices[:, 2].min() for p in poses) < 1
    assert min(p.joints[:, 2].min() for p in poses) > 0
    volumes = [volume(p.vertices, p.faces) for p in poses[::5]]
    assert min(volumes) > 0.8 * max(volumes)


def test_behaviors_recur_and_face_every_way():
    quadrants = set()
    for seed in range(12):
        motion = Motion(Build(), 48, np.random.default_rng(seed))
        counts = Counter(bout.behavior for bout in motion.bouts)
        assert min(counts[name] for name in BEHAVIORS) >= 3
        for bout in motion.bouts:
            quadrants.add((bout.behavior, motion.at(bout.start)["heading"] // (np.pi / 2) % 4))
        early = np.array([motion.at(t)["position"] for t in np.arange(0, 4, 0.2)])
        assert np.linalg.norm(early - early[0], axis=1).max() > 45
    assert len(quadrants) == 4 * len(BEHAVIORS)


def test_postures_match_their_labels():
    poses = middles(Mouse.numbered(1, 48))
    nose = {b: [p.joints[NOSE, 2] for p in poses if p.behavior == b] for b in BEHAVIORS}
    assert min(nose["rear"]) > max(nose["head_up"])
    assert min(nose["head_up"]) > max(nose["walk"] + nose["still"])
    for pose in poses:
        wrist = pose.joints[LEGS[:2, 2], 2].min()
        assert (wrist > 7) == (pose.behavior in ("rear", "groom"))
        assert pose.to_body(pose.joints[PELVIS])[0] < 0 < pose.to_body(pose.joints[NOSE])[0]


def test_paws_hold_still_while_they_bear_weight():
    mouse = Mouse.numbered(1, 2)
    joints = np.array([mouse.pose(t).joints for t in np.arange(0, 1, 1 / 60)])
    speeds = 60 * np.linalg.norm(np.diff(joints, axis=0), axis=2)
    assert speeds[:, PELVIS].mean() > 40
    assert (speeds[:, LEGS[:, 2]] < 1).mean(0) == pytest.approx(0.5, abs=0.15)


def test_a_still_animal_breathes():
    mouse = Mouse.numbered(1, 15)
    bout = next(b for b in mouse.motion.bouts if b.behavior == "still")
    poses = [mouse.pose(bout.start + t) for t in np.linspace(0.4, 0.8, 8)]
    volumes = [volume(p.vertices, p.faces) for p in poses]
    assert np.ptp([p.center for p in poses], axis=0).max() < 0.5
    assert max(volumes) > 1.02 * min(volumes)


def test_a_longer_recording_begins_like_a_shorter_one():
    short, long, other = Mouse.numbered(1, 4), Mouse.numbered(1, 40), Mouse.numbered(1, 4, seed=1)
    assert short.pose(4).vertices == pytest.approx(long.pose(4).vertices, abs=1e-3)
    assert np.abs(short.pose(4).vertices - other.pose(4).vertices).max() > 10
    with pytest.raises(ValueError, match="outside"):
        short.pose(5)


def test_build_changes_only_the_part_that_it_names():
    def pose(**factors):
        build = replace(Build(), **factors)
        return Mouse(build, COATS["gray"], 1, np.random.default_rng(0)).pose(0.5)

    def tail(p):
        return np.linalg.norm(np.diff(p.joints[TAIL], axis=0), axis=1).sum()

    plain, long_tail, big_ears = pose(), pose(tail=1.3), pose(ears=1.3)
    assert tail(long_tail) == pytest.approx(1.3 * tail(plain))
    body = JOINTS.index("tail_1")
    assert long_tail.joints[:body] == pytest.approx(plain.joints[:body])
    moved = np.linalg.norm(big_ears.vertices - plain.vertices, axis=1) > 0.1
    assert moved.any() and (skin().weights[moved][:, EARS].sum(1) > 0).all()
