"""Teaching, surveying and screening a dark and a light mouse that touch for most of the time."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage
from small_inputs import encode
from spoiling import with_ball

from ethosplat.checks.screening import screen
from ethosplat.checks.swaps import swap_problems
from ethosplat.errors import RecordingError
from ethosplat.masks import keyframes, training
from ethosplat.masks.group.seeds import GroupLocator, locate_several
from ethosplat.masks.imported import ImportedSegmenter
from ethosplat.masks.keyframes import make_training_set
from ethosplat.masks.methods import open_segmenter
from ethosplat.masks.sightings import Sightings
from ethosplat.masks.survey import survey
from ethosplat.masks.targets import Keyframe
from ethosplat.project.prompts import Click
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND
from ethosplat.synthetic.raster import draw_mesh

CPU, STEPS, GROUND, COATS = torch.device("cpu"), 30, 170, (45, 250)
APART = [step for step in range(STEPS) if step % 5 < 2]


class OneBlob:
    """Stands in for SAM2, and offers all that is joined to a prompt's middle, of either coat."""

    size = 96

    def __init__(self, *settings):
        pass

    def encode_each(self, crops):
        return [cv2.connectedComponents(animals_in(rgb).view(np.uint8))[1] for rgb in crops]

    def predict(self, pieces, size, positive=(), box=None):
        points = np.reshape(positive if len(positive) else box, (-1, 2))
        x, y = (size * points[len(points) // 2]).astype(int).clip(0, size - 1)
        return np.stack([(pieces == pieces[y, x]) & (pieces > 0)]), np.array([0.9])

    def predict_each(self, pieces, size, points):
        return map(np.array, zip(*(self.predict(pieces, size, [p]) for p in points), strict=True))


def animals_in(rgb):
    return (rgb[..., 0] > 0) & (np.abs(rgb[..., 0] - float(GROUND)) > 45)


@pytest.fixture(autouse=True)
def one_blob(sam, monkeypatch):
    monkeypatch.setattr(keyframes, "Sam2Predictor", OneBlob)


@pytest.fixture(scope="module")
def pair(filmed):
    """They circle the arena, side by side or on opposite sides of it."""
    pose, day = filmed.poses[0], filmed.day
    body = pose.to_body(pose.vertices)
    trunk = pose.faces[(body[pose.faces, 0] > -38).all(1)]
    body[:, 2] -= body[:, 2].min()

    def placed(angle, radius_mm):
        flat = (body[:, 1] + radius_mm + 1j * body[:, 0]) * np.exp(1j * angle)
        return np.column_stack([flat.real, flat.imag, body[:, 2]]).astype(np.float32)

    angles = 0.23 * np.arange(STEPS)
    meshes = [
        (placed(a, 75), placed(a + np.pi, 60) if step in APART else placed(a, 51))
        for step, a in enumerate(angles)
    ]
    footage = {"videos": {}, "masks": {}}
    for camera in filmed.cameras:
        images = np.full((STEPS, *camera.size[::-1]), GROUND, np.uint8)
        for image, both in zip(images, meshes, strict=True):
            far_first = np.argsort([-np.linalg.norm(v.mean(0) - camera.position) for v in both])
            for k in far_first:
                box, rgba = draw_mesh(camera, both[k], trunk[:, ::-1], pose.colors)
                image[box][rgba[..., 3] > 127] = COATS[k]
        for kind, own in (("videos", images), ("masks", np.uint8(255) * (images != GROUND))):
            encode(day.project / (file := f"pair/{kind}-{camera.name}.mkv"), own, "ffv1", "gray")
            update = {"files": [file], "frames": [STEPS]}
            footage[kind][camera.name] = getattr(day, kind)[camera.name].model_copy(update=update)
    group = {"name": "a", "together": "pair", "members": ["a", "b"], "stop": STEPS}
    centers = np.array([[v[np.unique(trunk)].mean(0) for v in both] for both in meshes])
    return SimpleNamespace(day=day.model_copy(update=footage | group), centers=centers)


def with_files(day, **files):
    """Give some cameras the videos and masks of others."""
    kinds = {kind: getattr(day, kind) for kind in ("videos", "masks")}
    return day.model_copy(
        update={k: own | {a: own[b] for a, b in files.items()} for k, own in kinds.items()}
    )


def test_the_views_agree_on_each_of_several_points_and_on_no_phantom(filmed):
    rng = np.random.default_rng(0)
    for count in (1, 2, 3, 4) * 5:
        angles = 2 * np.pi * (rng.random() + np.arange(count) / count)
        points = np.column_stack([np.cos(angles), np.sin(angles), np.full(count, 0.2)]) * 80
        pixels = np.stack([rng.permutation(c.project(points)) for c in filmed.cameras])
        pixels[rng.integers(5), 0] = np.nan
        candidates = np.dstack([pixels, rng.uniform(0.3, 1, pixels.shape[:2])])
        found = np.array(locate_several(candidates, filmed.cameras, 15, 4))
        assert len(found) == count
        assert np.linalg.norm(found[:, None] - points, axis=2).min(0).max() < 8


def test_four_animals_that_the_side_views_join_are_told_apart(filmed):
    points = np.array([(x, y, 18) for x in (-26, 26) for y in (-26, 26)])
    images = [np.zeros(camera.size[::-1], np.uint8) for camera in filmed.cameras]
    for point in points:
        images = [with_ball(*v, point, 18, 255) for v in zip(images, filmed.cameras, strict=True)]
    assert sum(cv2.connectedComponents(image)[0] < 5 for image in images) >= 3
    places, _ = GroupLocator(filmed.cameras, 4).locate([image > 0 for image in images])
    assert np.linalg.norm(points[:, None] - places, axis=2).min(1).max() < 10


@pytest.mark.slow
@pytest.mark.parametrize("lone", [False, True])
def test_a_group_teaches_one_animals_size_and_every_animals_mask(filmed, pair, configure, lone):
    recordings = [pair.day, *[filmed.day] * lone]
    found = make_training_set(recordings, configure("distilled", keyframes=4), CPU, 1)
    assert 0.9 < found.scale.volume_mm3 / filmed.volume_mm3 < 1.5
    assert [k.others is None for k in found.keyframes] == [False, False, lone, lone]
    for keyframe in found.keyframes[:2]:
        shown, masks = (
            animals_in(keyframe.crops)[keyframe.trusted],
            keyframe.masks[keyframe.trusted],
        )
        assert (shown & keyframe.others[keyframe.trusted]).sum() > 200
        inner = masks[ndimage.binary_erosion(shown, np.ones((1, 3, 3)))]
        assert (inner == BACKGROUND).mean() < 0.005 and (inner == ANIMAL).mean() > 0.9
        assert animals_in(keyframe.backdrops)[keyframe.backdrops[..., 0] > 200].sum() < 10
        overhead = keyframe.thumbnails[-1][..., 0].astype(int)
        peaks = np.vstack([keyframe.peaks[-1], *keyframe.other_peaks[-1]]).round().astype(int)
        assert sorted(overhead[y, x] for x, y in peaks) == pytest.approx(COATS, abs=25)


@pytest.mark.slow
def test_animals_that_always_touch_are_refused_and_not_measured_as_one(pair, configure):
    touching = pair.day.model_copy(update={"start": 2, "stop": 5})
    with pytest.raises(RecordingError, match=r"all of a group's animals apart.*`click`") as error:
        make_training_set([touching], configure("distilled"), CPU, 1)
    assert error.value.recordings == ["a", "b"]
    with pytest.raises(RecordingError, match="one touches no other"):
        ImportedSegmenter.train([touching], configure("import"), CPU, 1)


def test_clicks_place_animals_that_do_not_move(filmed, pair, configure):
    clicks = [
        Click(camera=camera.name, step=0, pixel=camera.project(center))
        for camera in filmed.cameras[::4]
        for center in pair.centers[0]
    ]
    still = pair.day.model_copy(update={"stop": 1, "clicks": clicks})
    (seen,) = Sightings(still, configure("distilled"), 10, 1).pointed_at()
    assert np.linalg.norm(pair.centers[0, :, None] - seen.places, axis=2).min(1).max() < 1


def test_a_pasted_neighbor_is_masked_and_has_a_peak(monkeypatch):
    for name in ("_NEW_COATS", "_NEW_BACKDROPS", "_REFLECTIONS", "_PASTED_ANIMALS"):
        monkeypatch.setattr(training, name, 0)
    monkeypatch.setattr(training, "_PASTED_NEIGHBORS", 1)
    monkeypatch.setattr(training, "_NEAR_ANIMAL", 1)
    monkeypatch.setattr(training._Examples, "_relit", lambda self, image: image)
    monkeypatch.setattr(training._Examples, "_add_glint", lambda self, image: None)
    masks = np.pad(np.ones((1, 16, 16), np.uint8), [(0, 0), (24, 24), (24, 24)])
    crops, every = np.repeat(200 * masks[..., None], 3, -1), [True]
    lone = Keyframe(["cam"], crops, 0 * crops, masks, every, 0 * crops, crops, [[31.5] * 2], every)
    grouped = lone._replace(others=masks < 0, other_peaks=np.full((1, 1, 2), np.nan))
    areas, heats = [], []
    for keyframe in (lone, grouped):
        examples = training._Examples([keyframe], seed=0)
        drawn = [examples.segment() for _ in range(20)]
        assert all(np.abs(image[..., 0] / 200 - alpha).max() < 0.6 for image, alpha, _ in drawn)
        areas.append(np.mean([alpha.sum() for _, alpha, _ in drawn]))
        located = [examples.locate() for _ in range(20)]
        assert all(image[heat > 0.8].mean() > 150 for image, heat, _ in located)
        heats.append(np.mean([heat.sum() for _, heat, _ in located]))
    assert areas[1] > 1.4 * areas[0] and heats[1] > 1.6 * heats[0]


@pytest.mark.slow
def test_imported_masks_of_a_group_give_one_animals_size_and_the_floor(filmed, pair, configure):
    scale = ImportedSegmenter.train([pair.day], configure("import"), CPU, 1)[0]
    assert 0.9 < scale.volume_mm3 / filmed.volume_mm3 < 1.5
    floor, sample, _ = survey([pair.day], configure("import"), CPU, 1)
    assert floor["up"] == [0, 0, 1] and abs(floor["world_to_floor"][2][3]) < 5
    found = sample["body_to_world"][:, :3, 3]
    misses = np.linalg.norm(found[:, None, None] - pair.centers, axis=-1)
    assert misses.min((1, 2)).max() < 12 and {*misses.min(1).argmin(1)} == {0, 1}


@pytest.mark.slow
def test_the_screen_passes_a_sound_group_and_finds_its_faults(filmed, pair, configure):
    def opened(day):
        return open_segmenter(day, configure("import"), CPU)

    assert screen(opened(pair.day))["problems"] == []
    (problem,) = screen(opened(with_files(pair.day, cam1="cam3", cam3="cam1")))["problems"]
    assert problem.startswith("The videos of cam1, cam3 are swapped")

    bumped, camera = opened(pair.day), filmed.cameras[1]
    bumped.cameras[1] = replace(camera, matrix=camera.matrix + np.outer([0, 8, 0], [0, 0, 1]))
    (problem,) = screen(bumped)["problems"]
    assert problem.startswith("cam2 misses the other cameras") and "If it was bumped" in problem

    late = opened(pair.day.model_copy(update={"stop": STEPS - 2}))
    frames = list(opened(pair.day).read(range(STEPS)))
    late.read = lambda steps: (
        [frames[step + 2 * (k % 5 == 3)][k] for k in range(10)] for step in steps
    )
    (problem,) = screen(late)["problems"]
    assert "cam4 began 2 frames late" in problem and "each of its group's rows" in problem


def test_a_groups_swapped_videos_are_found_from_motion_alone(filmed, pair):
    rig = {camera.name: camera for camera in filmed.cameras}
    assert swap_problems(pair.day, rig) == []
    (problem,) = swap_problems(with_files(pair.day, cam1="cam3", cam3="cam1"), rig)
    assert problem.startswith("The videos of cam1, cam3 are swapped")
