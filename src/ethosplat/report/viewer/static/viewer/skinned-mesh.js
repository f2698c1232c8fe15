// A glTF file's skinned mesh, posed by step, in the floor frame and in millimeters.
"use strict";

class SkinnedMesh {
  /** glTF says only where bones start, so `ends` has where each ends at rest. */
  static async load(bytes, ends) {
    // three.js finds an animation's nodes by their names, and confuses some that a user may choose.
    const loader = new vendor.GLTFLoader().register(({ json }) => ({
      name: "numbered_nodes",
      beforeRoot: () => json.nodes.forEach((node, number) => { node.name = `#${number}`; }),
    }));
    return new SkinnedMesh(await loader.parseAsync(bytes.buffer, ""), ends);
  }

  constructor({ scene, animations: [clip], parser }, ends) {
    this.object = scene;
    scene.rotation.x = Math.PI / 2;
    scene.scale.setScalar(1000);
    this.mesh = scene.getObjectByProperty("isSkinnedMesh", true);
    this.mesh.frustumCulled = false; // Its bounds are those of one pose.
    this.bones = this.mesh.skeleton.bones;
    this.ends = ends.map(([x, y, z], bone) => new vendor.Vector3(x, z, -y).divideScalar(1000)
      .applyMatrix4(this.mesh.skeleton.boneInverses[bone]));
    const rest = this.mesh.geometry.attributes.position;
    const box = new vendor.Box3().setFromBufferAttribute(rest);
    // In millimeters, with room for a short body to rear.
    this.extent = 1400 * box.min.distanceTo(box.max);
    this.count = rest.count;

    this.times = clip.tracks.find(({ name }) => name.endsWith(".quaternion")).times;
    this.start = parser.json.animations[0].extras.time_s;
    this.action = new vendor.AnimationMixer(scene).clipAction(clip).play();
    this.pose(0);
  }

  /** Take a step's pose, and return whether it has one. */
  pose(step) {
    this.step = step;
    this.action.time = this.times[step];
    this.action.getMixer().update(0);
    this.object.updateMatrixWorld();
    return this.posed = this.bones[0].scale.x > 0;
  }

  /** Return where each bone starts and ends. */
  segments() {
    return this.bones.map(({ matrixWorld }, bone) => [
      new vendor.Vector3().setFromMatrixPosition(matrixWorld),
      this.ends[bone].clone().applyMatrix4(matrixWorld),
    ]);
  }

  /** Return the angle at which the resting mesh's +x now points. */
  heading() {
    const { x, y } = new vendor.Vector3(1, 0, 0)
      .transformDirection(this.mesh.skeleton.boneInverses[0])
      .transformDirection(this.bones[0].matrixWorld);
    return Math.atan2(y, x);
  }

  /** Return where a vertex is, or null with no pose. */
  place(vertex) {
    if (!this.posed) return null;
    return this.mesh.getVertexPosition(vertex, new vendor.Vector3()).applyMatrix4(this.mesh.matrixWorld);
  }

  /** Return a vertex's place in every step. */
  path(vertex) {
    const { step } = this;
    const places = Array.from(this.times, (_, other) => this.pose(other) ? this.place(vertex) : null);
    this.pose(step);
    return places;
  }

  /** Return the nearest corner of the first face that a ray meets, or null. */
  pick(raycaster) {
    if (!this.posed) return null;
    this.mesh.computeBoundingSphere();
    const [hit] = raycaster.intersectObject(this.mesh);
    if (!hit) return null;
    const distance = (vertex) => this.place(vertex).distanceTo(hit.point);
    return [hit.face.a, hit.face.b, hit.face.c].sort((a, b) => distance(a) - distance(b))[0];
  }
}
