// A sample of the steps on two components of the embedding, colored by behavior.
"use strict";

const MAP_MARGIN = 9;

class EmbeddingMap extends Plot {
  /** `held` lists the rows that can be shown, unless all can. They are drawn larger. */
  constructor(canvas, overview, held, go) {
    super(canvas, go);
    this.overview = overview;
    [this.rows, ...this.components] = overview.map;
    const included = new Set(held);
    this.points = Array.from(this.rows.keys());
    this.held = this.points.filter((point) => included.has(this.rows[point]));
    this.choices = held ? this.held : this.points;
    this.axes = [0, Math.min(1, this.components.length - 1)];
    this.current = null;
  }

  /** Mark a step's leading components, or nothing if it has none. */
  show(embedding) {
    this.current = embedding;
    this.remark();
  }

  /** Return the pixel of a pose, given a function from a component's number to its value. */
  #pixel(valueOf) {
    const [across, upward] = this.axes.map((component, axis) => {
      const [low, high] = this.bounds[axis];
      return high > low ? Math.min(Math.max((valueOf(component) - low) / (high - low), 0), 1) : 0.5;
    });
    return [
      MAP_MARGIN + across * (this.width - 2 * MAP_MARGIN),
      MAP_MARGIN + (1 - upward) * (this.height - 2 * MAP_MARGIN),
    ];
  }

  #dot(context, [x, y], radius) {
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
  }

  paint(context) {
    const { behavior, behaviors } = this.overview;
    // The few most extreme steps lie on the edge, or they would squeeze the rest.
    this.bounds = this.axes.map((component) => {
      const sorted = this.components[component].slice().sort();
      const spared = Math.floor(sorted.length / 1000);
      return [sorted[spared], sorted.at(-1 - spared)];
    });
    this.pixels = this.points.map((point) => this.#pixel((n) => this.components[n][point]));
    const fill = (point, radius) => {
      context.fillStyle = behaviors[behavior[this.rows[point]]]?.color ?? COLORS.accent;
      this.#dot(context, this.pixels[point], radius);
      context.fill();
    };
    context.globalAlpha = this.held.length ? 0.3 : 0.6;
    for (const point of this.points) fill(point, this.points.length > 1000 ? 1.5 : 2.5);
    Object.assign(context, { globalAlpha: 1, strokeStyle: COLORS.ink, lineWidth: 0.75 });
    for (const point of this.held) {
      fill(point, 3);
      context.stroke();
    }
  }

  mark(context) {
    if (!this.current) return;
    this.#dot(context, this.#pixel((number) => this.current[number]), 6.5);
    for (const [strokeStyle, lineWidth] of [["white", 5], [COLORS.ink, 2.5]]) {
      Object.assign(context, { strokeStyle, lineWidth }).stroke();
    }
  }

  pick(x, y) {
    if (!this.choices.length) return null;
    const distance = (point) => Math.hypot(this.pixels[point][0] - x, this.pixels[point][1] - y);
    const nearest = (points) => points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const point = nearest(this.choices), row = this.rows[point];
    const asked = distance(point) > REACH ? this.rows[nearest(this.points)] : row;
    return { row, asked, text: describe(this.overview, row) };
  }
}
