// Fixing masks: boxes and clicks in a camera's view, which are saved in its real frame's pixels.
"use strict";

const MARK_COLORS = { box: "#ffd600", click: "#28dc8c", avoid: "#ff5a46" };
const LEAST_BOX = 0.03; // Of the view's side. A smaller drag is a click.

class Fixing extends FrameView {
  constructor(scores, page) {
    super(scores, page, { part: "masked", canvas: byId("fix-view"), wholeFrames: byId("fix-whole") });
    Object.assign(this, { tried: {}, drag: null });
    byId("fix-try").onchange = () => this.update();
    byId("fix-steps").onchange = () => this.#prompt && this.#change("the length of a fix", [], []);
    this.#listen(this.canvas);
  }

  get #prompt() {
    return this.scores.prompts.find(({ camera, start }) => camera === this.cameraName && start === this.step);
  }

  update() {
    if (!this.active) return;
    const { prompts } = this.scores, field = byId("fix-steps");
    if (this.#prompt && document.activeElement !== field) field.value = this.#prompt.stop - this.#prompt.start;
    refill("fix-list", prompts, () => prompts.map((prompt) => this.#row(prompt)));
    this.#try();
    this.draw();
  }

  #row({ camera, start, stop, marks }) {
    const { scores } = this;
    const steps = stop > start + 1 ? `steps ${start} to ${stop - 1}` : `step ${start}`;
    const show = element("button", { className: "press" }, `${camera}, ${steps}`);
    show.onclick = () => this.visit(camera, start);
    const change = { kind: "prompt", recording: scores.recording, camera, start, stop, add: [], remove: [] };
    const remove = element("button", { className: "plain writes", title: "Remove this fix" }, "×");
    remove.onclick = () => scores.change("removing a fix", [{ ...change, remove: marks }], [{ ...change, add: marks }]);
    return element("div", { className: "row" }, show, remove);
  }

  #listen(canvas) {
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => {
      if (!this.takesPress()) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = { from: this.shares(event), to: this.shares(event), avoid: event.shiftKey || event.button === 2 };
    };
    canvas.onpointermove = (event) => {
      if (!this.drag) return;
      this.drag.to = this.shares(event);
      this.draw();
    };
    canvas.onpointerup = () => {
      const { drag } = this;
      this.drag = null;
      if (drag && this.loaded.cameras) this.#mark(drag);
      this.draw();
    };
  }

  #mark({ from, to, avoid }) {
    const { knots, size, filmed } = this.loaded.cameras[this.camera], marks = this.#prompt?.marks ?? [];
    const isBox = from.every((share, axis) => Math.abs(share - to[axis]) > LEAST_BOX);
    const { tell } = this.scores;
    if (!filmed) return tell(NO_FRAME);
    if (isBox) {
      const corners = [from, to, [from[0], to[1]], [to[0], from[1]]].map((at) => toFrame(knots, at));
      const box = [Math.min, Math.max].flatMap((end) => size.map((side, axis) => (
        Math.min(Math.max(Math.round(end(...corners.map((corner) => corner[axis]))), 0), side))));
      const old = marks.filter(([action, at]) => action === "box" && String(at) !== String(box));
      return this.#change("a box", [["box", box]], old);
    }
    const pixel = this.pixelAt(from);
    if (!pixel) return undefined;
    if (avoid && !marks.length) return tell("First drag a box around the animal, or click on it.");
    if (marks.some(([, at]) => String(at) === String(pixel))) return undefined;
    return this.#change("a point", [[avoid ? "avoid" : "click", pixel]], []);
  }

  #change(text, add, remove) {
    const { scores, page: { overview } } = this, start = this.step, field = byId("fix-steps");
    if (!field.reportValidity()) return;
    const stop = Math.min(start + (field.valueAsNumber || 1), overview.firstStep + overview.time.length);
    const place = { kind: "prompt", recording: scores.recording, camera: this.cameraName, start };
    scores.change(text, [{ ...place, stop, add, remove }], [{ ...place, stop: this.#prompt?.stop ?? stop, add: remove, remove: add }]);
  }

  /** What a trial of the fix that is on show depends on, or nothing if none is to be shown. */
  get #trial() {
    const wanted = byId("fix-try").checked && this.#prompt && !this.page.player.run;
    return wanted ? JSON.stringify([this.loaded.row, this.whole, this.cameraName, this.#prompt.marks]) : null;
  }

  /** Have SAM2 mask the frame by its saved marks. That takes seconds, so one trial runs at a time. */
  async #try() {
    const trial = this.#trial, isNew = trial && trial !== this.tried.trial;
    byId("fix-trying").textContent = isNew ? "(trying…)" : "";
    if (!isNew || this.trying || this.scores.outbox.waiting.length) return;
    this.trying = true;
    const { views, problem } = await this.page.source.ask(`masked/${this.loaded.row}${this.whole}/tried`)
      .catch((error) => ({ problem: error.message }));
    Object.assign(this, { tried: { trial, strip: views && await unpackViews(views) }, trying: false });
    if (problem) this.scores.tell(`The fix cannot be tried. ${problem}`);
    this.update();
  }

  draw() {
    const { canvas, loaded, drag } = this, side = canvas.clientWidth;
    const context = this.drawPicture(this.tried.trial === this.#trial && this.tried.strip || loaded.strip);
    if (!context) return;
    const { knots } = loaded.cameras[this.camera];
    const outline = (corners) => {
      context.beginPath();
      for (const [x, y] of corners) context.lineTo(x * side, y * side);
      context.closePath();
      Object.assign(context, { strokeStyle: MARK_COLORS.box, lineWidth: 1.5 }).stroke();
    };
    const cornersOf = ([x, y, x2, y2]) => [[x, y], [x2, y], [x2, y2], [x, y2]];
    for (const [action, pixels] of this.#prompt?.marks ?? []) {
      if (action === "box") outline(cornersOf(pixels).map((corner) => toView(knots, corner)));
      else this.drawDot(context, pixels, MARK_COLORS[action], 4);
    }
    if (drag) outline(cornersOf([...drag.from, ...drag.to]));
  }
}
