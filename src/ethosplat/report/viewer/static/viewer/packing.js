// Reads what packing.py writes.
"use strict";

/** Return a packed table's columns, as arrays of numbers. */
async function unpackTable({ rows, units, data }) {
  const text = atob(data);
  const deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const plane = rows * units.length;
  return units.map((unit, column) => {
    const values = new Float64Array(rows);
    for (let row = 0, sum = 0; row < rows; row++) {
      let code = 0;
      for (let byte = 0; byte < 4; byte++) {
        code |= bytes[byte * plane + column * rows + row] << (8 * byte);
      }
      sum += (code >>> 1) ^ -(code & 1);
      values[row] = sum * unit;
    }
    return values;
  });
}

/** Call `visit(index, center, scales, quaternion, opacity, color)` for each unpacked Gaussian. */
function forEachSplat(columns, visit) {
  const [x, y, z, turnX, turnY, turnZ, sizeX, sizeY, sizeZ, opacity, green, red, blue] = columns;
  const [center, scales, axis] = [0, 1, 2].map(() => new vendor.Vector3());
  const quaternion = new vendor.Quaternion();
  for (let i = 0; i < x.length; i++) {
    center.set(x[i], y[i], z[i]);
    scales.set(Math.exp(sizeX[i]), Math.exp(sizeY[i]), Math.exp(sizeZ[i]));
    const angle = axis.set(turnX[i], turnY[i], turnZ[i]).length();
    quaternion.setFromAxisAngle(axis.normalize(), angle);
    const color = { r: green[i] + red[i], g: green[i], b: green[i] + blue[i] };
    visit(i, center, scales, quaternion, opacity[i], color);
  }
}

/** Return the picture in a data URL, ready to draw. */
async function unpackViews(url) {
  const image = new Image();
  image.src = url;
  await image.decode();
  return image;
}
