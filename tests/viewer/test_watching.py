"""Only what a scorer watched and meant is saved, and only what they chose can validate."""

import pytest
from playwright.sync_api import expect
from viewer.acting import START

from ethosplat.project.motif_names import name_motif
from ethosplat.project.plan import Recording

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("viewer")]
HIDE = """Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"))"""


def test_time_that_passes_in_another_task_or_tab_is_not_scored(acted, tab, serve):
    with serve(acted.root, "a") as viewer:
        scorer = tab(viewer.address)
        scorer.add("groom")
        scorer.mark("g", 20, 30)
        scorer.choose("")
        scorer.step_to(50)
        scorer.choose("score")
        scorer.press("g", "Space")
        scorer.page.evaluate(HIDE)
        assert not scorer.ask("Boolean(player.run)")
        assert [(bout[0], bout[2]) for bout in scorer.saved(acted)] == [
            (20, "groom"),
            (50, "groom"),
        ]


def test_a_new_tab_does_not_fill_gaps_again(acted, tab, serve):
    with serve(acted.root, "a") as viewer:
        tab(viewer.address).page.uncheck("#fill-gaps")
        expect(tab(viewer.address).page.locator("#fill-gaps")).not_to_be_checked(timeout=1)


def test_what_is_marked_in_a_clip_cannot_validate(acted, tab, serve):
    with serve(acted.root, "a") as viewer:
        scorer = tab(viewer.address, "clips")
        scorer.add("groom")
        _, first, _ = scorer.clip()
        scorer.choose("score")
        scorer.page.reload()
        scorer.until("scores.state")
        far = START if first > 150 else 340
        for step in (first + 20, first, far):
            scorer.mark("g", step, step + 10)
        origins = {bout[0]: bout[3] for bout in scorer.saved(acted)}
        assert origins == {first: "suggested", first + 20: "suggested", far: "marked"}


def test_an_answer_to_a_clip_spares_what_was_marked(acted, tab, serve):
    motif_set = Recording.load(acted.project, "a").open("behavior").attributes["motif_set"]
    for number in range(1, 5):
        name_motif(acted.project.motif_names, motif_set, number, "walk")
    with serve(acted.root, "a") as viewer:
        scorer, other = tab(viewer.address, "clips"), tab(viewer.address)
        _, first, stop = scorer.clip()
        other.add("groom", "rear")
        other.mark("g", first + 1, first + 4)
        other.saved(acted)
        scorer.until(f"scores.bouts[0]?.stop === {first + 4}")
        scorer.press("r", "ArrowUp")
        assert scorer.clip()[1] == first
        scorer.press("Enter")
        scorer.says("#told", "was scored before")
        assert scorer.saved(acted) == [
            (first, first + 1, "rear", "suggested"),
            (first + 1, first + 4, "groom", "marked"),
            (first + 4, stop, "rear", "suggested"),
        ]


def test_changes_whose_answer_is_lost_are_not_made_twice(acted, tab, serve):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    with serve(acted.root, "a") as viewer:
        scorer = tab(viewer.address)
        page = scorer.page
        scorer.add("groom", "rear")
        scorer.mark("g", 20, 30)
        scorer.mark("r", 40, 50)
        scorer.saved(acted)
        page.route("**/scoring/a", lambda route: route.abort())
        for old, new in (("groom", "wash"), ("rear", "groom")):
            page.get_by_title(f"Rename {old}").click()
            page.get_by_label(f"A new name for {old}").fill(new)
            scorer.press("Enter")
        scorer.says("#unsaved", "2 changes are not saved")
        file = acted.project.scored("a")
        with page.expect_event("requestfailed", lambda _: "wash" in file.read_text()):
            page.route("**/scoring/a", lose_the_answer)
        page.unroute_all(behavior="wait")
        assert [bout[2] for bout in scorer.saved(acted)] == ["wash", "groom"]
