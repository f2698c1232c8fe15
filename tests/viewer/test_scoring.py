"""Scoring in a browser, as a person does it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from small_project import FPS
from viewer.acting import CENTER, EXTENT_MM, START, TRUTH
from viewer.scorer import on_disk

from ethosplat.project.plan import Recording
from ethosplat.report.viewer.page import STATIC
from ethosplat.rig import pinhole

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("viewer")]
KEYS = ["g", "r", "0", "w"]  # Stillness is no behavior of the scorer's.
NAMES = np.array(["groom", "rear", "other", "walk"])


def by_step(bouts):
    return {step: name for first, stop, name, _ in bouts for step in range(first, stop)}


def test_from_no_labels_to_a_time_budget_though_the_server_is_killed(acted, tab, state):
    truth, sheet = TRUTH["a"], acted.project.sheet.read_bytes()

    def score(edges):
        for step in edges:
            scorer.step_to(step)
            scorer.press(
                *[KEYS[truth[step]]] * int(step == START or truth[step] != truth[step - 1])
            )

    with acted.served() as server:
        scorer = tab(server.address)
        page = scorer.page
        scorer.says("#next", "Add your behaviors")
        assert page.is_hidden("#budget")
        scorer.add("groom", "rear", "walk")
        score([START, 30, 60, 90, 105])
        # The open bout is on the disk before any key has ended it.
        expect(page.locator("#marking-now")).to_be_visible()
        scorer.until("scores.state.bouts.at(-1)?.[1] === 106")
        server.kill()
        assert server.wait() == -9
    assert by_step(on_disk(acted)) == {step: NAMES[truth[step]] for step in range(START, 106)}
    score([120, 150, 179])
    scorer.press("Escape")
    scorer.says("#unsaved", "not saved yet. The server does not answer")
    page.close()

    with acted.served() as again:
        assert again.address == server.address
        scorer = tab(again.address.partition("#")[0])
        page = scorer.page
        assert by_step(scorer.saved(acted)) == {s: NAMES[truth[s]] for s in range(START, 180)}
        scorer.says("#next", "To apply your scored bouts")

        def score_meanwhile(job):
            if job == "fit_behavior":
                scorer.mark(KEYS[truth[185]], 185, 195)
                scorer.saved(acted)

        learning = {"fit_behavior", "behavior", "validate", "pictures", "report"}
        assert {job.split("/")[0] for job in acted.run(before_job=score_meanwhile)} == learning
        scorer.says("#budget-source", "by the classifier of the last run")
        assert "fit_behavior" in acted.run() and not acted.run()
        scorer.says("#next", "Correct the classifier under Clips")
        shown = dict(text.split() for text in page.locator("#budget-list span").all_inner_texts())
        shares = {name: float(text.removesuffix("%")) for name, text in shown.items()}
        true = dict(zip(NAMES, 100 * np.bincount(truth[START:]) / len(truth[START:]), strict=True))
        assert shares == pytest.approx(true, abs=4)
        unscored = pd.read_csv(acted.project.folder("b") / "behavior.csv").behavior
        assert (unscored == NAMES[TRUTH["b"]]).mean() > 0.85
        page.check("#show-model")
        scorer.go(225)
        scorer.says("#behavior", NAMES[truth[225]])

        page.click("#tasks [data-task=clips]")
        clips = []
        while not clips or clips[-1][0] == "a":
            scorer.says("#clip-place", f"Clip {len(clips) + 1} of")
            clips.append(scorer.clip())
            guess = page.inner_text("#clip-guess strong")
            scorer.press("Enter" if clips[-1][0] == "a" else "r" if guess == "walk" else "w")
        corrected = "rear" if guess == "walk" else "walk"
        assert scorer.saved(acted, "b") == [(*clips[-1][1:], corrected, "suggested")]
        accepted = by_step(bout for bout in on_disk(acted) if bout[3] == "accepted")
        assert set(accepted) == {s for _, *edges in clips[:-1] for s in range(*edges)} != set()
        scorer.press("Control+z")
        assert scorer.saved(acted, "b") == [] and scorer.clip() == clips[-1]
        page.close()
    assert acted.project.sheet.read_bytes() == sheet


def test_bouts_are_marked_while_it_plays_and_then_changed(acted, tab, serve):
    with serve(acted.root, "a") as viewer:
        scorer = tab(viewer.address, splats=True)
        page = scorer.page
        scorer.add("<b>dig</b>")
        scorer.go(20)
        scorer.press("b", "Space")
        page.wait_for_function("Number(document.body.dataset.step) >= 24")
        scorer.press("Space")
        scorer.arrive(stop := scorer.ask("player.row") + START)
        assert scorer.animal().any() and scorer.picture("#views canvas").any()
        scorer.go(200)  # A jump ends a bout.
        assert scorer.saved(acted) == [(20, stop + 1, "<b>dig</b>", "marked")]
        assert page.locator("main b").count() == 0
        scorer.press("Control+z")
        assert scorer.saved(acted) == []
        page.close()

        scorer = tab(viewer.address)
        page = scorer.page
        scorer.add("groom", "rear")
        scorer.mark("g", 20, 40)
        scorer.step_to(60)
        scorer.press("r")
        scorer.step_to(90)  # Too far, so back.
        scorer.until("scores.state.bouts.at(-1)[1] === 91")
        scorer.step_to(80)
        scorer.press("r")

        def bouts():
            return [bout[:3] for bout in scorer.saved(acted)]

        marked = [(20, 40, "groom"), (40, 60, "other"), (60, 80, "rear")]
        assert bouts() == marked
        scorer.go(65)
        scorer.press("[")
        page.select_option("#bout-behavior", "groom")
        assert bouts() == [(20, 40, "groom"), (40, 65, "other"), (65, 80, "groom")]
        scorer.point("#ethogram", scorer.ask(f"ethogram.x({80 / FPS})"), 15)
        page.mouse.down()
        scorer.point("#ethogram", scorer.ask(f"ethogram.x({120.5 / FPS})"), 15)
        page.mouse.up()
        scorer.click("#ethogram", scorer.ask(f"ethogram.x({50.5 / FPS})"), 15)
        scorer.arrive(50)
        scorer.press("Delete")
        assert bouts() == [(20, 40, "groom"), (65, 120, "groom")]
        scorer.press(*["Control+z"] * 5, "Control+Shift+z")
        assert bouts() == marked


def test_two_tabs_and_an_editor_keep_each_others_work(acted, tab, serve):
    with serve(acted.root, "a") as viewer:
        one, two = tab(viewer.address), tab(viewer.address)
        one.add("groom", "rear")
        two.says("#behavior-list", "rear")
        one.mark("g", 20, 60)
        two.mark("r", 30, 40)
        two.saved(acted)
        text = (file := acted.project.scored("a")).read_text()
        file.write_text(text + "9,8,dig\n")
        one.press("Control+z")
        one.says("#unsaved", "line 5: the bout runs from 9 to 8")
        file.write_text(text + "8,9,dig\n")
        assert [bout[:3] for bout in one.saved(acted)] == [(30, 40, "rear"), (120, 135, "dig")]
        two.page.get_by_label("The key for dig").press_sequentially("d")
        two.page.get_by_title("Rename rear").click()
        two.page.get_by_label("A new name for rear").fill("stand up")
        two.press("Enter")
        two.mark("d", 135, 140)
        assert [bout[:3] for bout in two.saved(acted)] == [(30, 40, "stand up"), (120, 140, "dig")]
        assert acted.project.behaviors.read_text() == "behavior,key\ngroom,g\nstand up,r\ndig,d\n"


def test_motifs_are_named_and_merged_while_their_bouts_loop(acted, tab, serve):
    motif = Recording.load(acted.project, "a").open("behavior").read("motif")
    with serve(acted.root, "a") as viewer:
        scorer = tab(viewer.address, "motifs")
        for number, name in ((1, "=rest"), (3, "=Rest")):
            scorer.page.get_by_label(f"The name of motif {number}").press_sequentially(name)
            scorer.press("Enter", "ArrowDown")
            row, loops = scorer.ask("[player.row, player.loops]")
            assert {motif[row], *(m for a, b in loops for m in motif[a : b + 1])} == {number - 1}
        share = np.isin(motif, [0, 2]).mean()
        scorer.says("#budget-list", f"=rest {share:.0%}")
        scorer.says("#next", "To apply your motif names")
        scorer.page.click("#play")
        assert "fit_behavior" not in acted.run()
        found = pd.read_csv(acted.project.folder("a") / "behavior.csv").behavior
        assert (found == "'=rest").mean() == pytest.approx(share)
        expect(scorer.page.locator("#next")).not_to_contain_text("To apply")


def test_a_click_in_a_view_is_a_fix_in_the_real_frame(acted, tab, serve):
    camera = Recording.load(acted.project, "a").cameras()[2]
    points = CENTER + np.array([[0, 0, 0], [25, -30, 20]])
    shares = pinhole.project(*pinhole.aim([camera], CENTER, EXTENT_MM, 1), points)[0]
    with serve(acted.root, "a", step=30) as viewer:
        scorer = tab(viewer.address, "fix")
        page = scorer.page
        page.uncheck("#fix-try")
        page.fill("#fix-steps", "5")
        page.click("#views button:nth-child(3)")
        scorer.until("parts.fix.loaded.cameras")
        side = page.locator("#fix-view").bounding_box()["width"]
        for (x, y), button in zip(side * shares, ("left", "right"), strict=True):
            page.click("#fix-view", position={"x": x, "y": y}, button=button)
        scorer.says("#next", "To apply your mask fixes")
        scorer.says("#saved", "All saved")
        rows = pd.read_csv(acted.project.fixes)
        assert rows.iloc[:, :5].to_numpy().tolist() == [
            ["a", camera.name, 30, 35, action] for action in ("click", "avoid")
        ]
        assert np.abs(rows[["x", "y"]] - camera.project(points)).max(axis=None) < 0.65
        scorer.press("Control+z")
        scorer.says("#saved", "All saved")
        assert pd.read_csv(acted.project.fixes).action.tolist() == ["click"]
        page.close()
    assert [job for job in acted.run() if job.startswith("masks")] == ["masks/a/0"]


def test_neither_a_link_to_look_nor_the_reports_content_can_write(acted, tab, serve):
    script = """<p>page</p><script src="../viewer/canvas.js"></script><script>
        document.title = typeof byId;
        try { document.title += localStorage.length } catch {}</script>"""
    for name in ("skins/a.html", "recordings/a.html", "viewer/canvas.js"):
        (file := acted.project.pages / name).parent.mkdir()
        shutil.copyfile(STATIC / name, file) if name.endswith("js") else file.write_text(script)
    with serve(acted.root, "a") as viewer:
        looker = tab(viewer.address.partition("#")[0])
        looker.says("#locked", "only for looking")
        looker.mark("0", 20, 30)
        assert looker.page.evaluate("localStorage.length") == 0
        looker.page.close()

        page = tab(viewer.address).page
        assert "key" not in page.url and page.evaluate("localStorage.length") == 1
        base = viewer.address.partition("viewer.html")[0]
        for name, title in (("recordings/a.html", ""), ("skins/a.html", "function")):
            page.goto(base + name)
            assert (page.inner_text("p"), page.title()) == ("page", title)
    assert not acted.project.scored("a").exists()
