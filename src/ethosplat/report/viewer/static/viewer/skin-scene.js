// A skin in 3D, with its skeleton and a marked vertex. It draws only when something changed.
"use strict";

const MARK = "#e8590c";
const BONE = "#3fb6ff";

class SkinScene extends Orbit {
  constructor(canvas, skin) {
    super(canvas, skin.extent, { antialias: true });
    this.skin = skin;
    // The colors already hold the video's light, so this adds just enough shade to show the shape.
    const sky = new vendor.HemisphereLight("white", "#999", 2.2);
    sky.position.set(0, 0, 1);
    this.lamp = new vendor.DirectionalLight("white", 1.4);

    this.links = segments({ color: BONE, depthTest: false });
    this.joints = Array.from({ length: skin.bones.length + 1 }, () => sphere(this.extent / 220, BONE));
    this.skeleton = new vendor.Group().add(this.links, ...this.joints);
    Object.assign(this.skeleton, { visible: false, renderOrder: 1 });

    this.vertex = null;
    this.path = segments({ color: MARK });
    this.marker = sphere(this.extent / 110, MARK);
    const mark = Object.assign(new vendor.Group().add(this.path, this.marker), { renderOrder: 2 });
    this.scene.add(sky, this.lamp, skin.object, this.skeleton, mark);
  }

  /** Show a step, and resolve once it is drawn. */
  show(step) {
    if (this.skin.pose(step)) this.track(this.skin.segments()[0][0], this.skin.heading());
    return this.draw();
  }

  /** Mark a vertex and draw its path, which breaks at gaps. Null clears both. */
  mark(vertex) {
    this.vertex = vertex;
    const places = vertex === null ? [] : this.skin.path(vertex);
    join(this.path, places.flatMap((place, step) => place && places[step + 1] ? [place, places[step + 1]] : []));
    this.draw();
  }

  /** Return where the marked vertex is, or null. */
  marked() {
    return this.vertex === null ? null : this.skin.place(this.vertex);
  }

  /** Return the vertex at a pixel, or null. */
  pick(x, y) {
    const { clientWidth, clientHeight } = this.renderer.domElement;
    const raycaster = new vendor.Raycaster();
    raycaster.setFromCamera({ x: 2 * x / clientWidth - 1, y: 1 - 2 * y / clientHeight }, this.camera);
    return this.skin.pick(raycaster);
  }

  async render() {
    await new Promise(requestAnimationFrame);
    const place = this.marked();
    this.marker.visible = place !== null;
    if (place) this.marker.position.copy(place);
    if (this.skeleton.visible) this.#placeSkeleton();
    this.lamp.position.set(-0.4, 0.6, 1).applyQuaternion(this.camera.quaternion);
    this.arrange();
    this.fit();
    this.renderer.render(this.scene, this.camera);
  }

  #placeSkeleton() {
    const { posed } = this.skin, bones = this.skin.segments();
    join(this.links, posed ? bones.flat() : []);
    const places = [bones[0][0], ...bones.map(([, end]) => end)];
    this.joints.forEach((joint, number) => {
      joint.visible = posed;
      joint.position.copy(places[number]);
    });
  }
}

/** Return lines two pixels wide, to be filled by `join`. */
function segments(look) {
  const material = new vendor.LineMaterial({ linewidth: 2, transparent: true, ...look });
  return Object.assign(new vendor.LineSegments2(undefined, material), { visible: false });
}

/** Make lines run from each even-numbered point to the next. */
function join(lines, points) {
  lines.visible = points.length > 0;
  if (!lines.visible) return;
  lines.geometry.dispose();
  lines.geometry = new vendor.LineSegmentsGeometry().setPositions(points.flatMap((p) => p.toArray()));
}
