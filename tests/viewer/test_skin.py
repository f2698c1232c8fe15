import base64
import io
import shlex

import numpy as np
import pytest
from browsing import browser_page
from PIL import Image
from relative import HERE
from small_project import write_store
from viewer.meshes import carried, crawl, grub, reader

from ethosplat.export.gltf import write_glb
from ethosplat.report.pages.skin_player import write_player
from ethosplat.report.pages.skins import _animated_steps
from ethosplat.store.arrays import Store

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("skin")]
NAME = "<i>day & 'night' #1"
FIRST, STEPS, GAPS = 1230, 40, [0, 1, 20, 21, 22]
MARK, BONE = (0xE8, 0x59, 0x0C), (0x3F, 0xB6, 0xFF)


class Player:
    """A page, and the file that it plays."""

    def __init__(self, page, folder, name, mesh, clip):
        self.page, self.clip, self.glb = page, clip, folder / f"{name}.glb"
        write_glb(mesh, clip, name, self.glb)
        steps, report = range(FIRST, FIRST + len(clip.time_s)), folder / "report"
        self.file = report / write_player(self.glb.read_bytes(), mesh.ends, steps, name, report)
        page.goto(self.file.as_uri())
        page.wait_for_selector("body[data-step]")

    def ask(self, code):
        return self.page.evaluate(f"opened.then(({{ view3d, player }}) => {code})")

    def go(self, step):
        self.page.fill("#scrub", str(step))
        self.arrive(step)

    def arrive(self, row):
        self.page.wait_for_selector(f"body[data-step='{FIRST + row}']")

    def picture(self):
        url = self.ask("view3d.draw().then(() => byId('skin').toDataURL())")
        image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        return np.asarray(image.convert("RGB"), int)

    def animal(self):
        return self.picture().max(-1) < 140  # The floor and every mark are lighter.

    def painted(self, color):
        return np.abs(self.picture() - color).max(-1) < 12

    def pixels(self, points):
        """Return where points of the floor frame are on the canvas."""
        view, projection, *size = self.ask(
            "[view3d.camera.matrixWorldInverse.elements, view3d.camera.projectionMatrix.elements,"
            " byId('skin').width, byId('skin').height]"
        )
        seen = np.c_[points, np.ones(len(points))] @ np.reshape(view, (4, 4))
        seen = seen @ np.reshape(projection, (4, 4))
        return (1 + seen[:, :2] / seen[:, 3:] * (1, -1)) / 2 * size

    def point(self, pixel):
        box = self.page.locator("#skin").bounding_box()
        self.page.mouse.move(box["x"] + pixel[0], box["y"] + pixel[1])


@pytest.fixture(scope="module")
def page():
    with browser_page(480, 480) as page:
        yield page


@pytest.fixture
def player(page, tmp_path):
    return Player(page, tmp_path, NAME, grub(), crawl(grub(), STEPS, GAPS))


def test_it_plays_follows_the_animal_and_hides_it_in_a_gap(page, player):
    assert page.inner_text("#time") == "1:01.60"  # The first step with a pose.
    first = player.animal()
    page.select_option("#speed", "0.1")
    page.click("#play")
    assert page.get_attribute("#play", "aria-pressed") == "true"
    page.keyboard.press("Space")
    assert page.get_attribute("#play", "aria-pressed") == "false"
    page.select_option("#speed", "4")
    page.click("#play")
    page.wait_for_selector(f"body[data-step='{FIRST + STEPS - 1}'] #play[aria-pressed=false]")
    assert (player.animal() != first).sum() > first.sum() / 10

    for step in (23, STEPS - 1):
        player.go(step)
        wanted = player.pixels(reader.posed(player.glb, [step])[0])
        drawn = np.argwhere(player.animal())[:, ::-1] + 0.5
        np.testing.assert_allclose(drawn.min(0), wanted.min(0), atol=2.5)
        np.testing.assert_allclose(drawn.max(0), wanted.max(0), atol=2.5)
        ((across, _),) = player.pixels(player.clip.positions[[step]])
        assert across == pytest.approx(first.shape[1] / 2, abs=1)
    assert page.inner_text("#time") == "1:03.45"
    assert not page.is_visible("#invalid") and not player.painted(BONE).any()
    page.check("#skeleton")
    assert player.painted(BONE).sum() > 50

    player.go(20)
    assert page.inner_text("#invalid") == "Step 1250 has no pose."
    assert not player.animal().any() and not player.painted(BONE).any()
    page.uncheck("#follow")
    player.go(2)
    assert player.ask("view3d.controls.target.distanceTo(view3d.center)") > 50


def test_every_bone_is_drawn_from_its_start_to_its_end(page, player):
    mesh = grub()
    player.go(12)
    page.check("#skeleton")
    painted = player.painted(BONE)
    wanted = np.stack(
        [carried(mesh, player.clip, 12, rest).diagonal().T for rest in (mesh.pivots, mesh.ends)],
        axis=1,
    )
    drawn = player.ask("[...view3d.links.geometry.attributes.instanceStart.data.array]")
    np.testing.assert_allclose(np.reshape(drawn, (-1, 2, 3)), wanted, atol=1e-2)
    across, down = player.pixels(np.r_[wanted.mean(axis=1), wanted[:, 1]]).astype(int).T
    assert painted[down, across].all()


def test_steps_have_the_recordings_numbers_and_no_control_keeps_the_keys(page, player):
    page.fill("#step", "1240")
    page.keyboard.press("Enter")
    player.arrive(10)
    assert page.inner_text("#time") == "1:02.00"
    page.focus("#speed")
    page.keyboard.press("ArrowRight")
    player.arrive(11)
    page.fill("#vertex", "3")
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowRight")
    player.arrive(12)
    assert page.input_value("#step") == "1242" and page.is_hidden("#note")
    page.fill("#step", "9000")
    page.keyboard.press("Enter")
    player.arrive(STEPS - 1)
    assert page.inner_text("#note") == "Step 9000 is not here. This page has steps 1230 to 1269."


def test_the_report_finds_the_steps_of_an_excerpt_by_their_times(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clip = crawl(grub(), STEPS)
    write_store("a", "track", range(FIRST, FIRST + STEPS), {"time_s": clip.time_s})
    write_glb(grub(), clip.pick(np.arange(7, 30)), "a", glb := tmp_path / "a.glb")
    steps = _animated_steps(glb.read_bytes(), Store(HERE.store("a", "track")))
    assert steps == range(FIRST + 7, FIRST + 30)


def test_a_click_marks_a_vertex_whose_path_is_the_files(page, player):
    player.go(12)
    truth = reader.posed(player.glb, range(STEPS))
    eye = player.ask("view3d.camera.position.toArray()")
    vertex = np.linalg.norm(truth[12] - eye, axis=1).argmin()
    (pixel,) = player.pixels(truth[12, [vertex]])
    assert not page.is_visible("#command") and not player.painted(MARK).any()
    player.point(pixel)
    page.mouse.down()
    page.mouse.up()

    words = ["ethosplat", "follow", NAME, "--vertex", str(vertex), "-o", "path.csv"]
    assert shlex.split(page.inner_text("#command")) == words
    assert page.inner_text("h1") == NAME and page.locator("i").count() == 0
    shown = [float(mm) for mm in page.inner_text("#place").removesuffix("mm").split(",")]
    np.testing.assert_allclose(shown, truth[12, vertex], atol=0.051)
    marked = player.painted(MARK)
    assert marked[int(pixel[1]), int(pixel[0])] and marked.sum() > 150

    ends = player.ask("[...view3d.path.geometry.attributes.instanceStart.data.array]")
    pairs = np.stack([truth[:-1, vertex], truth[1:, vertex]], 1)
    unbroken = pairs[np.isfinite(pairs).all((1, 2))]
    np.testing.assert_allclose(np.reshape(ends, (-1, 2, 3)), unbroken, atol=1e-3)

    player.point(np.add(pixel, (30, 0)))
    page.mouse.down()
    player.point(np.add(pixel, (10, 0)))
    page.mouse.up()
    assert page.input_value("#vertex") == str(vertex)  # That was a drag.
    assert np.linalg.norm(np.subtract(player.ask("view3d.camera.position.toArray()"), eye)) > 20
    page.fill("#vertex", "0")
    np.testing.assert_allclose(player.ask("view3d.marked().toArray()"), truth[12, 0], atol=1e-3)
    page.fill("#vertex", str(truth.shape[1]))
    assert not page.is_visible("#command") and not player.painted(MARK).any()


def test_recordings_of_one_step_share_their_scripts_and_may_have_no_pose(page, tmp_path):
    for name, gaps in (("posed", []), ("lost", [0])):
        player = Player(page, tmp_path, name, grub(0), crawl(grub(0), 1, gaps))
        page.fill("#vertex", "3")
        page.click("#play")
        assert player.animal().any() == player.painted(MARK).any() == (not gaps)
        assert player.file == tmp_path / f"report/skins/{name}.html"
        assert player.file.stat().st_size < 50_000
    assert len(list(tmp_path.rglob("vendor.min.js"))) == 1
