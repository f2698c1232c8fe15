// The floor from above, on which outlines are drawn, chosen, moved and reshaped with the mouse.
"use strict";

const KIND_COLORS = { zone: "#0072b2", object: "#d55e00", wall: "#1d2530" };
const GRIP_PX = 7; // Within so many, the pointer is on a handle or a line. A shorter drag is a click.
const TICK_PX = 70; // The least between two lines of the grid.
const PATH_POINTS = 6000;
const ZOOM_PER_PX = 1.0015; // Of the wheel's travel.

class FloorMap {
  /**
   * `owner` has the `entries`, each with the outline that is `shown`, the `chosen` one, the `tool`
   * and `locked`. It hears `choose(entry)`, `drawn(outline)`, `moved(outline)` and `pointed(text)`.
   */
  constructor(canvas, owner) {
    Object.assign(this, { canvas, owner, floor: null, drag: null, corners: [], pointer: null, row: 0 });
    this.tester = document.createElement("canvas").getContext("2d");
    new ResizeObserver(() => this.draw()).observe(canvas);
    canvas.onpointerdown = (event) => this.floor && event.button === 0 && this.#press(event);
    canvas.onpointermove = (event) => this.floor && this.#move(event);
    canvas.onpointerup = () => this.#release();
    canvas.onpointercancel = () => this.cancel();
    canvas.ondblclick = () => this.close();
    canvas.addEventListener("wheel", (event) => this.floor && this.#zoom(event), { passive: false });
  }

  /** `floor` has any `image` and its `bounds`, the animal's `places` by row, and its `extent`. */
  open(floor) {
    const stride = Math.ceil(floor.places.length / PATH_POINTS);
    this.floor = floor;
    this.path = new Path2D();
    floor.places.forEach((place, row) => {
      if (place && row % stride === 0) this.path[floor.places[row - stride] ? "lineTo" : "moveTo"](...place);
    });
    this.fit();
  }

  /** Show the whole picture, or without one the path. */
  fit() {
    const { bounds, places, extent } = this.floor, known = places.filter(Boolean);
    const [low, high] = bounds ? [[bounds[0], bounds[2]], [bounds[1], bounds[3]]] : boxOf(known.length ? known : [[0, 0]]);
    this.center = low.map((value, axis) => (value + high[axis]) / 2);
    this.sides = low.map((value, axis) => high[axis] - value + (bounds ? 0 : 2 * extent));
    this.draw();
  }

  /** Finish the polygon that is being drawn. */
  close() {
    const { corners } = this;
    if (corners.length < 3) return;
    this.corners = [];
    this.owner.drawn({ shape: "polygon", points: corners, radius: null });
  }

  cancel() {
    Object.assign(this, { drag: null, corners: [] });
    this.draw();
  }

  /** Pixels to a millimeter. */
  get #scale() {
    return Math.min(this.canvas.clientWidth / this.sides[0], this.canvas.clientHeight / this.sides[1]);
  }

  toPixel([x, y]) {
    const { canvas, center } = this;
    return [canvas.clientWidth / 2 + (x - center[0]) * this.#scale, canvas.clientHeight / 2 - (y - center[1]) * this.#scale];
  }

  #toFloor({ offsetX, offsetY }) {
    const { canvas, center } = this;
    return [center[0] + (offsetX - canvas.clientWidth / 2) / this.#scale, center[1] - (offsetY - canvas.clientHeight / 2) / this.#scale];
  }

  #touches(a, b) {
    return between(a, b) * this.#scale < GRIP_PX;
  }

  /** Return the entry whose line is at a point, or else the smallest around it. A wall is only its line. */
  #entryAt(point) {
    const { tester } = this, area = ({ shown }) => sidesOf(shown).reduce((a, b) => a * b);
    const entries = this.owner.entries.toSorted((a, b) => area(a) - area(b));
    tester.lineWidth = 2 * GRIP_PX / this.#scale;
    return entries.find(({ shown }) => tester.isPointInStroke(pathOf(shown), ...point))
      ?? entries.find(({ shown }) => shown.kind !== "wall" && tester.isPointInPath(pathOf(shown), ...point));
  }

  #press(event) {
    const { owner, corners } = this, from = this.#toFloor(event);
    this.canvas.setPointerCapture(event.pointerId);
    document.activeElement.blur(); // A name that was being typed belongs to the outline that was chosen.
    if (owner.tool === "polygon") {
      if (corners.length > 2 && this.#touches(from, corners[0])) this.close();
      else if (!corners.length || !this.#touches(from, corners.at(-1))) corners.push(from);
    } else if (owner.tool) {
      this.drag = { from, change: (to) => spanned(owner.tool, from, to), isNew: true };
    } else {
      const handle = owner.chosen ? handlesOf(owner.chosen.shown).findIndex((point) => this.#touches(from, point)) : -1;
      if (handle < 0) owner.choose(this.#entryAt(from));
      const shown = !owner.locked && owner.chosen?.shown;
      this.drag = { from, change: shown && ((to) => (handle < 0 ? shifted(shown, from, to) : reshaped(shown, handle, to))) };
    }
    this.draw();
  }

  #move(event) {
    const { drag } = this, to = this.pointer = this.#toFloor(event);
    if (drag && !drag.change) this.center = this.center.map((value, axis) => value + drag.from[axis] - to[axis]);
    else if (drag && (drag.outline || !this.#touches(drag.from, to))) drag.outline = drag.change(to);
    const place = `x ${to[0].toFixed(1)}, y ${to[1].toFixed(1)} mm`;
    this.owner.pointed(drag?.outline ? `${place} · ${sizeText(drag.outline)}` : place);
    if (drag || this.corners.length) this.draw();
  }

  #release() {
    const { drag } = this;
    this.drag = null;
    if (drag?.outline) this.owner[drag.isNew ? "drawn" : "moved"](drag.outline);
    this.draw();
  }

  #zoom(event) {
    event.preventDefault();
    const at = this.#toFloor(event), { extent } = this.floor, longer = Math.max(...this.sides);
    const factor = Math.min(Math.max(ZOOM_PER_PX ** event.deltaY, extent / 4 / longer), 200 * extent / longer);
    this.sides = this.sides.map((side) => side * factor);
    this.center = this.center.map((value, axis) => at[axis] + (value - at[axis]) * factor);
    this.draw();
  }

  draw() {
    const { canvas, floor, owner, drag } = this;
    if (!floor || !canvas.clientWidth) return;
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    const context = canvas.getContext("2d"), [left, top] = this.toPixel([0, 0]);
    const toPixels = new DOMMatrix([this.#scale, 0, 0, -this.#scale, left, top]);
    const stroke = (path, strokeStyle, lineWidth, dashes = []) => {
      const placed = new Path2D();
      placed.addPath(path, toPixels);
      context.setLineDash(dashes);
      Object.assign(context, { strokeStyle, lineWidth, lineJoin: "round" }).stroke(placed);
    };
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "middle", textAlign: "center" });
    if (floor.image) {
      const [x, x2, y, y2] = floor.bounds;
      context.drawImage(floor.image, ...this.toPixel([x, y2]), (x2 - x) * this.#scale, (y2 - y) * this.#scale);
    }
    this.#drawGrid(context);
    if (byId("zone-path").checked) stroke(this.path, "#ffd60099", 1);
    const outlines = owner.entries.map((entry) => {
      const chosen = entry === owner.chosen;
      return { ...(chosen && !drag?.isNew && drag?.outline) || entry.shown, chosen, dashed: !entry.placed || entry.replaced };
    });
    if (drag?.isNew && drag.outline) outlines.push({ ...drag.outline, kind: owner.kind });
    if (this.corners.length) outlines.push({ shape: "polygon", points: [...this.corners, this.pointer ?? this.corners[0]], kind: owner.kind, chosen: true });
    for (const outline of outlines) {
      const color = KIND_COLORS[outline.kind], [[x, y], [x2, y2]] = boxOf(handlesOf(outline));
      stroke(pathOf(outline), "white", 4);
      stroke(pathOf(outline), color, 2, outline.dashed ? [6, 5] : []);
      const above = outline.kind === "object", [across, down] = this.toPixel([(x + x2) / 2, above ? y2 : (y + y2) / 2]);
      if (outline.name && outline.kind !== "wall") this.#tag(context, outline.name, [across, down - 16 * above], color);
      for (const point of outline.chosen ? handlesOf(outline) : []) this.#dot(context, point, color);
    }
    if (floor.places[this.row]) this.#dot(context, floor.places[this.row], "#ffd600");
  }

  #drawGrid(context) {
    const { clientWidth: width, clientHeight: height } = this.canvas, step = roundUp(TICK_PX / this.#scale);
    const [low, high] = [{ offsetX: 0, offsetY: height }, { offsetX: width, offsetY: 0 }].map((corner) => this.#toFloor(corner));
    for (const axis of [0, 1]) {
      for (let count = Math.ceil(low[axis] / step); count * step < high[axis]; count++) {
        const value = Number((count * step).toPrecision(9)), at = this.toPixel([value, value])[axis];
        context.fillStyle = "#ffffff55";
        context.fillRect(...axis ? [0, at, width, 1] : [at, 0, 1, height]);
        this.#tag(context, String(value), axis ? [22, at] : [at, height - 10], COLORS.soft);
      }
    }
  }

  #tag(context, text, [x, y], color) {
    const { width } = context.measureText(text);
    Object.assign(context, { fillStyle: "#ffffffcc" }).fillRect(x - width / 2 - 3, y - 8, width + 6, 16);
    Object.assign(context, { fillStyle: color }).fillText(text, x, y);
  }

  #dot(context, point, fillStyle) {
    context.setLineDash([]);
    context.beginPath();
    context.arc(...this.toPixel(point), 5, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle, strokeStyle: "white", lineWidth: 1.5 }).fill();
    context.stroke();
  }
}
