// A camera that orbits an animal on a floor, in the floor frame and in millimeters.
"use strict";

const DISTANCE = 1.7; // From the animal at first, in extents.
const ROOM = 3; // How much farther the camera stands for each millimeter by which a group spreads.

/** A subclass fills `scene`, and has `render()`, which `draw()` asks for. */
class Orbit {
  constructor(canvas, extent, options = {}) {
    this.extent = extent;
    this.square = roundUp(extent / 12);
    this.renderer = new vendor.WebGLRenderer({ canvas, preserveDrawingBuffer: true, ...options });
    this.renderer.setClearColor(COLORS.backdrop);
    this.camera = new vendor.PerspectiveCamera(30, 1, extent / 100, extent * 100);
    this.camera.up.set(0, 0, 1);
    this.controls = new vendor.OrbitControls(this.camera, canvas);
    Object.assign(this.controls, { minDistance: extent / 4, maxDistance: extent * 12 });
    this.floor = floorGrid(extent, this.square);
    this.scene = new vendor.Scene().add(this.floor);

    this.following = true;
    this.center = new vendor.Vector3(0, 0, extent / 6);
    this.heading = null;
    this.fitting = DISTANCE * extent; // The distance from which all that is followed is in view.
    this.draw = coalesced(() => this.render());
    this.reset();
    this.controls.addEventListener("change", this.draw);
    new ResizeObserver(this.draw).observe(canvas);
    canvas.addEventListener("webglcontextrestored", this.draw);
  }

  /** Look at the animal from its front left. */
  reset() {
    const azimuth = (this.heading ?? 0) + 1.1;
    const direction = new vendor.Vector3(Math.cos(azimuth), Math.sin(azimuth), 0.5);
    this.#look(direction, this.fitting);
  }

  /** Look at the animal from the direction of a place. */
  lookFrom(place) {
    this.#look(new vendor.Vector3(...place).sub(this.center), this.controls.getDistance());
  }

  #look(direction, distance) {
    this.controls.target.copy(this.center);
    this.camera.position.copy(this.center).add(direction.setLength(distance));
    this.controls.update();
  }

  /** Keep the animal in the middle, or leave the view where it is. */
  follow(following) {
    this.following = following;
    if (following) this.#pan(this.center.clone().sub(this.controls.target));
    this.draw();
  }

  #pan(shift) {
    this.camera.position.add(shift);
    this.controls.target.add(shift);
  }

  /** Take note of where the animal is and which way it faces, and how far from there any others are. */
  track(position, heading, spread = 0) {
    // The view keeps its height, or the floor would bob.
    const shift = position.clone().sub(this.center).setZ(0);
    this.center.add(shift);
    if (this.following) this.#pan(shift);
    const fitting = DISTANCE * this.extent + ROOM * spread, { target } = this.controls;
    if (this.following) this.camera.position.sub(target).multiplyScalar(fitting / this.fitting).add(target);
    this.fitting = fitting;
    this.controls.maxDistance = Math.max(this.controls.maxDistance, 2 * fitting);
    const first = this.heading === null;
    this.heading = heading;
    if (first) this.reset();
  }

  /** Put the floor under the view. */
  arrange() {
    this.floor.position.copy(this.controls.target).setZ(0);
    this.floor.scale.setScalar(Math.max(1, this.controls.getDistance() / this.extent / DISTANCE));
    this.scene.updateMatrixWorld();
  }

  /** Match the canvas's pixels to its size on the page. */
  fit() {
    const canvas = this.renderer.domElement;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight]
      .map((side) => Math.max(1, Math.round(side * Math.min(devicePixelRatio, 2))));
    if (width === canvas.width && height === canvas.height) return;
    this.renderer.setSize(width, height, false);
    this.camera.aspect = width / height;
    this.camera.zoom = Math.min(1, this.camera.aspect / 1.3);
    this.camera.updateProjectionMatrix();
  }
}

/** Return a small ball that shows through the body. */
function sphere(radius, color, name = "") {
  const material = new vendor.MeshBasicMaterial({ color, depthTest: false, transparent: true });
  const ball = new vendor.Mesh(new vendor.SphereGeometry(radius, 12, 8), material);
  return Object.assign(ball, { name, visible: false });
}

/** Return a patch of floor that fades outward. Its lines stay put when it is moved. */
function floorGrid(extent, square) {
  const material = new vendor.ShaderMaterial({
    side: vendor.DoubleSide,
    transparent: true,
    depthWrite: false,
    uniforms: {
      square: { value: square },
      color: { value: new vendor.Color(COLORS.floor).convertLinearToSRGB() },
    },
    vertexShader: `
      uniform float square;
      varying vec2 cell, offset;
      void main() {
        cell = (modelMatrix * vec4(position, 1.0)).xy / square;
        offset = 2.0 * uv - 1.0;
        gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.0);
      }`,
    fragmentShader: `
      uniform vec3 color;
      varying vec2 cell, offset;
      void main() {
        vec2 pixels = abs(fract(cell - 0.5) - 0.5) / fwidth(cell);
        float line = 1.0 - min(min(pixels.x, pixels.y), 1.0);
        gl_FragColor = vec4(color, line * (1.0 - smoothstep(0.2, 1.0, length(offset))));
      }`,
  });
  const floor = new vendor.Mesh(new vendor.PlaneGeometry(3 * extent, 3 * extent), material);
  floor.renderOrder = -1;
  return floor;
}
