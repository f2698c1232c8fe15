// The splats in 3D, in the floor frame and in millimeters. It draws only when something changed.
"use strict";

const TEXTURE_WIDTH = 2048; // Spark keeps splats in whole rows of this many.
const TAG_HEIGHT = 0.16; // Of a name above its animal's center, in extents.
const TAG_LINE = 21; // Pixels, by which a name gives way to another.

/** One animal's splats. In a group it is a `member`, and has a tag with its name. */
class Body {
  constructor(slots, member, own) {
    const words = 4 * TEXTURE_WIDTH * Math.ceil(slots / TEXTURE_WIDTH);
    const extArrays = [new Uint32Array(words), new Uint32Array(words)];
    this.splats = new vendor.ExtSplats({ extArrays, numSplats: slots });
    this.mesh = new vendor.SplatMesh({ extSplats: this.splats });
    Object.assign(this, { member, own, place: null });
    if (!member) return;
    this.tag = element("span", { className: own ? "tag own" : "tag", hidden: true });
    this.tag.style.setProperty("--color", member.color);
    byId("name-tags").append(this.tag);
  }

  /** An invalid step has no `pose`, but may have a rough `place`. */
  set({ pose, columns, place, reason }) {
    for (const array of this.splats.extArrays) array.fill(0);
    if (pose) {
      forEachSplat(columns, (...splat) => this.splats.setSplat(...splat));
      new vendor.Matrix4().set(...pose).decompose(this.mesh.position, this.mesh.quaternion, new vendor.Vector3());
    }
    for (const texture of this.splats.textures) texture.needsUpdate = true;
    this.mesh.updateVersion();
    this.place = pose ? this.mesh.position : this.member && place && new vendor.Vector3(...place);
    this.tag?.replaceChildren(this.own ? "" : swatch(this.member.color), memberLabel(this.member), reason ? `: ${reason}` : "");
  }
}

class SplatScene extends Orbit {
  constructor(canvas, { extent, slots, keypoints, group }) {
    super(canvas, extent);
    // These make Spark draw as the pipeline's renderer does.
    this.spark = new vendor.SparkRenderer({
      renderer: this.renderer, autoUpdate: false, enableLod: false, accumExtSplats: true,
      sortRadial: false, preBlurAmount: 0.3, blurAmount: 0, maxStdDev: 3.33, minAlpha: 1 / 255,
    });
    const partners = group?.members.filter(({ finished }, number) => finished && number !== group.own) ?? [];
    this.bodies = [new Body(slots, group?.members[group.own], true), ...partners.map((member) => new Body(slots, member, false))];
    this.keypoints = new vendor.Group();
    this.keypoints.renderOrder = 1;
    keypoints.forEach((name, number) => {
      const color = new vendor.Color().setHSL(number / keypoints.length, 1, 0.5);
      this.keypoints.add(sphere(extent / 90, color, name));
    });
    this.scene.add(this.spark, ...this.bodies.map(({ mesh }) => mesh), this.keypoints);
    Object.assign(this, { next: null, wholeGroup: true });
    canvas.onpointermove = (event) => { canvas.title = this.#named(event.offsetX, event.offsetY); };
  }

  /** Show a step, and call `drawn()` in the very frame that it appears. */
  async show(step, drawn) {
    const bodies = await Promise.all(this.bodies.map(async ({ member, own }) => {
      const body = own ? step : step.partners?.[member.name] ?? {};
      return { ...body, columns: body.splats && await unpackTable(body.splats) };
    }));
    this.next = { bodies, keypoints: step.keypoints, drawn };
    await this.draw();
  }

  /** Keep the whole group in view, or only the opened animal. */
  frame(wholeGroup) {
    this.wholeGroup = wholeGroup;
    this.#keepUp(this.heading);
    this.draw();
  }

  /** Return where a point is drawn, in the page's pixels, and whether it lies before the camera. */
  #seen(point) {
    const { clientWidth, clientHeight } = this.renderer.domElement, { x, y, z } = point.clone().project(this.camera);
    return { x: (1 + x) * clientWidth / 2, y: (1 - y) * clientHeight / 2, ahead: z < 1 };
  }

  /** Return the names of the keypoints near a pixel. */
  #named(x, y) {
    return this.keypoints.children.filter(({ visible, position }) => {
      const seen = this.#seen(position);
      return this.keypoints.visible && visible && Math.hypot(seen.x - x, seen.y - y) < 9;
    }).map(({ name }) => name).join(", ");
  }

  async render() {
    await Promise.all(this.bodies.map(({ mesh }) => mesh.initialized));
    await new Promise(requestAnimationFrame);
    const step = this.next;
    this.next = null;
    if (step) this.#place(step);
    this.arrange();
    // Slots do not correspond between steps, so each step must be sorted before it is drawn.
    await this.spark.update({ scene: this.scene, camera: this.camera });
    this.fit();
    this.renderer.render(this.scene, this.camera);
    this.#placeTags();
    step?.drawn();
  }

  #place({ bodies, keypoints = [] }) {
    this.bodies.forEach((body, number) => body.set(bodies[number]));
    const [{ pose }] = bodies;
    this.#keepUp(pose ? Math.atan2(pose[4], pose[0]) : this.heading ?? 0);
    this.keypoints.children.forEach((marker, number) => {
      const place = keypoints[number];
      marker.visible = Boolean(place);
      if (place) marker.position.set(...place);
    });
  }

  #keepUp(heading) {
    const places = this.bodies.filter(({ place, own }) => place && (own || this.wholeGroup)).map(({ place }) => place);
    if (!places.length) return;
    const middle = new vendor.Box3().setFromPoints(places).getCenter(new vendor.Vector3());
    this.track(middle, heading, Math.max(...places.map((place) => place.distanceTo(middle))));
  }

  /** Put each name above its animal, and higher still where it would cover a lower one. A line leads down to it. */
  #placeTags() {
    const shown = this.bodies.filter(({ tag }) => tag).flatMap(({ tag, place }) => {
      const seen = place && this.#seen(place.clone().setZ(place.z + TAG_HEIGHT * this.extent));
      tag.hidden = !seen?.ahead;
      return tag.hidden ? [] : [{ tag, width: tag.offsetWidth, center: this.#seen(place).y, ...seen }];
    }).sort((a, b) => b.y - a.y);
    shown.forEach((own, number) => {
      const under = shown.slice(0, number).filter(({ x, width }) => Math.abs(x - own.x) < (width + own.width) / 2);
      own.y = Math.min(own.y, ...under.map(({ y }) => y - TAG_LINE));
      Object.assign(own.tag.style, { left: `${own.x}px`, top: `${own.y}px` });
      own.tag.style.setProperty("--drop", `${Math.max(own.center - own.y, 0)}px`);
    });
  }
}
