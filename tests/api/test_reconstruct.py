from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import ethosplat
from ethosplat import Camera, InputError
from ethosplat.rig.anipose import write_anipose
from ethosplat.splat.metrics import iou
from ethosplat.store.weights import save_weights


def test_an_instant_matches_the_truth_and_a_camera_that_did_not_go_in(instant, splat):
    rgba = splat.render(instant.cameras["back"])
    assert (rgba.shape, rgba.dtype) == ((360, 480, 4), np.uint8)
    both = (rgba[..., 3] > 127) & (instant.masks["back"] > 0)
    assert iou(rgba[..., 3] > 127, instant.masks["back"] > 0) > 0.8
    assert np.abs(rgba[both][:, :3].mean(0) - instant.frames["back"][both].mean(0)).max() < 20
    assert splat.views_used == ["front", "left", "right", "top"]
    assert np.median(KDTree(instant.pose.vertices).query(splat.means)[0]) < 1.5
    assert np.linalg.norm(splat.center - instant.pose.center) < 6
    heading = np.cos(instant.pose.heading), np.sin(instant.pose.heading)
    assert splat.body_to_world[:2, 0] @ heading > 0.95
    assert np.allclose(np.linalg.norm(splat.quats, axis=1), 1) and splat.opacities.min() > 0
    assert splat.scales.shape == splat.colors.shape == splat.means.shape


@pytest.mark.parametrize(
    "form", [lambda m: m > 0, lambda m: m // 255, lambda m: m / 255, lambda m: np.dstack([m] * 3)]
)
def test_every_form_of_mask_and_order_of_cameras_gives_the_same(instant, splat, form):
    masks = {name: form(mask) for name, mask in instant.masks.items()}
    images = dict(reversed(instant.images.items()))
    assert np.array_equal(ethosplat.reconstruct(images, masks, instant.cameras).means, splat.means)


def test_two_cameras_do_unless_they_look_along_one_line(instant):
    images = {name: instant.images[name] for name in ("front", "top")}
    splat = ethosplat.reconstruct(images, instant.masks, instant.cameras)
    assert iou(splat.render("back")[..., 3] > 127, instant.masks["back"] > 0) > 0.7
    heading = np.cos(instant.pose.heading), np.sin(instant.pose.heading)
    assert splat.views_used == [*images] and splat.body_to_world[:2, 0] @ heading > 0.9
    front = instant.cameras["front"]
    beside = replace(front, name="top", translation=front.translation + 40)
    with pytest.raises(InputError, match="front and top look almost the same way"):
        ethosplat.reconstruct(images, instant.masks, instant.cameras | {"top": beside})


def test_gray_images_give_a_gray_animal(instant):
    gray = {name: image[..., 1] for name, image in instant.images.items()}
    splat = ethosplat.reconstruct(**instant.inputs | {"images": gray})
    assert np.ptp(splat.colors, axis=1).mean() < 0.02
    assert iou(splat.render("back")[..., 3] > 127, instant.masks["back"] > 0) > 0.8


@pytest.mark.slow
def test_the_embedding_follows_the_pose_and_not_the_frame_or_the_floor(film, instant, splat):
    turn, shift = Rotation.from_rotvec([1.9, -0.4, 0.8]).as_matrix(), np.array([300, -80, 500])
    moved = {
        name: replace(
            c, rotation=c.rotation @ turn.T, translation=c.translation - c.rotation @ turn.T @ shift
        )
        for name, c in instant.cameras.items()
    }
    with pytest.raises(InputError, match=r"z does not point up\. Give `up`"):
        ethosplat.reconstruct(instant.images, instant.masks, moved)
    same = [
        ethosplat.reconstruct(instant.images, instant.masks, moved, up=3 * turn[:, 2]),
        ethosplat.reconstruct(**instant.inputs, floor_mm=-10),
        ethosplat.reconstruct(**instant.inputs, heading_deg=np.degrees(instant.pose.heading) + 180),
    ]
    assert np.linalg.norm(same[0].center - (turn @ splat.center + shift)) < 1
    assert same[2].body_to_world[:, 0] @ splat.body_to_world[:, 0] < -0.95
    vector = ethosplat.embed(splat)
    other = ethosplat.embed(ethosplat.reconstruct(**film(7.0).inputs))
    assert vector.shape == (50,)
    for variant in same:
        assert (
            np.linalg.norm(ethosplat.embed(variant) - vector) < np.linalg.norm(other - vector) / 4
        )


def test_an_animal_of_any_size_is_found(instant, splat):
    large = {n: replace(c, translation=20 * c.translation) for n, c in instant.cameras.items()}
    giant = ethosplat.reconstruct(instant.images, instant.masks, large)
    assert giant.extent_mm == pytest.approx(20 * splat.extent_mm, rel=0.01)
    assert iou(giant.render("back")[..., 3] > 127, splat.render("back")[..., 3] > 127) > 0.97


def test_a_wrong_mask_is_outvoted(instant):
    masks = instant.masks | {"back": np.roll(instant.masks["back"], 25, axis=0)}
    splat = ethosplat.reconstruct(instant.frames, masks, instant.cameras)
    assert splat.views_used == ["front", "left", "right", "top"]


@pytest.mark.parametrize(
    ("offset", "fov_deg"), [((200, 50, 90), 40), ((0, 0, 400), 30), ((0, 0, 95), 120)]
)
def test_a_novel_camera_sees_each_gaussian_where_it_projects(splat, offset, fov_deg):
    camera = Camera.look_at(splat.center + offset, splat.center, size=(200, 160), fov_deg=fov_deg)
    assert np.allclose(camera.project(splat.center), (99.5, 79.5), atol=1e-3)
    assert not camera.mirrored and camera.rotation[1, 2] <= 0
    alpha = splat.render(camera)[..., 3]
    pixels = camera.project(splat.means[splat.opacities > 0.7]).round().astype(int)
    x, y = pixels[((pixels >= 0) & (pixels < (200, 160))).all(1)].T
    assert alpha.shape == (160, 200) and len(x) > 1000 and alpha[y, x].min() > 40
    assert KDTree(camera.project(splat.means)).query(np.argwhere(alpha > 127)[:, ::-1])[0].max() < 5


def test_cameras_without_a_size_take_the_images(instant, splat):
    bare = {name: replace(camera, size=None) for name, camera in instant.cameras.items()}
    made = ethosplat.reconstruct(instant.images, instant.masks, bare)
    assert np.array_equal(made.render(bare["back"]), splat.render("back"))
    images, masks = ({**own, "top": own["top"][:-2]} for own in (instant.images, instant.masks))
    made = ethosplat.reconstruct(images, masks, bare)
    assert made.render(bare["top"]).shape == (358, 480, 4)
    with pytest.raises(InputError, match="no image size for `back`"):
        made.render(bare["back"])


@pytest.mark.parametrize(
    ("argument", "change", "message"),
    [
        ("images", lambda x: x / 255, "image of `top` is float64"),
        ("images", lambda x: x.transpose(2, 0, 1), r"shape \(3, 360, 480\)"),
        ("images", lambda x: None, "image of `top` is object"),
        ("masks", lambda x: x[::2, ::2], "`top` is 240x180 and its image 480x360"),
        ("masks", lambda x: 0 * x, "mask of `top` is empty"),
        ("masks", lambda x: 255 - x, "mask of `top` covers 9.%"),
        ("masks", lambda x: x // 127, "runs from 0 to 2"),
        ("masks", lambda x: x * np.nan, "runs from nan"),
        ("cameras", lambda c: replace(c, size=(960, 720)), "calibration is for 960x720"),
    ],
)
def test_a_bad_view_is_named(instant, argument, change, message):
    given = instant.inputs[argument]
    with pytest.raises(InputError, match=message):
        ethosplat.reconstruct(**instant.inputs | {argument: given | {"top": change(given["top"])}})


def test_bad_arguments_are_named(instant, splat, tmp_path):
    images, masks, cameras = instant.inputs.values()
    rotated = dict(zip(cameras, np.roll(list(cameras.values()), 1), strict=True))
    for change, message in [
        ({"images": images | {"Top": images["top"]}}, "'Top', which `cameras` lacks.*`top`"),
        ({"images": list(images.values())}, "`images` is a list"),
        ({"images": {"top": images["top"]}}, r"too few cameras \(top\). Give at least two"),
        ({"masks": {"top": masks["top"]}}, "`masks` lacks `front`"),
        ({"cameras": rotated}, "do not agree on one animal"),
        ({"cameras": cameras | {"left": cameras["right"], "right": cameras["left"]}}, "not agree"),
        ({"up": (0, 0, 0)}, "Give a direction"),
        ({"up": "z"}, "Give a direction"),
        ({"floor_mm": 200}, "below the floor"),
        ({"heading_deg": np.nan}, "`heading_deg` is nan"),
        ({"extent_mm": 15}, "needs about 1[5-8]"),
        ({"model": tmp_path}, r"splat\.safetensors does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            ethosplat.reconstruct(**instant.inputs | change)
    with pytest.raises(InputError, match=r"no camera `tpo`\. Did you mean `top`"):
        splat.render("tpo")
    with pytest.raises(InputError, match="one Splat, not a list"):
        ethosplat.embed([splat])
    with pytest.raises(InputError, match="two different points"):
        Camera.look_at((0, 0, 1), (0, 0, 1))


def test_a_model_is_named_by_its_folder_or_a_file_and_gives_its_extent(instant, project, tmp_path):
    folder = project.model_file("default", "")
    splat = ethosplat.reconstruct(**instant.inputs, model=folder / "splat.safetensors")
    assert (splat.extent_mm, splat.model) == (165, folder)
    vector = ethosplat.embed(splat)
    for model in (str(folder), folder / "basis.safetensors", folder / "splat.safetensors"):
        assert np.array_equal(ethosplat.embed(replace(splat, model=None), model), vector)
    with pytest.raises(InputError, match=r"segmenter-box\.safetensors is no basis"):
        ethosplat.embed(splat, project.segmenter("default", "box"))

    (tmp_path / "splat.safetensors").symlink_to(folder / "splat.safetensors")
    for rig, extent_mm in (("rats", 400), ("box", 160), ("cage", 170)):
        scale = {"scale": {"extent_mm": extent_mm}}
        save_weights(tmp_path / f"segmenter-{rig}.safetensors", {}, scale)
    with pytest.raises(InputError, match=r"`extent_mm`: 160\.00 for `box`, 170\.00 for `cage`\.$"):
        ethosplat.reconstruct(**instant.inputs, model=tmp_path)


def test_a_calibration_is_read_in_millimeters(instant, tmp_path):
    metric = [replace(c, translation=c.translation / 1000) for c in instant.cameras.values()]
    write_anipose(tmp_path / "calibration.toml", metric)
    cameras = ethosplat.read_calibration(tmp_path / "calibration.toml", units="m")
    assert np.allclose(cameras["top"].position, instant.cameras["top"].position, atol=1e-3)
    with pytest.raises(InputError, match="one of mm, cm, m"):
        ethosplat.read_calibration(tmp_path / "calibration.toml", units="inch")
