// The ethogram's lanes of scored bouts, and changing the bout that the current step lies in.
"use strict";

const SCORED_LANE = 30;
const FILED_LANE = 18;
const GRIP = 5; // Pixels within which the pointer takes hold of a bout's edge.

class ScoredLanes {
  constructor(scores, marker, page) {
    const { ethogram, overview } = page;
    Object.assign(this, { scores, marker, page, ethogram, overview, dragged: null });
    byId("bout-behavior").onchange = ({ target }) => this.rename(target.value);
    byId("bout-start").onclick = () => this.trim("first");
    byId("bout-stop").onclick = () => this.trim("stop");
    byId("bout-delete").onclick = () => this.delete();
    this.#allowDragging(ethogram.canvas);
  }

  /** The bout of the current step, unless one is being marked. */
  get current() {
    return this.marker.open ? undefined : boutAt(this.scores.bouts, this.marker.step);
  }

  /** Draw the bouts anew if they have changed. Outside a task, empty lanes are left out. */
  update(task) {
    const { scores } = this, file = scores.state?.labelFile;
    const shown = JSON.stringify([task, this.ethogram.kinds, file, scores.bouts, scores.filed, scores.behaviors]);
    if (shown !== this.shown) {
      this.shown = shown;
      const own = { ...this.#lane("Scored here", SCORED_LANE, scores.bouts), mark: (...at) => this.#mark(...at) };
      this.ethogram.above = [
        (task && task !== "name" || scores.bouts.length) && own,
        file && this.#lane(file, FILED_LANE, scores.filed),
        ["clips", "motifs"].includes(task) && { ...this.#lane("Playing", LANE, []), text: () => "", mark: (...at) => this.#markLoops(...at) },
      ].filter(Boolean);
      this.page.arrangeLanes();
    }
    byId("about-lanes").hidden = Boolean(task) || this.ethogram.above.length > 0;
    refill("bout-behavior", scores.behaviors.map(({ name }) => name), () => scores.behaviors.map(({ name }) => new Option(name, name)));
    this.showCurrent();
    this.ethogram.remark();
  }

  showCurrent() {
    const { current, marker: { open } } = this;
    setText("marking-now", open ? `● Marking ${open.behavior}` : "");
    byId("bout").hidden = !current;
    if (!current) return;
    byId("bout-behavior").value = this.scores.behavior(current.behavior)?.name;
    byId("bout-times").textContent = this.#times(current);
  }

  rename(behavior) {
    const { current, scores } = this;
    const origin = current.origin === "accepted" ? "suggested" : current.origin;
    scores.repaint(`renaming a bout to ${behavior}`, [scores.paint(current, behavior, origin, current.behavior)]);
  }

  delete() {
    const { current, scores } = this;
    if (current) scores.repaint(`deleting a bout of ${current.behavior}`, [scores.paint(current, UNSCORED, "marked", current.behavior)]);
  }

  /** Move the current bout's "first" or "stop" to the current step. */
  trim(edge) {
    if (this.current) this.#move(this.current, edge, this.marker.step);
  }

  /** Go to the start of the next bout in either lane, or with -1 of the one before. */
  visit(way) {
    const { step } = this.marker, starts = [...this.scores.bouts, ...this.scores.filed].map(({ first }) => first);
    const next = way * Math.min(...starts.map((start) => way * start).filter((start) => start > way * step));
    if (Number.isFinite(next)) this.page.player.go(next - this.overview.firstStep);
  }

  /** A bout that touches the edge takes over the steps that this one gives up. */
  #move(bout, edge, step) {
    const { scores } = this, opposite = edge === "first" ? "stop" : "first";
    step = edge === "first" ? Math.min(step, bout.stop - 1) : Math.max(step, bout.first + 1);
    const between = { first: Math.min(step, bout[edge]), stop: Math.max(step, bout[edge]) };
    const heir = scores.bouts.find((other) => other[opposite] === bout[edge] && other.first < other.stop);
    scores.repaint(`moving an edge of ${bout.behavior}`, [bout.first < step && step < bout.stop
      ? scores.paint(between, heir?.behavior ?? UNSCORED, heir?.origin ?? "marked", bout.behavior)
      : scores.paint(between, bout.behavior, bout.origin)]);
  }

  #allowDragging(canvas) {
    const { ethogram, scores, overview: { firstStep } } = this;
    const gripped = ({ offsetX, offsetY }) => {
      if (document.body.dataset.task !== "score" || scores.locked || this.marker.open || offsetY > SCORED_LANE) return null;
      const edges = scores.bouts.flatMap((bout) => ["first", "stop"].map((edge) => (
        { bout, edge, step: bout[edge], off: Math.abs(this.#x(bout[edge]) - offsetX) })));
      // A narrow bout keeps a middle to click on.
      const near = edges.filter(({ bout, off }) => off <= Math.min(GRIP, (this.#x(bout.stop) - this.#x(bout.first)) / 4));
      return near.sort((a, b) => a.off - b.off)[0];
    };
    canvas.addEventListener("pointerdown", (event) => {
      const edge = event.button === 0 && gripped(event);
      this.dragged = edge ? { ...edge, from: event.offsetX } : null;
    });
    canvas.addEventListener("pointermove", (event) => {
      const { dragged } = this;
      canvas.style.cursor = dragged || gripped(event) ? "ew-resize" : "";
      // A click that slips by a pixel moves nothing.
      if (dragged && (dragged.moved ||= Math.abs(event.offsetX - dragged.from) > 2)) {
        dragged.step = firstStep + ethogram.rowAt(event.offsetX);
        ethogram.remark();
      }
    });
    canvas.addEventListener("pointerup", () => {
      if (this.dragged?.moved) this.#move(this.dragged.bout, this.dragged.edge, this.dragged.step);
    });
    canvas.addEventListener("lostpointercapture", () => {
      this.dragged = null;
      ethogram.remark();
    });
  }

  /** Return when a step begins. Steps outside the recording lie at its ends. */
  #seconds(step) {
    const { time, firstStep } = this.overview;
    return time[Math.max(step - firstStep, 0)] ?? this.ethogram.end;
  }

  #x(step) {
    return this.ethogram.x(this.#seconds(step));
  }

  #times({ first, stop, origin }) {
    const from = origin && origin !== "marked" ? `, ${origin}` : "";
    return `${clock(this.#seconds(first), 2)} to ${clock(this.#seconds(stop), 2)}${from}`;
  }

  /** Return the left edge and the width of some steps, or nothing if they are out of sight. */
  #extent({ first, stop }) {
    const { ethogram, overview: { firstStep, time } } = this;
    const [left, right] = [Math.max(this.#x(first), ethogram.left), Math.min(this.#x(stop), ethogram.width)];
    const within = stop > firstStep && first < firstStep + time.length;
    return within && right >= left ? [left, Math.max(right - left, 1.5)] : null;
  }

  #lane(name, height, bouts) {
    const paint = (context, top) => {
      // Where bouts overlap, the shorter one counts.
      for (const bout of bouts.toSorted((a, b) => b.stop - b.first - (a.stop - a.first))) this.#paintBout(context, bout, top, height);
    };
    const text = (row) => {
      const bout = boutAt(bouts, this.overview.firstStep + row);
      return bout ? `${bout.behavior}, ${this.#times(bout)}` : "Not scored";
    };
    return { name, height, paint, text };
  }

  #paintBout(context, bout, top, height) {
    const [left, width] = this.#extent(bout) ?? [];
    if (!width) return;
    context.fillStyle = this.scores.colorOf(bout.behavior);
    const [red, green, blue] = context.fillStyle.match(/\w\w/g).map((pair) => parseInt(pair, 16));
    context.fillRect(left, top + 1, width - (width > 4), height - 2);
    context.fillStyle = 0.3 * red + 0.6 * green + 0.1 * blue > 160 ? COLORS.ink : "white";
    const label = `${bout.origin === "accepted" ? "✓ " : ""}${bout.behavior}`;
    if (context.measureText(label).width < width - 8) context.fillText(label, left + 4, top + height / 2 + 0.5);
  }

  #markLoops(context, top) {
    const { firstStep } = this.overview;
    context.fillStyle = COLORS.accent;
    for (const [first, last] of this.page.player.loops) {
      const [left, width] = this.#extent({ first: firstStep + first, stop: firstStep + last + 1 }) ?? [];
      if (width) context.fillRect(left, top + 1, width, LANE - 2);
    }
  }

  #mark(context, top) {
    const { dragged, marker: { open } } = this;
    const outline = (steps, strokeStyle) => {
      const [left, width] = this.#extent(steps) ?? [];
      if (width) Object.assign(context, { strokeStyle, lineWidth: 2 }).strokeRect(left, top + 1, width, SCORED_LANE - 2);
    };
    if (open) this.#paintBout(context, open, top, SCORED_LANE);
    if (open) outline(open, COLORS.invalid);
    else if (dragged?.moved) outline({ ...dragged.bout, [dragged.edge]: dragged.step }, COLORS.ink);
    else if (this.current && ["score", "clips"].includes(document.body.dataset.task)) outline(this.current, COLORS.ink);
  }
}
