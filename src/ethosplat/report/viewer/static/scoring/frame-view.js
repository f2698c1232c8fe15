// One camera's view, shown large, in which a click finds its pixel of the real frame.
"use strict";

const KEPT_STEPS = 60;
const NO_FRAME = "This camera has no frame at this step. Choose another step.";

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

/** A subclass has `update()` and `draw()`. `part` is the server's name for its views. */
class FrameView {
  constructor(scores, page, { part, canvas, wholeFrames }) {
    Object.assign(this, { scores, page, part, canvas, wholeFrames, camera: 0, loaded: {}, active: false });
    page.views.tiles.forEach(({ parentElement: tile }, number) => {
      tile.classList.toggle("held-out", page.overview.cameras[number].heldOut);
      tile.addEventListener("click", () => this.choose(number));
    });
    wholeFrames.onchange = () => this.enter();
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  enter() {
    const { source, views, player } = this.page, whole = this.wholeFrames.checked ? "/whole" : "";
    Object.assign(this, { active: true, whole, loaded: {} });
    byId("show-views").checked = true;
    views.source = { views: queued((row) => source.ask(`${this.part}/${row}${whole}`), KEPT_STEPS) };
    views.painted = (loaded) => {
      this.loaded = loaded;
      this.update();
    };
    views.load(player.row);
    this.choose(this.camera);
  }

  leave() {
    this.active = false;
    this.page.views.painted = null;
  }

  get cameraName() {
    return this.page.overview.cameras[this.camera].name;
  }

  /** The step that is on show. */
  get step() {
    return this.page.overview.firstStep + this.loaded.row;
  }

  choose(number) {
    this.camera = this.page.overview.cameras[number]?.heldOut === false ? number : this.camera;
    this.page.views.tiles.forEach((tile, own) => { tile.parentElement.ariaCurrent = own === this.camera; });
    this.update();
  }

  visit(camera, step) {
    const { player, overview } = this.page;
    player.go(step - overview.firstStep);
    this.choose(overview.cameras.findIndex(({ name }) => name === camera));
  }

  /** Tell whether a press is to mark the picture. While that still moves, it only stops it. */
  takesPress() {
    if (this.scores.locked || !this.loaded.cameras) return false;
    const { player } = this.page, playing = player.run;
    if (playing) player.pause();
    return !playing;
  }

  /** Return where the pointer is, in shares of the view's side. */
  shares({ offsetX, offsetY }) {
    return [offsetX, offsetY].map((at) => Math.min(Math.max(at / this.canvas.clientWidth, 0), 1));
  }

  /** Return the frame's pixel at some shares, or else say why there is none. */
  pixelAt(shares) {
    const { knots, size, filmed } = this.loaded.cameras[this.camera], pixel = toFrame(knots, shares).map(Math.round);
    if (!filmed) return this.scores.tell(NO_FRAME);
    if (pixel.some((value, axis) => value < 0 || value >= size[axis])) return this.scores.tell("That lies outside the camera’s frame.");
    return pixel;
  }

  /** Draw the chosen camera's part of a strip of views, and return the context if there was one. */
  drawPicture(strip) {
    const { canvas } = this, side = canvas.clientWidth;
    canvas.width = canvas.height = Math.round(side * devicePixelRatio);
    if (!side || !this.loaded.cameras || !strip) return null;
    const context = canvas.getContext("2d"), { height } = strip;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.drawImage(strip, this.camera * height, 0, height, height, 0, 0, side, side);
    return context;
  }

  drawDot(context, pixel, color, radius) {
    const { knots } = this.loaded.cameras[this.camera];
    context.beginPath();
    context.arc(...toView(knots, pixel).map((share) => share * this.canvas.clientWidth), radius, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: color, strokeStyle: "black", lineWidth: 1 }).fill();
    context.stroke();
  }
}
