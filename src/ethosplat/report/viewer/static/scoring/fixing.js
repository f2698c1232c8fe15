// Fixing masks: boxes and clicks in a camera's view, which are saved in its real frame's pixels.
"use strict";

const MARK_COLORS = { box: "#ffd600", click: "#28dc8c", avoid: "#ff5a46" };
const LEAST_BOX = 0.03; // Of the view's side. A smaller drag is a click.
const KEPT_STEPS = 60;

/** Return the frame's pixel at some shares of a view's side, from a square of such pixels. */
function toFrame(knots, shares) {
  const [x, y] = shares.map((share) => share * (knots.length - 1));
  const [column, row] = [x, y].map((value) => Math.min(Math.max(Math.floor(value), 0), knots.length - 2));
  const mix = (a, b, share) => a.map((value, axis) => value + (b[axis] - value) * share);
  const [upper, lower] = [row, row + 1].map((own) => mix(knots[own][column], knots[own][column + 1], x - column));
  return mix(upper, lower, y - row);
}

/** Invert `toFrame`, by Newton's method. */
function toView(knots, [x, y]) {
  let [u, v] = [0.5, 0.5];
  for (let round = 0; round < 6; round++) {
    const [here, across, down] = [[u, v], [u + 1e-3, v], [u, v + 1e-3]].map((at) => toFrame(knots, at));
    const [[a, c], [b, d]] = [across, down].map((there) => there.map((value, axis) => (value - here[axis]) / 1e-3));
    const [dx, dy] = [x - here[0], y - here[1]];
    [u, v] = [u + (d * dx - b * dy) / (a * d - b * c), v + (a * dy - c * dx) / (a * d - b * c)];
    if (!Number.isFinite(u + v)) return [-1, -1];
  }
  return [u, v];
}

class Fixing {
  constructor(scores, page) {
    Object.assign(this, { scores, page, canvas: byId("fix-view"), camera: 0, loaded: {}, tried: {}, drag: null, active: false });
    page.views.tiles.forEach(({ parentElement: tile }, number) => {
      tile.classList.toggle("held-out", page.overview.cameras[number].heldOut);
      tile.addEventListener("click", () => this.#choose(number));
    });
    page.views.painted = (loaded) => {
      this.loaded = loaded;
      this.update();
    };
    byId("fix-whole").onchange = () => this.enter();
    byId("fix-try").onchange = () => this.update();
    byId("fix-steps").onchange = () => this.#prompt && this.#change("the length of a fix", [], []);
    new ResizeObserver(() => this.#draw()).observe(this.canvas);
    this.#listen(this.canvas);
  }

  enter() {
    const { source, views, player } = this.page, whole = byId("fix-whole").checked ? "/whole" : "";
    Object.assign(this, { active: true, whole });
    byId("show-views").checked = true;
    views.source = { views: queued((row) => source.ask(`masked/${row}${whole}`), KEPT_STEPS) };
    views.load(player.row);
    this.#choose(this.camera);
  }

  leave() {
    this.active = false;
  }

  get #name() {
    return this.page.overview.cameras[this.camera].name;
  }

  get #step() {
    return this.page.overview.firstStep + this.loaded.row;
  }

  get #prompt() {
    return this.scores.prompts.find(({ camera, start }) => camera === this.#name && start === this.#step);
  }

  update() {
    if (!this.active) return;
    const { prompts } = this.scores, field = byId("fix-steps");
    if (this.#prompt && document.activeElement !== field) field.value = this.#prompt.stop - this.#prompt.start;
    refill("fix-list", prompts, () => prompts.map((prompt) => this.#row(prompt)));
    this.#try();
    this.#draw();
  }

  #row({ camera, start, stop, marks }) {
    const { scores, page: { player, overview } } = this;
    const steps = stop > start + 1 ? `steps ${start} to ${stop - 1}` : `step ${start}`;
    const show = element("button", { className: "press" }, `${camera}, ${steps}`);
    show.onclick = () => {
      player.go(start - overview.firstStep);
      this.#choose(overview.cameras.findIndex(({ name }) => name === camera));
    };
    const change = { kind: "prompt", recording: scores.recording, camera, start, stop, add: [], remove: [] };
    const remove = element("button", { className: "plain writes", title: "Remove this fix" }, "×");
    remove.onclick = () => scores.change("removing a fix", [{ ...change, remove: marks }], [{ ...change, add: marks }]);
    return element("div", { className: "row" }, show, remove);
  }

  #choose(number) {
    this.camera = this.page.overview.cameras[number].heldOut ? this.camera : number;
    this.page.views.tiles.forEach((tile, own) => { tile.parentElement.ariaCurrent = own === this.camera; });
    this.update();
  }

  #listen(canvas) {
    const shares = ({ offsetX, offsetY }) => [offsetX, offsetY].map((at) => Math.min(Math.max(at / canvas.clientWidth, 0), 1));
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => {
      if (this.scores.locked || !this.loaded.cameras) return;
      // The picture is still moving, so this click only stops it.
      if (this.page.player.run) return this.page.player.pause();
      canvas.setPointerCapture(event.pointerId);
      this.drag = { from: shares(event), to: shares(event), avoid: event.shiftKey || event.button === 2 };
    };
    canvas.onpointermove = (event) => {
      if (!this.drag) return;
      this.drag.to = shares(event);
      this.#draw();
    };
    canvas.onpointerup = () => {
      const { drag } = this;
      this.drag = null;
      if (drag && this.loaded.cameras) this.#mark(drag);
      this.#draw();
    };
  }

  #mark({ from, to, avoid }) {
    const { knots, size, filmed } = this.loaded.cameras[this.camera], marks = this.#prompt?.marks ?? [];
    const isBox = from.every((share, axis) => Math.abs(share - to[axis]) > LEAST_BOX);
    const pixel = toFrame(knots, from).map(Math.round), { tell } = this.scores;
    if (!filmed) return tell("This camera has no frame at this step. Choose another step.");
    if (isBox) {
      const corners = [from, to, [from[0], to[1]], [to[0], from[1]]].map((at) => toFrame(knots, at));
      const box = [Math.min, Math.max].flatMap((end) => size.map((side, axis) => (
        Math.min(Math.max(Math.round(end(...corners.map((corner) => corner[axis]))), 0), side))));
      const old = marks.filter(([action, at]) => action === "box" && String(at) !== String(box));
      return this.#change("a box", [["box", box]], old);
    }
    if (pixel.some((value, axis) => value < 0 || value >= size[axis])) return tell("That lies outside the camera’s frame.");
    if (avoid && !marks.length) return tell("First drag a box around the animal, or click on it.");
    if (marks.some(([, at]) => String(at) === String(pixel))) return undefined;
    return this.#change("a point", [[avoid ? "avoid" : "click", pixel]], []);
  }

  #change(text, add, remove) {
    const { scores, page: { overview } } = this, start = this.#step, field = byId("fix-steps");
    if (!field.reportValidity()) return;
    const stop = Math.min(start + (field.valueAsNumber || 1), overview.firstStep + overview.time.length);
    const place = { kind: "prompt", recording: scores.recording, camera: this.#name, start };
    scores.change(text, [{ ...place, stop, add, remove }], [{ ...place, stop: this.#prompt?.stop ?? stop, add: remove, remove: add }]);
  }

  /** What a trial of the fix that is on show depends on, or nothing if none is to be shown. */
  get #trial() {
    const wanted = byId("fix-try").checked && this.#prompt && !this.page.player.run;
    return wanted ? JSON.stringify([this.loaded.row, this.whole, this.#name, this.#prompt.marks]) : null;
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

  #draw() {
    const { canvas, loaded, drag } = this, side = canvas.clientWidth;
    canvas.width = canvas.height = Math.round(side * devicePixelRatio);
    if (!side || !loaded.cameras || !loaded.strip) return;
    const context = canvas.getContext("2d"), { knots } = loaded.cameras[this.camera];
    const strip = this.tried.trial === this.#trial && this.tried.strip || loaded.strip, { height } = strip;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.drawImage(strip, this.camera * height, 0, height, height, 0, 0, side, side);
    const outline = (corners) => {
      context.beginPath();
      for (const [x, y] of corners) context.lineTo(x * side, y * side);
      context.closePath();
      Object.assign(context, { strokeStyle: MARK_COLORS.box, lineWidth: 1.5 }).stroke();
    };
    const cornersOf = ([x, y, x2, y2]) => [[x, y], [x2, y], [x2, y2], [x, y2]];
    for (const [action, pixels] of this.#prompt?.marks ?? []) {
      if (action === "box") {
        outline(cornersOf(pixels).map((corner) => toView(knots, corner)));
        continue;
      }
      context.beginPath();
      context.arc(...toView(knots, pixels).map((share) => share * side), 4, 0, 2 * Math.PI);
      Object.assign(context, { fillStyle: MARK_COLORS[action], strokeStyle: "black", lineWidth: 1 }).fill();
      context.stroke();
    }
    if (drag) outline(cornersOf([...drag.from, ...drag.to]));
  }
}
