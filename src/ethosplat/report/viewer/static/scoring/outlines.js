// Circles, rectangles and polygons in millimeters of the floor frame, as `config/zones.csv` has them.
"use strict";

const between = ([x, y], [x2, y2]) => Math.hypot(x2 - x, y2 - y);

/** Return the points by which an outline is reshaped. */
function handlesOf({ shape, points, radius }) {
  const [[x, y], [x2, y2] = []] = points;
  if (shape === "circle") return [[x + radius, y], [x, y + radius], [x - radius, y], [x, y - radius]];
  return shape === "rectangle" ? [[x, y], [x2, y], [x2, y2], [x, y2]] : points;
}

/** Return a circle across two points, or a rectangle with them as opposite corners. */
function spanned(shape, from, to) {
  if (shape === "rectangle") return { shape, points: [from, to], radius: null };
  return { shape, points: [[(from[0] + to[0]) / 2, (from[1] + to[1]) / 2]], radius: between(from, to) / 2 };
}

/** Return an outline with one handle somewhere else. The opposite one stays. */
function reshaped(outline, handle, to) {
  if (outline.shape === "polygon") return { ...outline, points: outline.points.with(handle, to) };
  const opposite = handlesOf(outline)[(handle + 2) % 4];
  const end = outline.shape === "circle" ? opposite.with(handle % 2, to[handle % 2]) : to;
  return { ...outline, ...spanned(outline.shape, opposite, end) };
}

function shifted(outline, from, to) {
  return { ...outline, points: outline.points.map((point) => point.map((value, axis) => value + to[axis] - from[axis])) };
}

/** Return the least and the greatest x and y. */
function boxOf(points) {
  return [Math.min, Math.max].map((end) => [0, 1].map((axis) => points.reduce((most, point) => end(most, point[axis]), points[0][axis])));
}

function sidesOf(outline) {
  const [low, high] = boxOf(handlesOf(outline));
  return [high[0] - low[0], high[1] - low[1]];
}

function pathOf(outline) {
  const path = new Path2D();
  if (outline.shape === "circle") path.arc(...outline.points[0], outline.radius, 0, 2 * Math.PI);
  else for (const point of handlesOf(outline)) path.lineTo(...point);
  path.closePath();
  return path;
}

function sizeText(outline) {
  const [width, height] = sidesOf(outline).map((side) => Number(side.toPrecision(3)));
  return outline.shape === "circle" ? `${width} mm across` : `${width} × ${height} mm`;
}
