// What the panels share.
"use strict";

const COLORS = {
  ink: "#1d2530", soft: "#5b6674", rule: "#dde2e8", lane: "#f3f5f8", accent: "#1f5f8b",
  invalid: "#d0432f", backdrop: "#cdd4dc", floor: "#9aa3b1",
};

const byId = (id) => document.getElementById(id);

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Give an element a text, or hide it if that is empty. */
function setText(id, text) {
  Object.assign(byId(id), { hidden: !text, textContent: text });
}

/** Make an element with some properties and children. Text stays text. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(color) {
  const made = element("i", { className: "swatch" });
  made.style.background = color;
  return made;
}

/** Return the index of the number nearest to `value` in a rising array. */
function nearestIndex(rising, value) {
  let [low, high] = [0, rising.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (rising[middle] <= value) low = middle;
    else high = middle;
  }
  return value - rising[low] <= rising[high] - value ? low : high;
}

/** Return the least of 1, 2, 5, 10, 20 and so on that is at least `least`. */
function roundUp(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return Number(([1, 2, 5, 10].find((factor) => factor * power >= least) * power).toPrecision(1));
}

/** Write seconds as minutes and seconds. */
function clock(seconds, decimals) {
  const rounded = Number(seconds.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${Math.floor(rounded / 60)}:${rest}`;
}

/** Return a function that asks for a run of `task`. Calls during one run share the next. */
function coalesced(task) {
  let [last, waiting] = [Promise.resolve(), null];
  function start() {
    waiting = null;
    return task();
  }
  return () => waiting ??= last = last.then(start, start);
}

/**
 * A canvas with a background that is seldom painted, under a mark that often moves.
 * A subclass has `paint(context)`, `mark(context)` and `pick(x, y)`, all in CSS pixels.
 * `pick` gives the `row` to go to and a `text` for it, or nothing. If that row only stands in for
 * the one under the pointer, it gives that one as `asked`.
 */
class Plot {
  constructor(canvas, go) {
    this.canvas = canvas;
    this.background = document.createElement("canvas");
    new ResizeObserver(() => this.repaint()).observe(canvas);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      canvas.onpointermove(event);
    };
    canvas.onpointermove = (event) => {
      const picked = this.pick(event.offsetX, event.offsetY);
      canvas.title = picked?.text ?? "";
      if (picked && event.buttons === 1) go(picked.row, picked.asked);
    };
  }

  repaint() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    if (!this.width || !this.height) return;
    for (const canvas of [this.canvas, this.background]) {
      canvas.width = Math.round(this.width * devicePixelRatio);
      canvas.height = Math.round(this.height * devicePixelRatio);
      const context = canvas.getContext("2d");
      context.scale(devicePixelRatio, devicePixelRatio);
      Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
    }
    this.paint(this.background.getContext("2d"));
    this.remark();
  }

  remark() {
    if (!this.width || !this.height) return;
    const context = this.canvas.getContext("2d");
    context.clearRect(0, 0, this.width, this.height);
    context.drawImage(this.background, 0, 0, this.width, this.height);
    this.mark(context);
  }
}
