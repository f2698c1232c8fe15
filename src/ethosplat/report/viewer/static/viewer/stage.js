// The splats in 3D, in the floor frame and in millimeters. It draws only when something changed.
"use strict";

const DISTANCE = 1.7; // From the animal at first, in crop extents.
const TEXTURE_WIDTH = 2048; // Spark keeps splats in whole rows of this many.

class Stage {
  constructor(canvas, { extent, slots, keypoints }) {
    this.extent = extent;
    this.square = roundUp(extent / 12);
    this.renderer = new vendor.WebGLRenderer({ canvas, preserveDrawingBuffer: true });
    this.renderer.setClearColor(COLORS.backdrop);
    this.camera = new vendor.PerspectiveCamera(30, 1, extent / 100, extent * 100);
    this.camera.up.set(0, 0, 1);
    this.controls = new vendor.OrbitControls(this.camera, canvas);
    Object.assign(this.controls, { minDistance: extent / 4, maxDistance: extent * 12 });

    // These make Spark draw as the pipeline's renderer does.
    this.spark = new vendor.SparkRenderer({
      renderer: this.renderer, autoUpdate: false, enableLod: false, accumExtSplats: true,
      sortRadial: false, preBlurAmount: 0.3, blurAmount: 0, maxStdDev: 3.33, minAlpha: 1 / 255,
    });
    const words = 4 * TEXTURE_WIDTH * Math.ceil(slots / TEXTURE_WIDTH);
    const extArrays = [new Uint32Array(words), new Uint32Array(words)];
    this.splats = new vendor.ExtSplats({ extArrays, numSplats: slots });
    this.body = new vendor.SplatMesh({ extSplats: this.splats });
    this.floor = floorGrid(extent, this.square);
    this.keypoints = new vendor.Group();
    this.keypoints.renderOrder = 1;
    keypoints.forEach((name, number) => {
      this.keypoints.add(bead(name, extent / 90, number / keypoints.length));
    });
    this.scene = new vendor.Scene().add(this.floor, this.spark, this.body, this.keypoints);

    this.following = true;
    this.center = new vendor.Vector3(0, 0, extent / 6);
    this.heading = null;
    this.next = null;
    this.draw = coalesced(() => this.#draw());
    this.reset();
    this.controls.addEventListener("change", this.draw);
    new ResizeObserver(this.draw).observe(canvas);
    canvas.addEventListener("webglcontextrestored", this.draw);
    canvas.onpointermove = (event) => { canvas.title = this.#named(event.offsetX, event.offsetY); };
  }

  /** Show a step, and resolve once it is drawn. */
  async show(step) {
    this.next = { ...step, columns: step.splats && await unpackTable(step.splats) };
    await this.draw();
  }

  /** Look at the animal from its front left. */
  reset() {
    const azimuth = (this.heading ?? 0) + 1.1;
    const direction = new vendor.Vector3(Math.cos(azimuth), Math.sin(azimuth), 0.5);
    this.#look(direction, DISTANCE * this.extent);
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

  /** Return the names of the keypoints near a pixel. */
  #named(x, y) {
    const { clientWidth, clientHeight } = this.renderer.domElement;
    return this.keypoints.children.filter(({ visible, position }) => {
      const seen = position.clone().project(this.camera);
      const off = [(1 + seen.x) * clientWidth / 2 - x, (1 - seen.y) * clientHeight / 2 - y];
      return this.keypoints.visible && visible && Math.hypot(...off) < 9;
    }).map(({ name }) => name).join(", ");
  }

  async #draw() {
    await this.body.initialized;
    await new Promise(requestAnimationFrame);
    const step = this.next;
    this.next = null;
    if (step) this.#place(step);
    this.floor.position.copy(this.controls.target).setZ(0);
    this.floor.scale.setScalar(Math.max(1, this.controls.getDistance() / this.extent / DISTANCE));
    this.scene.updateMatrixWorld();
    // Slots do not correspond between steps, so each step must be sorted before it is drawn.
    await this.spark.update({ scene: this.scene, camera: this.camera });
    this.#fit();
    this.renderer.render(this.scene, this.camera);
  }

  #fit() {
    const canvas = this.renderer.domElement;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight]
      .map((side) => Math.max(1, Math.round(side * Math.min(devicePixelRatio, 2))));
    if (width === canvas.width && height === canvas.height) return;
    this.renderer.setSize(width, height, false);
    this.camera.aspect = width / height;
    this.camera.zoom = Math.min(1, this.camera.aspect / 1.3);
    this.camera.updateProjectionMatrix();
  }

  #place({ pose, columns, keypoints = [] }) {
    for (const array of this.splats.extArrays) array.fill(0);
    if (pose) {
      forEachSplat(columns, (...splat) => this.splats.setSplat(...splat));
      const { position, quaternion } = this.body;
      new vendor.Matrix4().set(...pose).decompose(position, quaternion, new vendor.Vector3());
      // The view keeps its height, or the floor would bob.
      const shift = position.clone().sub(this.center).setZ(0);
      this.center.add(shift);
      if (this.following) this.#pan(shift);
      const first = this.heading === null;
      this.heading = Math.atan2(pose[4], pose[0]);
      if (first) this.reset();
    }
    for (const texture of this.splats.textures) texture.needsUpdate = true;
    this.body.updateVersion();
    keypoints.forEach((place, number) => {
      const marker = this.keypoints.children[number];
      marker.visible = place !== null;
      if (place) marker.position.set(...place);
    });
  }
}

/** Return a small ball that shows through the body. */
function bead(name, radius, hue) {
  const color = new vendor.Color().setHSL(hue, 1, 0.5);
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
