import numpy as np
import pytest
from relative import HERE
from scipy.spatial.transform import Rotation
from small_project import acted, write_store

from ethosplat.carve.agreement import GRID, CropCameras
from ethosplat.compare.posture import OFFSET, POSTURE, posture_measures
from ethosplat.track.shape import TERMS, summarize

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
    track |= {"body_to_world": poses, "hull_volume_mm3": np.full(len(motif), (30 * size) ** 3)}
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
    found = posture_measures(HERE, ["usual", "large", "rearing", "hunched"])
    lengths = np.array([own[LENGTH] for own in found.values()])
    assert lengths == pytest.approx([2.55, 2.55, 2.55, 2.25], abs=0.03)
    assert [own[PITCH] for own in found.values()] == pytest.approx([36.5] * 4, abs=0.3)
    offsets = np.array([own[OFFSET, "offset 1"] for own in found.values()])
    assert np.abs(offsets - offsets[0]) == pytest.approx([0, 0, 0, 1.5 * 12**0.5], abs=0.6)


def test_an_arched_back_and_a_bend_have_their_signs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y, z = np.indices((GRID,) * 3) - (GRID - 1) / 2
    curves = {"straight": (0, 0), "arched": (0, -0.02), "left": (0.02, 0)}
    for name, (aside, up) in curves.items():
        write_animal(name, np.zeros(20, int), 1)
        body = (x / 20) ** 2 + ((y - aside * x**2) / 7) ** 2 + ((z - up * x**2) / 7) ** 2 < 1
        summary = summarize(body, CropCameras(np.zeros(3), None, None, 150), np.array([0, 0, 1]))
        track = {"body_to_world": np.tile(np.eye(4), (20, 1, 1)), "valid": np.ones(20, bool)}
        write_store(name, "track", range(20), track | {"hull_volume_mm3": np.ones(20)})
        write_store(name, "masks", range(20), {"shape_summary": np.tile(summary, (20, 1))})
    found = posture_measures(HERE, list(curves)).values()
    signs = [[own[POSTURE, m] for m in ("arch of the back", "bend to the left")] for own in found]
    assert np.sign(np.round(signs, 2)).tolist() == [[0, 0], [1, 0], [0, 1]]
