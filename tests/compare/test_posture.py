import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from small_project import acted, write_store

from ethosplat.carve.summary import TERMS
from ethosplat.compare.posture import OFFSET, POSTURE, posture_measures

LENGTH, PITCH = (POSTURE, "length (body sizes)"), (POSTURE, "pitch (degrees)")


def write_animal(name, motif, seed, size=1.0, hunch=0.0):
    """An ellipsoid that is 2.4 body sizes long and level, but 2.8 and upright in motif 1."""
    rng, steps = np.random.default_rng(seed), range(len(motif))
    track, embedding = acted(motif, seed, identity=0.05)
    headings = Rotation.from_euler("z", rng.uniform(0, 7, (len(motif), 1))).as_matrix()
    turns = headings @ Rotation.from_euler("y", -1.7 * motif[:, None]).as_matrix()
    spans = 30 * size * np.column_stack([2.4 + 0.4 * motif - hunch, np.ones((len(motif), 2))])
    summary, poses = np.zeros((len(motif), TERMS)), np.tile(np.eye(4), (len(motif), 1, 1))
    summary[:, 3:12] = (turns * spans[:, None] ** 2 / 20 @ turns.swapaxes(1, 2)).reshape(-1, 9)
    poses[:, :3, :3] = headings
    track |= {"body_to_world": poses, "volume_mm3": np.full(len(motif), (30 * size) ** 3)}
    embedding[7] = np.nan
    write_store(name, "track", steps, track)
    write_store(name, "masks", steps, {"shape_summary": summary})
    write_store(name, "embedding", steps, {"embedding": embedding + 5 * hunch})
    write_store(name, "behavior", steps, {"motif": motif}, motifs=3, features="embedding")


def test_a_lasting_hunch_is_measured_and_more_rearing_or_size_is_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual, rearing = np.repeat([0, 1], [150, 50]), np.repeat([0, 1], [50, 150])
    write_animal("usual", usual, 1)
    write_animal("large", usual, 2, size=1.3)
    write_animal("rearing", rearing, 3)
    write_animal("hunched", usual, 4, hunch=0.3)
    found = posture_measures(["usual", "large", "rearing", "hunched"])
    lengths = np.array([own[LENGTH] for own in found.values()])
    assert lengths == pytest.approx([2.55, 2.55, 2.55, 2.25], abs=0.03)
    assert [own[PITCH] for own in found.values()] == pytest.approx([36.5] * 4, abs=0.3)
    offsets = np.array([own[OFFSET, "offset 1"] for own in found.values()])
    assert np.abs(offsets - offsets[0]) == pytest.approx([0, 0, 0, 1.5 * 12**0.5], abs=0.6)
