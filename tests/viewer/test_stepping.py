"""Whatever the page shows belongs to the step that it names."""

import os
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest
from browsing import browser_page
from viewer.driving import Viewer

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("viewer")]
# Notes, in every frame, the step's number, the first camera's gray, and where the body stands.
WATCH = """opened.then(({ view3d }) => {
    window.frames_seen = [];
    const render = view3d.renderer.render.bind(view3d.renderer);
    let x = view3d.bodies[0].mesh.position.x;
    view3d.renderer.render = (scene, camera) => {
        if (scene === view3d.scene) x = view3d.bodies[0].mesh.position.x;
        render(scene, camera);
    };
    const tile = document.querySelector("#views canvas").getContext("2d");
    (function watch() {
        const [, gray, , alpha] = tile.getImageData(96, 96, 1, 1).data;
        const address = Number(new URLSearchParams(location.search).get("step"));
        frames_seen.push([byId("step").valueAsNumber, alpha ? gray : null, x, address]);
        requestAnimationFrame(watch);
    })();
})"""


@pytest.fixture(scope="module")
def page():
    with browser_page(400, 400, allowed=["ERR_CONNECTION_REFUSED"]) as page:
        yield page


def opened(page, address, project):
    page.goto(address)
    viewer = Viewer(page, address, project.start)
    viewer.arrive(12)
    return viewer


@pytest.fixture(scope="class")
def offline(page, project):
    address = (project.report / "viewer.html").as_uri() + "?recording=good&step=16"
    return opened(page, address, project)


def addressed(page):
    return int(parse_qs(urlsplit(page.evaluate("location.href")).query)["step"][0])


def is_empty(viewer):
    """Return whether no splat, keypoint, camera view or measure is shown."""
    tiles = [viewer.picture(f"#views button:nth-child({n}) canvas") for n in (1, 4)]
    drawn = viewer.animal().any() or any(tile.any() for tile in tiles)
    return not drawn and viewer.page.is_hidden("#motion") and not viewer.ask("map.current")


class TestOffline:
    def test_a_step_outside_the_excerpt_stays_and_is_empty(self, offline):
        page = offline.page
        offline.go(20)
        assert not is_empty(offline)
        offline.go(21)
        assert is_empty(offline) and page.input_value("#step") == "25" and addressed(page) == 25
        assert "Step 25 is not in this excerpt" in page.inner_text("#absent")
        assert page.inner_text("#absent-command") == "ethosplat view good --step 25"
        assert page.inner_text("#motif") == "motif_2"
        assert [page.inner_text(way) for way in ("#earlier", "#later")] == ["Step 24", "Step 35"]
        page.click("#earlier")
        offline.arrive(20)
        assert page.is_hidden("#absent") and not is_empty(offline)

    def test_a_key_that_crosses_a_gap_says_so(self, offline):
        page = offline.page
        offline.go(10)
        page.keyboard.press("Shift+ArrowRight")
        offline.arrive(20)
        assert page.is_hidden("#note")
        page.keyboard.press("ArrowRight")
        offline.arrive(31)
        assert page.inner_text("#note") == "Step 25 is not in this excerpt. This is step 35."

    def test_a_step_that_does_not_exist_is_named(self, offline):
        page = offline.page
        for typed, row in (("900", 39), ("1", 0), ("15.8", 12)):
            page.fill("#step", typed)
            page.keyboard.press("Enter")
            offline.arrive(row)
            assert page.inner_text("#note").endswith("is not here. This page has steps 4 to 43.")
            assert page.input_value("#step") == str(4 + row)

    @pytest.mark.parametrize("control", ["#speed", "#across", "#recording", "#step", "#follow"])
    def test_the_keys_drive_the_player_after_any_control(self, offline, control):
        page = offline.page
        offline.go(10)
        if control == "#step":
            page.press("#step", "ArrowUp")
        elif control == "#follow":
            page.click("label:has(#follow)", position={"x": 45, "y": 10})
        else:
            page.focus(control)
        state = f"[byId('{control[1:]}')].map(c => [c.selectedIndex, c.checked])"
        before = page.evaluate(state)
        page.keyboard.press("ArrowRight")
        offline.arrive(12)
        if control != "#follow":
            page.focus(control)
        page.keyboard.press("Space")
        page.wait_for_function("Number(document.body.dataset.step) > 16")
        assert page.evaluate(state) == before
        page.keyboard.press("Home")
        offline.arrive(2)

    def test_a_number_can_still_be_edited_and_a_button_pressed_by_keys(self, offline):
        page = offline.page
        page.fill("#step", "2")
        for key in ("4", "Home", "Delete", "1", "Tab"):
            page.keyboard.press(key)
        offline.arrive(10)
        page.focus("#forward")
        page.keyboard.press("Space")
        offline.arrive(12)
        assert page.get_attribute("#play", "aria-pressed") == "false"

    def test_the_address_never_changes_more_often_than_browsers_allow(self, offline):
        changes = offline.page.evaluate("""async () => {
            const own = history.replaceState, address = new Address("good");
            let [count, start] = [0, performance.now()];
            history.replaceState = (...all) => { count++; own.apply(history, all); };
            for (let step = 100; step <= 400; step++) address.show(step, false);
            while (!location.search.endsWith("=400")) await sleep(20);
            history.replaceState = own;
            return count - 3 * (performance.now() - start) / 1000;
        }""")
        assert 0 < changes <= 10


def test_while_it_plays_the_number_the_views_the_splats_and_the_address_agree(
    page, project, served
):
    viewer = opened(page, served, project)
    page.evaluate(WATCH)
    page.keyboard.press("Space")
    page.wait_for_function("Number(document.body.dataset.step) >= 32")
    page.keyboard.press("Space")
    viewer.arrive(viewer.ask("player.row"))
    assert addressed(page) == int(page.input_value("#step"))
    seen = page.evaluate("frames_seen")
    for step, gray, x, address in seen:
        assert gray == pytest.approx(project.shade(step, 0), abs=2)
        assert x == pytest.approx(project.poses[step - 4, 0, 3], abs=0.01)
        assert step - 7 <= address <= step  # A third of a second is five steps.
    assert len({step for step, *_ in seen}) > 10


def test_a_slow_answer_leaves_nothing_of_the_step_before(page, project, served):
    viewer, held = opened(page, served, project), []
    page.route("**/live/good/*/20", lambda route: held.append(route))
    page.fill("#step", "24")
    page.keyboard.press("Enter")
    page.wait_for_selector("#loading")
    assert is_empty(viewer) and page.inner_text("#loading") == "Loading step 24…"
    step, views = sorted(held, key=lambda route: route.request.url)
    step.continue_()
    page.wait_for_selector("#motion")
    assert viewer.animal().any() and not viewer.picture("#views canvas").any()
    views.continue_()
    viewer.arrive(20)
    assert viewer.picture("#views canvas")[96, 96, 1] == pytest.approx(project.shade(24, 0), abs=2)
    page.unroute("**/live/good/*/20")


def test_with_the_server_gone_the_step_is_empty_until_it_is_back(page, project, serve, tmp_path):
    lab = shutil.copytree(project.folder, tmp_path / "lab")
    with serve(lab, step=16) as first:
        viewer = opened(page, first.address, project)
    viewer.go(20)
    assert is_empty(viewer) and "server does not answer" in page.inner_text("#problem")
    with serve(lab):
        page.click("#retry")
        page.wait_for_selector("#motion")
        assert viewer.animal().any() and page.is_hidden("#problem")
        assert page.inner_text("#motion") == "65 mm/s · 50 mm high"

        os.utime(lab / "results/good/splats.zarr/zarr.json", (1, 1))
        viewer.go(21)
        assert is_empty(viewer) and "Reload the page" in page.inner_text("#problem")
