"""The viewer's scoring, driven as a person does."""

import pandas as pd
from playwright.sync_api import expect
from small_project import FPS
from viewer.driving import Viewer

NO_WEBGL = """{
    const { prototype } = HTMLCanvasElement, own = prototype.getContext;
    prototype.getContext = function (kind) { return kind === "2d" ? own.call(this, kind) : null; };
}"""


class Scorer(Viewer):
    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def step_to(self, step):
        """Step there by the arrows, which is no jump."""
        now = self.ask("player.row + player.overview.firstStep")
        arrow, (tens, ones) = (
            "ArrowRight" if step > now else "ArrowLeft",
            divmod(abs(step - now), 10),
        )
        self.press(*[f"Shift+{arrow}"] * tens, *[arrow] * ones)
        self.arrive(step)

    def choose(self, task):
        self.page.click(f"#tasks [data-task='{task}']")

    def add(self, *names):
        for name in names:
            self.page.fill("#new-behavior", name)
            self.press("Enter")

    def mark(self, key, first, stop):
        self.go(first)
        self.press(key)
        self.step_to(stop)
        self.press(key)

    def says(self, selector, words):
        expect(self.page.locator(selector)).to_contain_text(words)

    def until(self, code):
        """Wait for a condition on the scoring's parts, even while another recording opens."""
        self.page.wait_for_function(
            f"""() => document.body?.dataset.scoring && scoring.then((all) => window.all = all)
                && window.all && (({{ page, scores, marker, parts }}) => {code})(all)"""
        )

    def saved(self, lab, name="a"):
        """Return the file's bouts in steps, once the page says that all is saved."""
        self.says("#saved", "All saved")
        return on_disk(lab, name)

    def clip(self):
        """Wait for a clip to play, and return its recording and steps."""
        self.until("page.player.loops.length && page.player.run")
        ((first, last),), start = self.ask("[player.loops, player.overview.firstStep]")
        return self.page.input_value("#recording"), start + first, start + last + 1


def on_disk(lab, name="a"):
    rows = pd.read_csv(lab.project.scored(name)).itertuples()
    return [(round(r.start * FPS), round(r.stop * FPS), r.behavior, r.origin) for r in rows]
