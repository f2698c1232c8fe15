"""Drawing zones in a browser, as a person does it."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect
from rehearsal import summary
from viewer.asking import post

from ethosplat.place.top_view import TopView
from ethosplat.place.whereabouts import Whereabouts
from ethosplat.project.plan import Recording
from ethosplat.project.zone_file import read_zones

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("viewer")]
HEADER = "name;kind;shape;x;y;radius;floor;Note\n"


def floor_of(lab):
    return Whereabouts(Recording.load(lab.project, "a"), []).floor


class Drawer:
    def __init__(self, scorer, lab):
        self.scorer, self.page, self.lab = scorer, scorer.page, lab
        scorer.until("parts.zones.map.floor")

    def pixel(self, *point):
        return self.page.evaluate("at => all.parts.zones.map.toPixel(at)", point)

    def click(self, *point):
        self.scorer.click("#floor-view", *self.pixel(*point))

    def drag(self, start, end):
        self.scorer.point("#floor-view", *self.pixel(*start))
        self.page.mouse.down()
        self.scorer.point("#floor-view", *self.pixel(*end))
        self.page.mouse.up()

    def take(self, kind, shape):
        self.page.select_option("#zone-kind", kind)
        self.page.click(f"#zone-tools [value={shape}]")

    def name(self, text):
        expect(self.page.locator("#zone-name")).to_be_focused()
        self.page.keyboard.type(f"{text}\n")

    def saved(self):
        self.scorer.says("#saved", "All saved")
        return {zone.name: zone for zone in read_zones(self.lab.project.zones)}


@pytest.fixture
def pictured(acted):
    """The floor of `a` has a red mark at x 80 to 120 and y 30 to 70."""
    image = np.full((30, 40, 4), 255, np.uint8)
    image[8:12, 28:32, 1:3] = 0
    TopView(image, (-200, 200, -150, 150), floor_of(acted)).save(acted.project.floor_picture("a"))
    return acted


def test_what_is_drawn_on_the_picture_is_saved_in_millimeters(pictured, serve, tab):
    with serve(pictured.root, "a") as server:
        drawer = Drawer(scorer := tab(server.address, "zones"), pictured)
        page = drawer.page
        page.uncheck("#zone-path")
        red = np.argwhere((scorer.picture("#floor-view") == (255, 0, 0)).all(-1))
        assert red.mean(0)[::-1] == pytest.approx(drawer.pixel(100, 50), abs=2)

        drawer.take("wall", "circle")
        drawer.drag((-140, 0), (140, 0))
        drawer.take("zone", "polygon")
        for corner in ((-100, -50), (-20, -50), (-60, 40), (-100, -50)):
            drawer.click(*corner)
        drawer.name("=<b>nest</b>")
        drawer.take("object", "rectangle")
        drawer.drag((80, 30), (120, 70))
        drawer.name("novel")
        page.select_option("#zone-scope", "some")
        page.fill("#zone-reach", "15")
        scorer.press("Enter")
        zones = drawer.saved()
        assert list(zones) == ["wall", "=<b>nest</b>", "novel"]
        assert zones["wall"].geometry().bounds == pytest.approx((-140, -140, 140, 140), abs=1.5)
        assert zones["=<b>nest</b>"].geometry().area == pytest.approx(3600, rel=0.05)
        assert zones["novel"].geometry().bounds == pytest.approx((80, 30, 120, 70), abs=1.5)
        assert (zones["novel"].recordings, zones["novel"].reach) == (("a",), 15)
        assert "\n'=<b>" in pictured.project.zones.read_text()
        scorer.says("#zone-list", "=<b>nest</b>")
        scorer.says("#next", "To measure your zones")

        drawer.drag((100, 50), (60, 50))
        drawer.drag((80, 70), (90, 100))
        page.check("#zone-recordings [value=b]")
        novel = drawer.saved()["novel"]
        assert novel.geometry().bounds == pytest.approx((40, 30, 90, 100), abs=2)
        assert novel.recordings == ("a", "b")
        drawer.click(-60, -20)
        scorer.press("Delete")
        assert list(drawer.saved()) == ["wall", "novel"]
        for _ in range(4):
            page.click("#undo")
        assert drawer.saved() == zones

        drawer.take("zone", "polygon")
        for corner in ((0, 0), (50, 50), (50, 0), (0, 50)):
            drawer.click(*corner)
        scorer.press("Enter")
        scorer.says("#told", "crosses itself")
        assert drawer.saved() == zones
        expect(page.locator("#zone-list .row")).to_have_count(3)


def test_a_zone_of_another_calibration_waits_to_be_checked(acted, serve, tab):
    other = "floor/00000000/0.00000/0.00000/1.00000/0.00"
    rows = f"nest;zone;circle;10,5;20;30;{other};by the door\n"
    acted.project.zones.write_text(f"My zones\n{HEADER}{rows}")
    with serve(acted.root, "a") as server:
        drawer = Drawer(scorer := tab(server.address, "zones"), acted)
        scorer.says("#zone-picture", "no picture")
        scorer.says("#zone-list", "to check")
        drawer.page.click("#zone-list .press")
        drawer.page.click("#zone-keep")
        assert drawer.saved()["nest"].floor == floor_of(acted)
        scorer.says("#zone-list", "whole rig")
    kept = rows.replace(other, floor_of(acted))
    assert acted.project.zones.read_text() == f"My zones\n{HEADER}{kept}"
    assert summary(acted.run()) == {"report"}


def test_a_change_may_arrive_twice_and_a_bad_one_changes_nothing(acted, serve):
    zone = {"name": "nest", "kind": "zone", "shape": "circle", "points": [[1.125, 2]], "radius": 9}
    zone |= {"rig": "box", "floor": floor_of(acted)}
    moved = zone | {"radius": 12}
    with serve(acted.root, "a") as server:

        def refusals(remove, add):
            change = {"kind": "zones", "remove": remove, "add": add}
            return json.loads(post(server.address, "/scoring/a", [change])[1])["refused"]

        for change in (([], [zone]), ([zone], [moved])):
            assert not refusals(*change) and not refusals(*change)
        written = acted.project.zones.read_bytes()
        assert [(z.radius, z.points) for z in read_zones(acted.project.zones)] == [
            (12, ((1.125, 2),))
        ]
        assert "changed elsewhere" in refusals([zone], [zone | {"radius": 5}])[0]
        for words, cells in {
            "both of kind": {"kind": "object"},
            "unknown recording": {"recordings": ["c"]},
            "control characters": {"name": "a\nb"},
            "lacks a name": {"name": " "},
            "number of points": {"shape": "rectangle"},
            "greater than 0": {"radius": -1},
            "only the kind `wall`": {"name": "Wall"},
        }.items():
            assert words in refusals([], [zone | cells])[0]
        assert acted.project.zones.read_bytes() == written
