import numpy as np
import pytest
import torch
from browsing import browser_page
from viewer.driving import Viewer

from ethosplat.render import reference
from ethosplat.render.drawing import BACKDROP
from ethosplat.render.gaussians import Gaussians

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("viewer")]


@pytest.fixture(scope="module")
def page():
    with browser_page(400, 400) as page:
        yield page


@pytest.fixture(scope="module", params=["file", "server"])
def viewer(request, page, project):
    address = (project.report / "viewer.html").as_uri() + "?recording=good&step=16"
    if request.param == "server":
        address = request.getfixturevalue("served")
    page.goto(address)
    viewer = Viewer(page, address, project.start)
    viewer.arrive(12)
    return viewer


def test_it_draws_what_the_pipelines_renderer_does(viewer, project):
    viewer.ask("view3d.floor.visible = view3d.keypoints.visible = false")
    viewer.go(16)
    drawn = viewer.picture()
    viewer.ask("view3d.floor.visible = view3d.keypoints.visible = true")
    viewmat, intrinsics = viewer.camera()
    view = (torch.tensor(m[None]).float() for m in (viewmat @ project.poses[16], intrinsics))
    gaussians = Gaussians.from_arrays({name: v[16] for name, v in project.splats.items()})
    rgb, alpha = (t[0].numpy() for t in reference.render(gaussians, *view, *drawn.shape[1::-1]))
    error = np.abs(255 * rgb + (1 - alpha[..., None]) * BACKDROP - drawn)[alpha > 0.05]
    assert len(error) > 5000 and error.mean() < (1.5 if viewer.live else 4)


def test_scrubbing_changes_the_animal_and_the_camera_views(viewer, project):
    viewer.go(10)
    before = viewer.animal()
    viewer.click("#scrub", viewer.page.locator("#scrub").bounding_box()["width"] - 1, 8)
    last = 39 if viewer.live else 38
    viewer.arrive(last)
    after = viewer.animal()
    assert after.sum() > 2000 and (before != after).sum() > 2000
    # It has walked 85 mm, and is still in the middle.
    assert np.abs(np.argwhere(after).mean(axis=0) / after.shape - 0.5).max() < 0.12
    for camera in range(4):
        crop = viewer.picture(f"#views button:nth-child({camera + 1}) canvas")
        assert crop[96, 96].mean() == pytest.approx(project.shade(4 + last, camera), abs=2)


def test_dragging_orbits_and_the_wheel_zooms(viewer):
    viewer.go(12)
    before, mouse = viewer.animal(), viewer.page.mouse
    viewer.point("#splats", 100, 150)
    mouse.down()
    viewer.point("#splats", 170, 150)
    mouse.up()
    turned = viewer.animal()
    assert (before != turned).sum() > 1000
    mouse.wheel(0, 900)
    viewer.page.evaluate("opened.then(({ view3d }) => { window.controls = view3d.controls; })")
    viewer.page.wait_for_function("controls.getDistance() > 300")
    assert 0 < viewer.animal().sum() < 0.6 * turned.sum()
    viewer.page.click("#views button")
    viewmat, _ = viewer.camera()
    toward = viewer.ask(
        "player.overview.cameras[0].place.map((v, n) => v - view3d.center.toArray()[n])"
    )
    assert -viewmat[2, :3] @ toward == pytest.approx(np.linalg.norm(toward), rel=1e-3)
    viewer.page.click("#reset")


def test_the_ethogram_and_the_map_lead_to_a_step_and_mark_it(viewer):
    viewer.go(10)
    before = [viewer.picture(plot) for plot in ("#ethogram", "#map")]
    viewer.click("#ethogram", viewer.ask("ethogram.x(ethogram.time[27] + 0.03)"), 22)
    # An excerpt gives its nearest step of that lane, although another is nearer.
    viewer.arrive(27 if viewer.live else 20)
    note = "" if viewer.live else "Step 31 is not in this excerpt. This is step 24."
    assert viewer.page.inner_text("#note") == note
    assert viewer.page.inner_text("#behavior") == "<b>x</b>"
    assert viewer.page.inner_text("#motif") == ("motif_2" if viewer.live else "motif_1")
    for plot, picture in zip(("#ethogram", "#map"), before, strict=True):
        assert (viewer.picture(plot) != picture).any()
    viewer.click("#map", *viewer.ask("map.pixels[map.rows.indexOf(38)]"))
    viewer.arrive(38)
    assert viewer.page.inner_text("#behavior") == "</script>"
    assert viewer.page.inner_text("#views button:last-child") == "<i>e (held out)"
    assert viewer.page.locator("main b, #views i").count() == 0


def test_a_camera_that_took_no_part_in_a_step_is_marked(viewer):
    for row, notes in ((18, ["", "abstains", "dropped or excluded", ""]), (20, [""] * 4)):
        viewer.go(row)
        assert viewer.page.locator("#views em").all_inner_texts() == notes


def test_no_motif_has_a_behaviors_color(viewer):
    lanes = viewer.ask("ethogram.lanes.map(({ name, color }) => [name, color])")[:5]
    assert [name for name, _ in lanes[3:]] == ["motif_1", "motif_2"]
    assert len({color for _, color in lanes}) == 5


def test_keys_step_and_play_to_the_end_past_an_invalid_step(viewer):
    page = viewer.page
    viewer.go(32 if viewer.live else 38)
    page.keyboard.press("ArrowLeft")
    viewer.arrive(31)
    assert page.inner_text("#invalid") == "Step 35 is invalid: views disagree."
    viewer.ask("view3d.keypoints.visible = false")
    assert not viewer.animal().any()
    viewer.ask("view3d.keypoints.visible = true")
    page.keyboard.press("Space")
    viewer.arrive(39 if viewer.live else 38)
    page.wait_for_selector("#play[aria-pressed=false]")
    assert page.is_hidden("#invalid") and viewer.animal().any()
    page.wait_for_url(f"**step={43 if viewer.live else 42}")


def test_a_keypoint_lies_on_the_body_has_a_name_and_can_be_hidden(viewer, project):
    viewer.go(14)
    shown = viewer.picture()
    viewmat, intrinsics = viewer.camera()
    x, y, depth = intrinsics @ (viewmat @ project.poses[14] @ [30, 0, 10, 1])[:3]
    viewer.point("#splats", x / depth, y / depth)
    viewer.page.wait_for_selector("#splats[title=nose]")
    viewer.page.uncheck("#keypoints")
    changed = np.argwhere((viewer.picture() != shown).any(axis=-1))
    assert np.abs(changed.mean(axis=0) + 0.5 - [y / depth, x / depth]).max() < 1


def test_another_recording_opens_with_its_own_data_alone(viewer):
    page = viewer.page
    assert ("ethosplat view good" in page.inner_text("#scope")) != viewer.live
    with page.expect_navigation(url="**recording=lost"):
        page.select_option("#recording", "lost")
    viewer.arrive(0 if viewer.live else 10)
    assert page.is_visible("#invalid") and page.is_hidden("#embedding")
    assert page.get_attribute("#own-page", "href") == "recordings/lost.html"
    assert page.locator("script[src*=excerpt]").count() == (not viewer.live)
    assert ("gone.mp4 is missing" in page.text_content("#no-views")) == viewer.live


def test_an_unknown_name_stays_text(page, project):
    page.goto((project.report / "viewer.html").as_uri() + "?recording=<b>x</b>")
    assert "There is no recording “<b>x</b>”" in page.inner_text("#problem")


def test_without_webgl_it_says_so_and_the_rest_works(page, project):
    page.add_init_script("""{
        const { prototype } = HTMLCanvasElement, own = prototype.getContext;
        if (location.hash === "#plain") prototype.getContext = function (kind) {
            return kind === "2d" ? own.call(this, kind) : null;
        };
    }""")
    page.goto((project.report / "viewer.html").as_uri() + "?step=41#plain")
    page.wait_for_selector("body[data-step='41']")
    assert "need WebGL 2" in page.inner_text("#no-webgl")
    assert page.inner_text("#behavior") == "</script>"
