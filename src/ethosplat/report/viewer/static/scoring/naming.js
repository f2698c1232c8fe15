// Naming a group's animals: a click on one says which it is, and is saved in the real frame's pixels.
"use strict";

class Naming extends FrameView {
  constructor(scores, page) {
    super(scores, page, { part: "members", canvas: byId("name-view"), wholeFrames: byId("name-whole") });
    const { members, own, clickStep } = page.overview.group;
    Object.assign(this, { members, chosen: own });
    byId("name-choices").append(...members.map(({ name, color }, number) => {
      const button = element("button", { className: "press" }, swatch(color), name);
      button.onclick = () => this.#pick(number);
      return element("div", { className: "row" }, element("kbd", {}, number + 1), button);
    }));
    byId("name-apart").hidden = clickStep === null;
    byId("name-apart").onclick = () => page.player.go(clickStep - page.overview.firstStep);
    byId("name-clearest").onclick = () => page.player.go(this.#clearest - page.overview.firstStep);
    this.canvas.onpointerdown = (event) => event.button === 0 && this.takesPress() && this.#click(event);
  }

  /** Go to the next doubtful stretch, or with -1 to the one before. */
  move(way) {
    this.page.groupBar.move(way);
  }

  /** Return what a key does: a member's number chooses its name. */
  action(key) {
    return this.members[key - 1] && (() => this.#pick(key - 1));
  }

  update() {
    if (!this.active) return;
    const { clicks } = this.scores;
    byId("name-choices").querySelectorAll("button").forEach((button, number) => { button.ariaPressed = number === this.chosen; });
    byId("name-clearest").hidden = this.#clearest === null;
    refill("name-list", clicks, () => clicks.map((click) => this.#row(click)));
    this.draw();
  }

  draw() {
    const context = this.drawPicture(this.loaded.strip);
    for (const { recording, camera, step, pixel } of context ? this.scores.clicks : []) {
      if (camera === this.cameraName && step === this.step) this.drawDot(context, pixel, this.#colorOf(recording), 6);
    }
  }

  /** The step at which a click settles most of the doubtful stretch on show, if there is one. */
  get #clearest() {
    return this.page.groupBar.current?.click_step ?? null;
  }

  #colorOf(recording) {
    return this.members.find(({ name }) => name === recording).color;
  }

  #pick(number) {
    this.chosen = number;
    this.update();
  }

  #click(event) {
    const pixel = this.pixelAt(this.shares(event)), { name } = this.members[this.chosen], { step } = this;
    if (pixel) this.#change(`the click on ${name}`, name, step, () => [{ camera: this.cameraName, step, pixel }]);
  }

  /** Save what `changed(clicks)` makes of a member's clicks at one step. */
  #change(text, recording, step, changed) {
    const clicks = this.scores.clicks.filter((click) => click.recording === recording && click.step === step);
    const place = { kind: "clicks", recording, step };
    this.scores.change(text, [{ ...place, clicks: changed(clicks) }], [{ ...place, clicks }]);
  }

  #row({ recording, camera, step, shownAs }) {
    const effect = !shownAs ? "" : shownAs === recording ? "as outlined" : `outlined as ${shownAs} until the next run`;
    const show = element("button", { className: "press" }, swatch(this.#colorOf(recording)), `${recording}, step ${step}`,
      element("small", { className: "soft" }, [camera, effect].filter(Boolean).join(", ")));
    show.onclick = () => this.visit(camera, step);
    const remove = element("button", { className: "plain writes", title: "Remove this click" }, "×");
    remove.onclick = () => this.#change("removing a click", recording, step, (clicks) => clicks.filter((click) => click.camera !== camera));
    return element("div", { className: "row" }, show, remove);
  }
}
