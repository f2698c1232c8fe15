from types import SimpleNamespace

import av
import numpy as np
import pytest
import torch
from bodies import masks_of

from ethosplat.compute import float_precision, precision
from ethosplat.errors import InputError, RecordingError
from ethosplat.masks.crops import aim_crops
from ethosplat.masks.masking import mask_steps
from ethosplat.masks.methods import METHODS, train_segmenter
from ethosplat.project.config import MasksConfig
from ethosplat.project.paths import Project
from ethosplat.project.prompts import Fix
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, UNSEEN
from ethosplat.splat.metrics import iou
from ethosplat.stages.inputs import chunk_frames
from ethosplat.store.weights import load_weights, save_weights
from ethosplat.track.other_bodies import RECOGNIZED
from ethosplat.video.reader import Frame

CPU = torch.device("cpu")


def overlaps(filmed, masked, views=slice(None)):
    truth = masks_of(filmed.poses[masked.step], masked.crop_cameras, filmed.cameras[views])
    return np.array([iou(*pair) for pair in zip(masked.masks == ANIMAL, truth > 0, strict=True)])


def test_every_method_of_the_config_has_a_segmenter():
    assert set(METHODS) == set(MasksConfig.model_fields["method"].annotation.__args__)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_and_masks_the_animal(filmed, segmenter, method, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    found = list(mask_steps(segmenter(method), range(2, 7)))
    assert [masked.step for masked, _ in found] == [2, 3, 4, 5, 6]
    for masked, consistency in found:
        assert np.linalg.norm(masked.crop_cameras.center - filmed.poses[masked.step].center) < 12
        assert overlaps(filmed, masked).min() > 0.85
        assert consistency.used.all() and consistency.agreement.min() > 0.85
        assert masked.crops[masked.masks == ANIMAL].mean() < 70


@pytest.mark.parametrize("method", METHODS)
def test_a_rigs_segmenter_masks_any_subset_of_its_cameras_alike(filmed, segmenter, method):
    def masks(own):
        crop_cameras = aim_crops(own.cameras, filmed.poses[4].center, 165, 96)
        frames = next(own.read([4]))
        return own.detect(frames).candidates[:, 0, :2], own.segment(4, frames, crop_cameras).masks

    videos = {name: filmed.day.videos[name] for name in ("cam1", "cam3", "cam5")}
    pixels, whole = masks(segmenter(method))
    for part in (segmenter(method, videos=videos), segmenter(method, names=list(videos))):
        assert masks(part)[0] == pytest.approx(pixels[::2], abs=0.1)
        assert (masks(part)[1] != whole[::2]).mean() < 1e-3
    for masked, consistency in mask_steps(segmenter(method, videos=videos), range(2)):
        assert overlaps(filmed, masked, slice(None, None, 2)).min() > 0.85
        assert consistency.used.tolist() == [True] * 3


@pytest.mark.parametrize("method", METHODS)
def test_the_foreground_recognizes_the_animal_and_not_the_ground(filmed, segmenter, method):
    own, center = segmenter(method), filmed.poses[23].center
    images = own.foreground(23, own.detect(next(own.read([23]))), center)
    for camera, image in zip(filmed.cameras, images, strict=True):
        x, y = (camera.project(center) * image.shape[1] / camera.size[0]).astype(int)
        assert image[y, x] == RECOGNIZED
        assert 0.005 < np.mean(image > 0) < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_an_excluded_view_abstains(segmenter, method):
    own = segmenter(method, fixes=[Fix(camera="cam2", start=0, stop=1)])
    (masked, without), (_, with_all) = mask_steps(own, range(2))
    assert masked.detections.missing.tolist() == [False, True, False, False, False]
    assert np.isnan(masked.detections.candidates[1, :, :2]).all()
    assert (masked.masks[1] == UNSEEN).all()
    assert without.used.tolist() == [True, False, True, True, True] and with_all.used.all()


def test_of_two_likely_places_the_one_that_moves_is_chosen(filmed, segmenter):
    own, animal = segmenter("distilled"), filmed.poses[23].center
    detections, still = own.detect(next(own.read([23]))), np.array([0, 0, 120.0])
    pixels = np.array([camera.project(np.array([still, animal])) for camera in own.cameras])
    detections = detections._replace(candidates=np.dstack([pixels, [[1, 0.8]] * 5]))
    own.locate = lambda found, locate=own.locate: sorted(locate(found), key=lambda p: -p.point[2])
    assert own.locate(detections)[0].point == pytest.approx(still, abs=0.1)
    assert own.choose(23, detections) == pytest.approx(animal, abs=0.1)


def test_the_tracker_starts_at_its_window_whatever_the_chunk(segmenter, sam):
    own = segmenter("sam2")
    own.window = 4
    assert [masked.step for masked, _ in mask_steps(own, range(7, 9))] == [7, 8]
    assert sam.tracker == ["restart", *[0, 1, 2, 3, 4] * 4, "restart", 0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("method", "repaired"),
    [("distilled", [True, False, True, False]), ("import", [False] * 4), ("sam2", [False] * 4)],
)
def test_sam2_repairs_an_outvoted_view_within_its_budget(filmed, segmenter, method, repaired):
    own = segmenter(method, budget=500)

    def halved(stream):
        for masked in stream:
            masked.masks[2, :, 48:] = BACKGROUND
            yield masked

    own.track = halved
    found = list(mask_steps(own, range(4)))
    assert [consistency.used[2] for _, consistency in found] == repaired
    assert [overlaps(filmed, masked)[2] > 0.85 for masked, _ in found] == repaired


def test_imported_masks_give_the_animals_scale(filmed, configure, with_cameras, tmp_path):
    recordings = [with_cameras(1, 2, 3, 5), with_cameras(2, 4, 5)]
    train_segmenter(tmp_path / "file", recordings, configure("import"), CPU, 1, {"by": "test"})
    arrays, info = load_weights(tmp_path / "file")
    volume = filmed.volume_mm3
    assert volume < info["scale"]["volume_mm3"] < 1.5 * volume
    assert info["scale"]["extent_mm"] == pytest.approx(5 * np.cbrt(volume), rel=0.15)
    assert not arrays and info["by"] == "test"
    assert info["cameras"] == ["cam1", "cam2", "cam3", "cam4", "cam5"]


def test_masks_that_are_black_on_white_are_refused(filmed, configure, tmp_path):
    day = filmed.day.model_copy(update={"masks": filmed.day.videos})
    with pytest.raises(RecordingError, match=r"videos/cam1\.mkv.*white on black"):
        train_segmenter(tmp_path / "file", [day], configure("import"), CPU, 1, {})
    assert not (tmp_path / "file").exists()


def test_a_file_without_the_networks_is_named(filmed, segmenter, tmp_path):
    project, cameras = Project(tmp_path), filmed.day.project.rig_file("box", "cameras.json")
    (copy := project.rig_file("box", "cameras.json")).parent.mkdir(parents=True)
    copy.write_bytes(cameras.read_bytes())
    scale = {"volume_mm3": 1, "extent_mm": 1}
    save_weights(project.segmenter("distilled", "box"), {}, {"scale": scale})
    with pytest.raises(InputError, match=r"segmenter-box\.safetensors.*model\.name"):
        segmenter("distilled", project=project)


@pytest.mark.parametrize("light", [1, 0.3])
def test_the_segmenter_sees_how_each_crop_differs_from_the_arena(filmed, segmenter, light):
    own, given = segmenter("distilled"), []
    predict = own._unet.predict
    own._unet.predict = lambda images: given.append(images) or predict(images)
    crop_cameras = aim_crops(own.cameras, filmed.poses[23].center, 165, 96)
    lit = [(light * frame.rgb()).astype(np.uint8) for frame in next(own.read([23]))]
    frames = [Frame(av.VideoFrame.from_ndarray(image, "rgb24")) for image in lit]
    masked = own.segment(23, frames, crop_cameras)
    (images,) = given
    assert np.array_equal(images[..., :3], masked.crops)
    truth = masks_of(filmed.poses[23], crop_cameras, filmed.cameras) > 0
    assert np.median(images[~truth, 3:]) == pytest.approx(128, abs=2)
    assert np.percentile(images[truth, 3:], 25) < 40


def test_a_segmenter_names_its_precision_and_sam2s_once_that_has_run(segmenter):
    own = segmenter("distilled")
    assert own.precisions() == [precision(own.device)] and segmenter("import").precisions() == []
    own._sam = None
    assert set(own.precisions()) == {precision(own.device), float_precision(own.device)}


def test_a_model_of_format_1_masks_each_step_from_its_own_crops(filmed, segmenter, tmp_path):
    project, cameras = Project(tmp_path), filmed.day.project.rig_file("box", "cameras.json")
    (copy := project.rig_file("box", "cameras.json")).parent.mkdir(parents=True)
    copy.write_bytes(cameras.read_bytes())
    arrays, info = load_weights(filmed.day.project.segmenter("distilled", "box"))
    arrays["segmenter.stem.0.weight"] = arrays["segmenter.stem.0.weight"][:, :3].copy()
    info = {key: info[key] for key in ("scale", "thumbnail_width")}
    save_weights(project.segmenter("distilled", "box"), arrays, info)
    (project / "videos").symlink_to(filmed.day.project / "videos")
    for masked, _ in mask_steps(segmenter("distilled", project=project), range(2, 5)):
        assert np.array_equal(masked.masks == ANIMAL, (masked.logits > 0) & (masked.masks < 2))
        assert overlaps(filmed, masked).min() > 0.85


def test_only_long_exclusions_change_the_empty_arena_and_so_every_chunks_key(
    filmed, segmenter, configure
):
    def pictures_and_fixes(*fixes):
        own = segmenter("distilled", fixes=list(fixes))
        job = SimpleNamespace(recording=own.recording, config=configure("distilled"))
        job.steps = range(22, 24)
        return np.array([view.fine for view in own._arena.at(23)]), chunk_frames(job)["a fix"]

    usual, _ = pictures_and_fixes()
    brief, keyed = pictures_and_fixes(Fix(camera=None, start=0, stop=3))
    assert np.array_equal(brief, usual) and not keyed
    long, keyed = pictures_and_fixes(Fix(camera=None, start=0, stop=10))
    assert not np.array_equal(long, usual) and len(keyed) == 1
