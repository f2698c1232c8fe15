"""A group in the viewer: what the server tells of it, its clicks, and the page."""

import shutil

import numpy as np
import pandas as pd
import pytest
from grouped import CAMERAS, CENTERS, COATS, MEMBERS, RADIUS, START, pixel_of, write_trio
from PIL import ImageColor
from playwright.sync_api import expect
from viewer.asking import paint
from viewer.driving import Viewer

from ethosplat.masks.windows import Window
from ethosplat.project.fixes import all_listed_rows, with_fixes
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.members import MEMBER_COLORS, Members
from ethosplat.report.viewer.excerpt import write_excerpt
from ethosplat.report.viewer.live import LiveRecording
from ethosplat.report.viewer.page import write_page
from ethosplat.report.viewer.scoring import Scoring
from ethosplat.rig import pinhole

pytestmark = pytest.mark.xdist_group("viewer")


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    return write_trio(tmp_path_factory.mktemp("trio"))


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    return write_trio(tmp_path_factory.mktemp("unnamed"), named=False)


@pytest.fixture
def named(trio, tmp_path):
    return Project(shutil.copytree(trio.root, tmp_path / "named"))


@pytest.fixture
def unnamed(pristine, tmp_path):
    return Project(shutil.copytree(pristine.root, tmp_path / "lab"))


def click(name, on, row=1, camera="top"):
    """The change that gives a name to the body that is shown as `on`, or to none."""
    step = START + row
    clicks = [{"camera": camera, "step": step, "pixel": pixel_of(on, camera, row)}] if on else []
    return {"kind": "clicks", "recording": name, "step": step, "clicks": clicks}


def mask_fix(name, row=1):
    place = {"recording": name, "camera": "top", "start": START + row, "stop": START + row + 1}
    return place | {"kind": "prompt", "add": [("click", pixel_of(name, "top", row))]}


def refusal(scoring, *changes):
    """Make changes twice over, as after a lost answer. Return why the last was refused, if so."""
    answers = [scoring.change(changes) for _ in range(2)]
    assert answers[0] == answers[1] and answers[0]["obstacle"] is None
    return "".join(answers[0]["refused"])


def outline_of(image, name):
    """Return the (N, 2) pixels that have a member's color."""
    color = ImageColor.getrgb(MEMBER_COLORS[MEMBERS.index(name)])
    return np.argwhere(np.abs(image.astype(int) - color).sum(-1) < 90)[:, ::-1] + 0.5


@pytest.mark.parametrize("zoom", [None, 1, 1.35])
def test_each_outline_lies_around_its_animal_in_anothers_crop_or_the_frame(trio, zoom):
    footage, row, side = CropViews(Recording.load(trio, "a")), 10, 320
    members, blank = Members(footage), np.zeros((side, side, 3), np.uint8)
    image = (
        members.outline_crops(row, [blank] * 3, zoom)[2] if zoom else members.outline(blank, row, 2)
    )
    for name in "ab":
        points = CENTERS[name][row] + np.array([[0, 0, 0], [0, RADIUS, 0]])
        if zoom:
            aimed = pinhole.aim([CAMERAS["top"]], CENTERS["a"][row], 160 / zoom, side)
            center, rim = pinhole.project(*aimed, points)[0]
        else:
            center, rim = side * Window(0, -30, 240).shares(CAMERAS["top"].project(points))
        radii = np.linalg.norm(outline_of(image, name) - center, axis=1)
        # A pixel of the masks is 7 to 9 of these.
        assert len(radii) > 40 and np.abs(radii - np.linalg.norm(rim - center)).mean() < 2


def test_what_another_animal_hides_is_not_outlined(trio):
    members = Members(CropViews(Recording.load(trio, "a")))
    image = members.outline_crops(10, [np.zeros((320, 320, 3), np.uint8)] * 3)[0]
    hidden, nearer = (outline_of(image, name)[:, 1] for name in "ab")
    assert hidden.min() < nearer.min() and hidden.max() < nearer.max() - 30


def test_a_doubtful_step_has_the_places_of_those_in_doubt_and_the_others_splats(trio):
    step = LiveRecording(trio, "b", "").contents.step(15, fine=True)
    a, c = (step["partners"][name] for name in "ac")
    assert step["place"] == CENTERS["b"][15].tolist() and "splats" not in step
    assert a == {"reason": "identity in doubt", "place": CENTERS["a"][15].tolist()}
    assert c["pose"][3:12:4] == CENTERS["c"][15].tolist() and c["splats"]["rows"] == 150
    lone = LiveRecording(trio, "lone", "").contents
    assert "partners" not in lone.step(15, fine=True) and "group" not in lone.overview()


def test_a_click_becomes_a_row_that_names_an_animal_and_fixes_no_mask(unnamed):
    scoring = Scoring(unnamed, MEMBERS)
    assert not refusal(scoring, click("a", "c"), click("a", "b", camera="south"))
    assert not refusal(scoring, click("c", "c"))
    x, y = map(int, pixel_of("b", "south", 1))
    assert unnamed.fixes.read_text().splitlines()[1] == f"a,south,{START + 1},,click,{x},{y},,"
    recording = Recording.load(unnamed, "a")
    taken, problems = with_fixes(recording, all_listed_rows(recording))
    assert [own.pixel for own in taken.clicks] == [(x, y)] and not (taken.fixes or problems)
    state = scoring.state("b")
    assert [(own["recording"], own["shownAs"]) for own in state["clicks"]] == [
        ("a", "b"),
        ("c", "c"),
    ]
    assert state["unapplied"] == ["clicks"] and not scoring.state("a")["prompts"]
    assert not refusal(scoring, click("a", None), click("c", None))
    assert pd.read_csv(unnamed.fixes).empty and not scoring.state("b")["unapplied"]


def test_a_click_that_a_run_could_not_use_is_refused(unnamed):
    scoring, missed = Scoring(unnamed, MEMBERS), click("b", "b")
    missed["clicks"][0]["pixel"] = [5, 170]
    assert not refusal(scoring, click("a", "a"))
    saved = unnamed.fixes.read_text()
    assert "on no animal" in refusal(scoring, missed)
    assert "on the same animal" in refusal(scoring, click("b", "a", camera="south"))
    assert "outside its steps" in refusal(scoring, click("b", "b", row=-1))
    assert "filmed alone" in refusal(scoring, click("lone", "c"))
    assert unnamed.fixes.read_text() == saved


def test_a_members_mask_fix_and_its_naming_click_stay_apart(named):
    scoring, fix = Scoring(named, MEMBERS), mask_fix("a")
    assert not refusal(scoring, click("a", "a"))
    assert "click names a" in refusal(scoring, fix)
    assert not refusal(scoring, click("a", None))
    assert not refusal(scoring, fix)
    assert "marked in that frame" in refusal(scoring, click("a", "a"))
    state = scoring.state("a")
    assert len(state["prompts"]) == 1 and not state["clicks"]
    assert "mask fixes" in scoring.state("b")["unapplied"]


def test_a_mask_fix_never_names_an_animal_by_a_guess(named, unnamed):
    assert "not known which" in refusal(Scoring(unnamed, MEMBERS), mask_fix("a"))
    assert not unnamed.fixes.exists()
    scoring = Scoring(named, MEMBERS)
    assert "not known which" in refusal(scoring, mask_fix("a", row=15))
    assert not refusal(scoring, mask_fix("c", row=15), click("a", "b"))
    assert "yet to change the names" in refusal(scoring, mask_fix("a", row=20))
    assert pd.read_csv(named.fixes)["recording"].tolist() == ["c", "a"]


def test_a_member_is_scored_only_once_it_is_named(named, unnamed):
    assert "Name a" in refusal(Scoring(unnamed, MEMBERS), paint(5, 9, "groom"))
    scoring = Scoring(named, MEMBERS)
    assert not refusal(scoring, paint(5, 9, "groom"))
    assert scoring.state("a")["bouts"][0][:3] == (5, 9, "groom")


@pytest.mark.slow
def test_the_excerpt_shows_each_coat_at_its_place(unnamed, browser):
    footage, rows = CropViews(Recording.load(unnamed, "b")), np.array([2, 15])
    (folder := unnamed.pages / "recordings/b").mkdir(parents=True)
    write_excerpt(folder, footage, dict(zip(rows, footage.crops(rows), strict=True)))
    write_page(unnamed.pages, MEMBERS)
    with browser.new_context(viewport={"width": 1000, "height": 600}) as context:
        page = context.new_page()
        page.goto((unnamed.pages / "viewer.html").as_uri() + f"?recording=b&step={START + 2}")
        (viewer := Viewer(page, "file", START)).arrive(2)
        picture, (viewmat, intrinsics) = viewer.picture(), viewer.camera()
        centers = np.array([CENTERS[name][2] for name in MEMBERS])
        seen = pinhole.project(viewmat[None], intrinsics[None], centers)[0].astype(int)
        assert (seen > 0).all()
        assert (
            np.abs(picture[seen[:, 1], seen[:, 0]] - 255 * np.array([*COATS.values()])).max() < 25
        )
        assert page.locator("#name-tags .own").inner_text() == "b?"
        expect(page.locator("#unnamed")).to_contain_text("a, b, and c may be mixed up")
        lanes = viewer.ask("ethogram.lanes.map(({ name, has }) => [name, has?.(9)])")
        assert lanes[:2] == [["touches a", True], ["touches c", False]]


@pytest.mark.slow
def test_a_click_in_the_page_names_an_animal_and_can_be_undone(unnamed, tab, serve):
    with serve(unnamed.root, "b") as viewer:
        scorer = tab(viewer.address, "score")
        scorer.says("#locked", "Name b under Identities")
        page = scorer.page
        page.click("#name-now")
        page.click("#views button:nth-child(3)")
        scorer.press("ArrowDown")
        scorer.arrive(START + 14)
        scorer.says("#doubts option:checked", "1 of 1: steps 18 to 21 (contact, a and b)")
        page.click("#name-clearest")
        scorer.arrive(START + 16)
        scorer.until("parts.name.loaded.row === 16")
        pixel, side = pixel_of("b", "top", 16), page.locator("#name-view").bounding_box()["width"]
        x, y = side * Window(0, -30, 240).shares(pixel)[0]
        scorer.press("1")
        page.click("#name-view", position={"x": x, "y": y})
        scorer.says("#name-list", "outlined as b until the next run")
        (row,) = pd.read_csv(unnamed.fixes).itertuples()
        assert (row.recording, row.camera, row.start, row.action) == (
            "a",
            "top",
            START + 16,
            "click",
        )
        assert np.isnan(row.stop) and [row.x, row.y] == pytest.approx(pixel, abs=1)
        scorer.press("Control+z")
        expect(page.locator("#name-list")).to_be_empty()
        scorer.says("#saved", "All saved")
        assert pd.read_csv(unnamed.fixes).empty
