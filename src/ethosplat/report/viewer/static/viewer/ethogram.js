// A lane for each behavior and motif over time, with a cursor at the current step.
"use strict";

const LANE = 14;
const LANE_GAP = 8;
const AXIS = 20;
const REACH = 4; // Pixels within which a click finds a step of its lane.

class Ethogram extends Plot {
  /** `held` lists the rows that can be shown, unless all can. */
  constructor(canvas, overview, held, go) {
    super(canvas, go);
    const { time, fps } = overview;
    Object.assign(this, { overview, held, time, row: 0, above: [], kinds: ["contacts", "behaviors", "motifs"] });
    [this.from, this.end] = [time[0], time.at(-1) + 1 / fps];
    this.duration = this.span = this.end - this.from;
    this.arrange();
  }

  /**
   * Lay out the lanes, with the model's of some `kinds`. Each lane `above` those has a `name`,
   * a `height`, `paint(context, top, { left, edges })`, `text(row)`, and maybe `mark(context, top)`.
   */
  arrange() {
    const { canvas, overview, held } = this, { time, reason, behavior, motif } = overview;
    const lanesOf = (kinds, found) =>
      kinds.map((kind, number) => ({ ...kind, has: (row) => found[row] === number }));
    const included = new Set(held);
    const marks = [
      { name: "invalid", color: COLORS.invalid, has: (row) => reason[row] > 0, solid: true },
      { name: "in this excerpt", color: COLORS.ink, has: (row) => included.has(row), solid: true },
    ].filter((lane) => time.some((_, row) => lane.has(row)));
    if (overview.group) marks.unshift(identityLane(overview));
    const found = {
      contacts: overview.group ? contactLanes(overview) : [],
      behaviors: lanesOf(overview.behaviors, behavior),
      motifs: lanesOf(overview.motifs, motif),
    };
    const groups = [this.above, ...this.kinds.map((kind) => found[kind]), marks];
    this.lanes = [];
    this.bottom = 0;
    for (const group of groups.filter((lanes) => lanes.length)) {
      if (this.lanes.length) this.bottom += LANE_GAP;
      for (const lane of group) {
        this.lanes.push({ height: LANE, ...lane, top: this.bottom });
        this.bottom += this.lanes.at(-1).height;
      }
    }
    canvas.parentElement.style.height = `${this.bottom + AXIS}px`;
    this.repaint();
  }

  /** Show so many seconds around the current step. */
  zoom(seconds) {
    this.span = Math.min(seconds, this.duration);
    this.#turn(0.5);
  }

  show(row) {
    this.row = row;
    if (this.time[row + 1] <= this.from) this.#turn(0.9);
    else if (this.time[row] >= this.from + this.span) this.#turn(0.1);
    else this.remark();
  }

  /** Move the window, so that the current step lies at a share of its width. */
  #turn(share) {
    const from = this.time[this.row] - share * this.span;
    this.from = Math.max(this.time[0], Math.min(from, this.end - this.span));
    this.repaint();
  }

  x(seconds) {
    return this.left + (seconds - this.from) / this.span * (this.width - this.left);
  }

  /** Return the row that lasts through a place on the axis. */
  rowAt(x) {
    const share = Math.min(Math.max((x - this.left) / (this.width - this.left), 0), 0.9999);
    const seconds = this.from + share * this.span;
    const row = nearestIndex(this.time, seconds);
    return this.time[row] > seconds ? Math.max(row - 1, 0) : row;
  }

  paint(context) {
    const widest = Math.max(0, ...this.lanes.map(({ name }) => context.measureText(name).width));
    this.left = Math.ceil(Math.min(widest, Math.max(this.width / 7, 95))) + 26;
    const edges = Array.from({ length: this.width - this.left + 1 },
      (_, column) => this.rowAt(this.left + column));
    for (const lane of this.lanes) this.#paintLane(context, lane, edges);

    const least = 80 * this.span / (this.width - this.left);
    const tick = least > 20 ? 60 * roundUp(Math.max(least / 60, 0.5)) : roundUp(least);
    Object.assign(context, { fillStyle: COLORS.soft, textAlign: "center" });
    for (let n = Math.ceil(this.from / tick); this.x(n * tick) < this.width - 22; n++) {
      context.fillRect(Math.round(this.x(n * tick)), this.bottom, 1, 4);
      const decimals = Math.max(0, -Math.floor(Math.log10(tick)));
      context.fillText(clock(n * tick, decimals), this.x(n * tick), this.bottom + 13);
    }
  }

  /** Make each pixel as dark as the share of its rows in the lane. One row is enough if `solid`. */
  #paintLane(context, { name, color, has, solid, top, height, paint }, edges) {
    let label = name;
    for (let kept = name.length; context.measureText(label).width > this.left - 26; kept--) {
      label = `${name.slice(0, kept)}…`;
    }
    context.fillStyle = COLORS.ink;
    context.fillText(label, 16, top + height / 2 + 0.5);
    context.fillStyle = COLORS.lane;
    context.fillRect(this.left, top + 1, this.width, height - 2);
    if (paint) return paint(context, top, { left: this.left, edges });
    context.fillStyle = color;
    context.fillRect(0, top + 2, 10, 10);
    for (let column = 0; column + 1 < edges.length; column++) {
      const [first, stop] = rowsOfColumn(edges, column);
      let count = 0;
      for (let row = first; row < stop; row++) count += has(row);
      if (!count) continue;
      context.globalAlpha = solid ? 1 : count / (stop - first);
      context.fillRect(this.left + column, top + 1, 1, LANE - 2);
    }
    context.globalAlpha = 1;
  }

  mark(context) {
    for (const { mark, top } of this.lanes) mark?.(context, top);
    const middle = this.x(this.time[this.row] + 0.5 / this.overview.fps);
    const x = Math.min(Math.round(middle), this.width - 1);
    // A wider line would seem to split the bout under it.
    context.fillStyle = COLORS.ink;
    context.fillRect(x, 0, 1, this.bottom);
    context.fill(new Path2D(`M${x + 0.5} ${this.bottom - 1}l5 8h-10z`));
  }

  /** Prefer a step of the lane under the pointer. An excerpt's count from any distance. */
  pick(x, y) {
    if (x < this.left - REACH) return null;
    const lane = this.lanes.find(({ top, height }) => y >= top && y < top + height);
    if (lane?.text) return { row: this.rowAt(x), text: lane.text(this.rowAt(x)) };
    const [first, under, last] = [-REACH, 0, REACH].map((shift) => this.rowAt(x + shift));
    const near = this.held ?? Array.from({ length: last - first + 1 }, (_, n) => first + n);
    const own = near.filter((row) => lane?.has(row));
    const choices = own.length ? own : near;
    const row = choices[nearestIndex(choices, under)];
    const asked = (row < first || row > last) && !near.includes(under) ? under : row;
    return { row, asked, text: describe(this.overview, row) };
  }
}

/** Return the first row that a column of pixels shows and the one after its last, from the rows at the columns' edges. */
function rowsOfColumn(edges, column) {
  return [edges[column], Math.max(edges[column + 1] + (column + 2 === edges.length), edges[column] + 1)];
}

/** Say when a row is, and what happens in it. */
function describe({ firstStep, time, reason, reasons, behavior, behaviors }, row) {
  const what = reasons[reason[row]] || behaviors[behavior[row]]?.name;
  return `Step ${firstStep + row}, ${clock(time[row], 2)}${what ? `: ${what}` : ""}`;
}
