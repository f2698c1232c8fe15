import struct
from dataclasses import replace

import numpy as np
import pytest
from viewer.meshes import FPS, NAMES, START_S, crawl, expected, grub, reader

from ethosplat.export.gltf import write_glb
from ethosplat.skinning.skinned_mesh import Animation

CASES = {
    "whole": (2, 40, []),
    "gaps": (2, 40, [0, 1, 10, 20, 21, 22, 39]),
    "no morphs": (0, 40, [5]),
    "no poses": (2, 3, [0, 1, 2]),
    "one step": (1, 1, []),
}


@pytest.fixture
def written(tmp_path):
    def write(mesh, clip):
        write_glb(mesh, clip, "day 1", tmp_path / "new/day1.glb")
        return tmp_path / "new/day1.glb"

    return write


@pytest.fixture
def validate():
    if not reader.has_validator():
        pytest.skip("needs Node.js and `make validator`")
    return reader.validate


def untidy():
    """A mesh with a vertex in no face, bones named twice, two pivots in one place, and glare."""
    mesh = grub()
    mesh.bones[::2, 1] = mesh.bones[::2, 0]
    mesh.pivots[4] = mesh.ends[3] = mesh.pivots[3]
    mesh.colors[:2] = [[1.01], [-0.01]]
    faces = mesh.faces[(mesh.faces != 7).all(1)]
    return replace(mesh, faces=faces, weights=mesh.weights.astype(np.float32))


@pytest.mark.parametrize(("morphs", "steps", "gaps"), CASES.values(), ids=CASES)
def test_every_step_shows_its_pose_or_nothing(written, morphs, steps, gaps):
    mesh = grub(morphs)
    clip = crawl(mesh, steps, gaps)
    found = reader.posed(written(mesh, clip), range(steps))
    assert found.shape == (steps, len(mesh.vertices), 3)
    for step, vertices in enumerate(found):
        wanted = np.nan if step in gaps else expected(mesh, clip, step)
        np.testing.assert_allclose(vertices, wanted, atol=1e-3)


@pytest.mark.parametrize(("morphs", "steps", "gaps"), CASES.values(), ids=CASES)
def test_the_khronos_validator_has_no_complaint(written, validate, morphs, steps, gaps):
    mesh = grub(morphs)
    assert validate(written(mesh, crawl(mesh, steps, gaps))) == []


def test_the_validator_reads_the_numbers_too(written, validate):
    path = written(untidy(), crawl(untidy()))
    assert validate(path) == []
    path.write_bytes(path.read_bytes()[:-4] + struct.pack("<f", np.nan))
    assert "error ACCESSOR_INVALID_FLOAT" in validate(path)[0]


def test_an_untidy_mesh_keeps_its_shape_and_its_vertex_numbers(written):
    mesh = untidy()
    clip = crawl(mesh)
    file = reader.Glb(written(mesh, clip))
    np.testing.assert_allclose(file.vertices(file.times[9]), expected(mesh, clip, 9), atol=1e-3)
    corners = file.array(file.json["meshes"][0]["primitives"][0]["indices"]).reshape(-1, 3)
    assert corners.tolist() == [*mesh.faces.tolist(), [7, 7, 7]]


def test_the_animal_stands_still_at_a_gap_and_is_never_seen_to_cross_it(written):
    mesh = grub()
    clip = crawl(mesh, gaps=range(10, 20))
    file = reader.Glb(written(mesh, clip))
    for time, step in ((9.4, 9), (19.6, 20)):
        wanted = expected(mesh, clip, step)
        np.testing.assert_allclose(file.vertices(time / FPS), wanted, atol=1e-3)
    assert all(np.isnan(file.vertices(time / FPS)).all() for time in np.linspace(9.6, 19.4, 15))


def test_keys_start_at_zero_and_suit_blender(written):
    mesh = grub()
    file = reader.Glb(written(mesh, crawl(mesh, 200, gaps=[0, 50])))
    assert file.json["animations"][0]["extras"] == {"time_s": START_S}
    np.testing.assert_allclose(file.times, np.arange(200) / FPS, rtol=1e-6)
    quaternions = file.tracks[0, "rotation"][1]
    assert np.ptp(quaternions[:, 3]) > 1  # The animal turns around more than once.
    assert (quaternions[:-1] * quaternions[1:]).sum(1).min() > 0.9
    weights = file.tracks[len(NAMES) + 1, "weights"][1]
    assert (weights.min(), weights.max()) == (0, 1)


def test_the_rest_pose_has_names_linear_colors_outward_normals_and_bones_along_y(written):
    mesh = grub()
    mesh.colors[0] = (0.02, 0.5, 1)
    file = reader.Glb(written(mesh, crawl(mesh)))
    file.tracks.clear()
    np.testing.assert_allclose(file.vertices(0), mesh.vertices, atol=1e-3)
    bones = [file.json["nodes"][joint] for joint in file.json["skins"][0]["joints"]]
    assert [bone["name"] for bone in bones] == NAMES
    for child in (1, 2, 4):
        length = np.linalg.norm(mesh.pivots[child] - mesh.pivots[mesh.parents[child]])
        np.testing.assert_allclose(bones[child]["translation"], [0, length / 1000, 0], atol=1e-9)
    # Those with no child point at their own ends too.
    frames = np.linalg.inv(
        file.array(file.json["skins"][0]["inverseBindMatrices"]).reshape(-1, 4, 4)
    )
    x, y, z = frames[:, 1, :3].T
    spans = mesh.ends - mesh.pivots
    ways = spans / np.linalg.norm(spans, axis=1, keepdims=True)
    np.testing.assert_allclose(np.c_[x, -z, y], ways, atol=1e-5)

    attributes = file.json["meshes"][0]["primitives"][0]["attributes"]
    points, normals, colors = (file.array(attributes[k]) for k in ("POSITION", "NORMAL", "COLOR_0"))
    np.testing.assert_allclose(colors[0], (0.001548, 0.21404, 1), rtol=1e-3)
    np.testing.assert_allclose(points[-1], (0.053, 0.016, -0.001), atol=1e-7)
    outward = (points - points.mean(0)) / np.array([50, 16, 16]) ** 2
    assert ((normals * outward).sum(1) / np.linalg.norm(outward, axis=1)).min() > 0.97


def test_the_end_of_five_hours_is_still_exact(written):
    bone = {"parents": np.array([-1]), "pivots": np.zeros((1, 3)), "ends": np.ones((1, 3))}
    mesh = replace(grub(0), names=["body"], **bone)
    mesh.bones[:] = 0
    short = crawl(mesh, 1000, gaps=[998])
    rows = np.arange(360_000) % 1000
    clip = Animation(
        np.arange(len(rows)) / FPS,
        short.positions[rows],
        short.angles[rows],
        np.zeros((len(rows), 0)),
    )
    before, hidden, last = reader.posed(written(mesh, clip), [-3, -2, -1])
    assert np.isnan(hidden).all()
    np.testing.assert_allclose(
        [before, last], [expected(mesh, clip, s) for s in (-3, -1)], atol=1e-3
    )


@pytest.mark.parametrize("time_s", [[], [0, 1, 1], [0, 1e6, 1e6 + 0.01]])
def test_times_that_gltf_cannot_hold_are_refused(written, tmp_path, time_s):
    mesh = grub()
    with pytest.raises(ValueError, match="times that increase"):
        written(mesh, replace(crawl(mesh, 3), time_s=np.array(time_s)))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("named", [True, False])
def test_the_file_says_if_no_click_names_its_animal(named, tmp_path):
    write_glb(grub(), crawl(grub()), "m07", tmp_path / "skin.glb", named)
    (node,) = (own for own in reader.Glb(tmp_path / "skin.glb").json["nodes"] if "mesh" in own)
    assert ("arbitrary" in node.get("extras", {}).get("unnamed", "")) != named
