// The splats in 3D, in the floor frame and in millimeters. It draws only when something changed.
"use strict";

const TEXTURE_WIDTH = 2048; // Spark keeps splats in whole rows of this many.

class SplatScene extends Orbit {
  constructor(canvas, { extent, slots, keypoints }) {
    super(canvas, extent);
    // These make Spark draw as the pipeline's renderer does.
    this.spark = new vendor.SparkRenderer({
      renderer: this.renderer, autoUpdate: false, enableLod: false, accumExtSplats: true,
      sortRadial: false, preBlurAmount: 0.3, blurAmount: 0, maxStdDev: 3.33, minAlpha: 1 / 255,
    });
    const words = 4 * TEXTURE_WIDTH * Math.ceil(slots / TEXTURE_WIDTH);
    const extArrays = [new Uint32Array(words), new Uint32Array(words)];
    this.splats = new vendor.ExtSplats({ extArrays, numSplats: slots });
    this.body = new vendor.SplatMesh({ extSplats: this.splats });
    this.keypoints = new vendor.Group();
    this.keypoints.renderOrder = 1;
    keypoints.forEach((name, number) => {
      const color = new vendor.Color().setHSL(number / keypoints.length, 1, 0.5);
      this.keypoints.add(sphere(extent / 90, color, name));
    });
    this.scene.add(this.spark, this.body, this.keypoints);
    this.next = null;
    canvas.onpointermove = (event) => { canvas.title = this.#named(event.offsetX, event.offsetY); };
  }

  /** Show a step, and call `drawn()` in the very frame that it appears. */
  async show(step, drawn) {
    this.next = { ...step, drawn, columns: step.splats && await unpackTable(step.splats) };
    await this.draw();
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

  async render() {
    await this.body.initialized;
    await new Promise(requestAnimationFrame);
    const step = this.next;
    this.next = null;
    if (step) this.#place(step);
    this.arrange();
    // Slots do not correspond between steps, so each step must be sorted before it is drawn.
    await this.spark.update({ scene: this.scene, camera: this.camera });
    this.fit();
    this.renderer.render(this.scene, this.camera);
    step?.drawn();
  }

  #place({ pose, columns, keypoints = [] }) {
    for (const array of this.splats.extArrays) array.fill(0);
    if (pose) {
      forEachSplat(columns, (...splat) => this.splats.setSplat(...splat));
      const { position, quaternion } = this.body;
      new vendor.Matrix4().set(...pose).decompose(position, quaternion, new vendor.Vector3());
      this.track(position, Math.atan2(pose[4], pose[0]));
    }
    for (const texture of this.splats.textures) texture.needsUpdate = true;
    this.body.updateVersion();
    this.keypoints.children.forEach((marker, number) => {
      const place = keypoints[number];
      marker.visible = Boolean(place);
      if (place) marker.position.set(...place);
    });
  }
}
