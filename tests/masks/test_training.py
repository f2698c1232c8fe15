import numpy as np
import pytest
import torch
from bodies import masks_of

from ethosplat.errors import RecordingError
from ethosplat.masks import keyframes, learning, prompting, training
from ethosplat.masks.crops import aim_crops
from ethosplat.masks.keyframes import Keyframe, make_training_set
from ethosplat.masks.methods import open_segmenter, train_segmenter
from ethosplat.masks.networks import new_locator
from ethosplat.masks.prompting import Sighting, project_hull, segment_at
from ethosplat.masks.sam import prompt_from
from ethosplat.project.frames import read_steps
from ethosplat.project.prompts import Fix, Prompt
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.splat.metrics import iou
from ethosplat.store.weights import load_info
from ethosplat.track import motion

CPU = torch.device("cpu")


def test_a_prompt_is_a_masks_deepest_point_and_its_box():
    mask = np.zeros((20, 20), bool)
    mask[2:9, 4:11], mask[5, 11:18] = True, True
    point, box = prompt_from(mask)
    assert (20 * point).tolist() == [7.5, 5.5] and 20 * box == pytest.approx([4, 2, 18, 9])


def test_the_views_choose_the_whole_animal_over_parts_that_sam2_prefers(filmed, sam):
    pose, (frames,) = filmed.poses[5], read_steps(filmed.day, [5])
    frames[1] = next(read_steps(filmed.day, [99], names=["cam2"]))[0]
    seen = Sighting(frames, filmed.cameras, pose.center)
    found = segment_at(keyframes.Sam2Predictor(0, 0, 0), seen, 165, 96)
    truth = masks_of(pose, found.crop_cameras, filmed.cameras) > 0
    assert min(iou(found.masks[k] == ANIMAL, truth[k]) for k in (0, 2, 3, 4)) > 0.85
    assert (found.masks[1] == UNSEEN).all() and found.consistency.used.sum() == 4
    assert [box is None for box in sam.boxes] == [True] * 4 + [False] * 4
    hull = project_hull(found.consistency.occupied, found.crop_cameras, 96)
    assert iou(hull[1], truth[1]) > 0.6


def test_recordings_with_different_cameras_make_one_training_set(filmed, configure, with_cameras):
    recordings = [with_cameras(1, 2, 3, 5), with_cameras(2, 3, 4, 5)]
    found = make_training_set(recordings, configure("distilled", keyframes=2), CPU, 1)
    assert [k.cameras for k in found.keyframes] == [r.input_cameras for r in recordings]
    assert 1 < found.scale.volume_mm3 / filmed.volume_mm3 < 1.5  # A hull holds its body.
    assert found.scale.extent_mm == pytest.approx(5 * np.cbrt(filmed.volume_mm3), rel=0.15)
    assert found.thumbnail_width == pytest.approx(40 * 490 / found.scale.extent_mm, abs=12)
    assert filmed.day.project.teaching_picture("distilled", "box").exists()
    for keyframe in found.keyframes:
        assert keyframe.trusted.all()
        dark = (keyframe.crops[..., 0] < 106) & (keyframe.masks != UNSEEN)
        assert iou(keyframe.masks == ANIMAL, dark) > 0.85
        for thumbnail, (x, y) in zip(keyframe.thumbnails, keyframe.peaks.round(), strict=True):
            assert thumbnail[int(y), int(x), 0] < 70


def test_two_cameras_give_crops_of_the_size_that_more_do(filmed, configure, with_cameras):
    found = make_training_set([with_cameras(1, 2)], configure("distilled", keyframes=2), CPU, 1)
    assert len(found.keyframes) == 2 and found.scale.volume_mm3 > 1.3 * filmed.volume_mm3
    assert found.scale.extent_mm == pytest.approx(5.3 * np.cbrt(filmed.volume_mm3), rel=0.15)


def test_an_animal_that_never_moves_is_refused_with_advice_and_a_picture(filmed, configure):
    still = filmed.day.model_copy(update={"stop": 1})
    picture = filmed.day.project.teaching_picture("sam2", "box")
    with pytest.raises(RecordingError, match=r"teaching-box.png.*fixes\.csv.*method: import"):
        make_training_set([still], configure("sam2"), CPU, 1)
    assert picture.exists()


@pytest.mark.parametrize("boxed", [True, False])
def test_a_box_or_click_in_one_camera_steers_teaching_where_no_motion_is_seen(
    filmed, configure, monkeypatch, boxed
):
    monkeypatch.setattr(motion, "moving_seeds", lambda *_: [])
    monkeypatch.setattr(prompting.Look, "changes", np.zeros((5, 96, 96), bool))
    pixels = filmed.cameras[0].project(filmed.poses[0].vertices)
    box = Prompt(box=(*pixels.min(0), *pixels.max(0)))
    box = box if boxed else Prompt(positive=[filmed.cameras[0].project(filmed.poses[0].center)])
    day = filmed.day.model_copy(update={"stop": 6})
    with pytest.raises(RecordingError):
        make_training_set([day], configure("distilled", keyframes=2), CPU, 1)
    day = day.model_copy(update={"fixes": [Fix(camera="cam1", start=0, stop=1, prompt=box)]})
    found = make_training_set([day], configure("distilled", keyframes=2), CPU, 1)
    assert len(found.keyframes) == 2 and 1 < found.scale.volume_mm3 / filmed.volume_mm3 < 1.6


def test_an_example_is_made_of_one_cameras_pictures(monkeypatch):
    """Each camera has a gray of its own, and the same place in the two sets holds other cameras."""
    monkeypatch.setattr(training, "_NEW_COATS", 0)
    monkeypatch.setattr(training._Examples, "_relit", lambda self, image: image)
    monkeypatch.setattr(training._Examples, "_add_glint", lambda self, image: None)
    monkeypatch.setattr(training, "_REFLECTIONS", 0)

    def keyframe(*grays):
        crops = np.array([np.full((64, 64, 3), gray, np.uint8) for gray in grays])
        masks, every = np.pad(np.ones((3, 20, 20), np.uint8), [(0, 0), (22, 22), (22, 22)]), [1] * 3
        return Keyframe(
            [*map(str, grays)], crops, crops, masks, every, crops, crops, np.ones((3, 2)), every
        )

    examples = training._Examples([keyframe(50, 100, 150), keyframe(100, 150, 200)], seed=0)
    images = [examples.segment()[0][..., :3].astype(int) for _ in range(60)]
    assert max(np.ptp(image) for image in images) <= 1
    assert {image.max() for image in images} == {50, 100, 150, 200}
    for camera in ("50", "100", "150", "200"):
        pasted = [
            examples._with_pasted_animal(np.zeros((64, 64, 3), np.uint8), camera) for _ in range(6)
        ]
        assert {image.max() for image, _ in pasted} == {int(camera)}


def test_a_parts_gradient_is_that_of_cross_entropy_and_dice_loss(monkeypatch):
    monkeypatch.setattr(learning, "low_precision", lambda _: torch.autocast("cpu", enabled=False))
    network, images = new_locator(), torch.rand(2, 3, 16, 16)
    (targets, known), weights = torch.rand(2, 2, 16, 16), [*network.parameters()]
    logits = network(images)
    guess, truth = logits.sigmoid() * known, targets * known
    dice = 1 - 2 * (guess * truth).sum() / (guess.square().sum() + truth.square().sum() + 1)
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets, known)
    found = learning._gradients(network, [images, targets, known], weights)
    torch.testing.assert_close(found, (dice, torch.autograd.grad(4 * entropy + dice, weights)))


@pytest.mark.slow
def test_a_taught_file_does_not_depend_on_the_number_of_threads(filmed, configure, tmp_path):
    config = configure("distilled", iterations=9, keyframes=3)
    for threads in (1, 3):
        train_segmenter(tmp_path / str(threads), [filmed.day], config, CPU, threads, {})
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.slow
def test_a_trained_segmenter_serves_a_camera_that_one_recording_lacks(
    filmed, configure, with_cameras
):
    config = configure("distilled", iterations=100, keyframes=2)
    recordings = [with_cameras(1, 2, 5), with_cameras(3, 4, 5)]
    config = config.model_copy(update={"model": config.model.model_copy(update={"name": "new"})})
    file = filmed.day.project.segmenter("new", "box")
    train_segmenter(file, recordings, config, CPU, 1, {})
    assert load_info(file)["cameras"] == filmed.day.input_cameras
    own, pose = open_segmenter(filmed.day, config, CPU), filmed.poses[3]
    crop_cameras = aim_crops(own.cameras, pose.center, own.scale.extent_mm, 96)
    masks = own.segment(3, next(own.read([3])), crop_cameras).masks
    assert iou(masks == ANIMAL, masks_of(pose, crop_cameras, own.cameras) > 0) > 0.8
