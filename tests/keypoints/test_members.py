from types import SimpleNamespace

import keypoint_files as files
import numpy as np
import pandas as pd
import pytest
from keypoint_files import PARTS
from scipy.io import savemat

from ethosplat.errors import InputError
from ethosplat.io.poses.formats import open_source, read_poses
from ethosplat.keypoints.detecting import detect_views
from ethosplat.keypoints.hiding import without_margins
from ethosplat.keypoints.importing import TrackedBody, import_keypoints
from ethosplat.keypoints.placing import triangulate_detections
from ethosplat.keypoints.sample import target_of
from ethosplat.masks.group.stored import Chains
from ethosplat.project.keypoint_files import KeypointFiles, Piece
from ethosplat.rig import pinhole
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN
from ethosplat.synthetic.studio import Studio

CAMERAS, STEPS = Studio().cameras[:4], 24
RNG = np.random.default_rng(0)


def passing():
    """Return the chains and keypoints of two mice that brush past each other, head to tail."""
    along = np.linspace(-60, 60, STEPS)[:, None, None] * [1, 0, 0]
    spine = np.outer(np.linspace(-24, 24, 5), [1, 0, 0]) + np.array([0, 13, 15])
    parts = np.array([[40, 13, 14], [26, 21, 26], [-34, 13, 10]])
    chains, points = (np.stack([along + x, (along + x) * [-1, -1, 1]], 1) for x in (spine, parts))
    return np.concatenate([chains, np.full((STEPS, 2, 5, 1), 13)], -1), points


CHAINS, POINTS = passing()


def shuffled(points):
    return np.array([RNG.permutation(step) for step in points])


def imported(paths, own, units="mm", invalid=()):
    sources = [open_source(path, several=True) for path in paths]
    pieces = {camera.name: [Piece(s, 0)] for camera, s in zip(CAMERAS, sources, strict=False)}
    video = SimpleNamespace(frames_at=lambda steps: steps.copy())
    recording = SimpleNamespace(
        steps=range(STEPS),
        videos=dict.fromkeys(pieces, video),
        frames_at=lambda steps, names=pieces: np.tile(steps[:, None], len(names)),
    )
    centers = CHAINS[:, own, 2, :3].copy()
    centers[list(invalid)] = np.nan
    body = TrackedBody(centers, 150, Chains(CHAINS, own))
    found = KeypointFiles(PARTS, pieces, sources[0].dimensions == 3)
    return import_keypoints(found, recording, CAMERAS[: len(paths)], units, body)[0]


def deeplabcut(path, pixels):
    levels = {"scorer": ["net"], "individuals": ["a", "b"], "bodyparts": PARTS}
    levels["coords"] = ["x", "y", "likelihood"]
    columns = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    values = np.insert(pixels, 2, 0.9, axis=-1).reshape(STEPS, -1)
    pd.DataFrame(values, columns=columns).to_csv(path)
    return path


def sleap(path, pixels, **options):
    return files.sleap(
        path, {n: [(p, 0.9) for p in own] for n, own in enumerate(pixels)}, **options
    )


def sdannce(path, points):
    arrays = {"pred": points.swapaxes(2, 3), "p_max": np.full(points.shape[:3], 0.05)}
    savemat(path, arrays | {"sampleID": np.arange(STEPS), "joint_names": np.array(PARTS, object)})
    return path


@pytest.mark.parametrize(
    ("write", "suffix"),
    [(deeplabcut, ".csv"), (sleap, ".slp"), (sleap, ".analysis.h5"), (sleap, ".csv")],
)
def test_each_member_gets_its_own_animal_though_tracks_swap_in_every_camera(
    tmp_path, write, suffix
):
    paths = [write(tmp_path / (c.name + suffix), shuffled(c.project(POINTS))) for c in CAMERAS]
    for own in range(2):
        np.testing.assert_allclose(imported(paths, own), POINTS[:, own], atol=0.1)


def test_3d_points_follow_the_animal_and_none_is_borrowed_from_its_partner(tmp_path):
    points, wanted = POINTS.copy(), POINTS[:, 0].copy()
    points[5, 0] = wanted[[5, 6, 7]] = np.nan  # missed, taken for the partner, and invalid
    points[6, 0] = points[6, 1] + 1
    points[12, 0, 1], wanted[12, 1] = CHAINS[12, 1, 2, :3] - [0, 5, 0], np.nan
    path = sdannce(tmp_path / "save_data_AVG0.mat", shuffled(points) / 10)
    np.testing.assert_allclose(imported([path], 0, "cm", [7]), wanted, atol=0.01)
    with pytest.raises(InputError, match=r"AVG0\.mat .* 0% .* its unit \(m\)"):
        imported([path], 0, "m")


def test_a_file_of_the_partner_alone_is_refused(tmp_path):
    path = files.anipose(tmp_path / "a.csv", POINTS[:, 1])
    np.testing.assert_allclose(imported([path], 1), POINTS[:, 1], atol=0.01)
    with pytest.raises(InputError, match=r"a\.csv .* another animal of the group.*`click`"):
        imported([path], 0)


def test_one_animals_correction_leaves_the_others_prediction(tmp_path):
    paths = []
    for camera in CAMERAS:
        right, wrong = camera.project(POINTS), camera.project(POINTS[:, 0] + [0, -3, 0])
        frames = [[(w, 0.9), (r[1], 0.9), (r[0], None)] for r, w in zip(right, wrong, strict=True)]
        paths.append(files.sleap(tmp_path / f"{camera.name}.slp", dict(enumerate(frames))))
    assert read_poses(open_source(paths[0], several=True)).points.shape == (STEPS, 3, 3, 2)
    for own in range(2):
        np.testing.assert_allclose(imported(paths, own), POINTS[:, own], atol=0.1)


class Ends:
    """Puts the first keypoint at a silhouette's right end, and the others at its left."""

    def detect(self, patches, axes):
        points = np.full((len(patches), 10, 2), 32.0)
        for own, patch in zip(points, patches, strict=True):
            columns = np.flatnonzero(patch[32, :, 3] > 127) + 0.5
            own[0, 0], own[1:, 0] = columns[-1], columns[0]
        return points, np.full(points.shape[:2], 0.9)


def hidden_rows():
    """One step, of which the views hide nothing, an end, most, and all."""
    mask = np.zeros((1, 4, 96, 96), np.uint8)
    mask[..., 38:58, 24:72] = ANIMAL
    for view, column in enumerate([96, 62, 30, 0]):
        mask[0, view, :, column:] *= HIDDEN
    viewmats, intrinsics = pinhole.aim(CAMERAS, np.zeros(3), 150, 96)
    rows = {"viewmat": viewmats[None], "intrinsics": intrinsics[None], "mask": mask}
    rows |= {"body_to_world": np.eye(4)[None], "view_used": np.ones((1, 4), bool)}
    return rows | {"crop": np.zeros((*mask.shape, 3), np.uint8)}


def test_a_hidden_keypoint_is_not_put_where_the_mask_ends():
    found = detect_views(Ends(), CAMERAS, hidden_rows())
    assert found["keypoint_score"][0, :, :2].tolist() == [[0.9, 0.9], [0, 0.9], [0, 0], [0, 0]]
    assert np.array_equal(np.isnan(found["keypoint_pixels"][..., 0]), found["keypoint_score"] == 0)


def test_only_whole_silhouettes_show_the_detector_what_the_animal_looks_like():
    assert target_of([hidden_rows()]).seen.tolist() == [[True, False, False, False]]


@pytest.mark.slow
def test_an_animal_beside_this_one_hides_none_of_it():
    rows = hidden_rows()
    rows["mask"][0, 0, :, :] = HIDDEN
    mask = without_margins(rows, np.tile([0, 0, 0, 15.0], (1, 5, 1)))[0, 0]
    radii = np.hypot(*(np.indices(mask.shape) - 47.5)) * 150 / 96
    assert (mask[radii < 13] == HIDDEN).all() and (mask[radii > 18] == BACKGROUND).all()


def test_two_views_confirm_nothing_because_the_others_are_hidden():
    pixels = np.stack([camera.project(POINTS[:, 0]) for camera in CAMERAS], axis=1)
    rows = {"keypoint_pixels": pixels, "keypoint_score": np.full(pixels.shape[:3], 0.9)}
    rows |= {"center": CHAINS[:, 0, 2, :3], "time_s": np.arange(STEPS) / 15}
    pixels[12:, 2:], rows["keypoint_score"][12:, 2:] = np.nan, 0
    found = triangulate_detections(CAMERAS, rows, 150)["keypoints"]
    assert np.isfinite(found[:12]).all() and np.isnan(found[14:]).all()
