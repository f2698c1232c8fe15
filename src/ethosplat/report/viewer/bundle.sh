#!/usr/bin/env bash
# Rebuilds static/viewer/vendor.min.js and its licenses from npm. Pages load it as a plain
# script, because browsers refuse modules from file://.
set -euo pipefail
PACKAGES=(@sparkjsdev/spark@2.4.0 three@0.188.0)
INSIDE_SPARK=fflate@0.8.3 # Spark's own build holds it. It is installed for its license alone.
out="$(cd "$(dirname "$0")" && pwd)/static/viewer"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"
npm install --prefix . --no-package-lock --no-audit --no-fund --ignore-scripts \
  "${PACKAGES[@]}" "$INSIDE_SPARK" esbuild@0.28.2

node_modules/.bin/esbuild --bundle --minify --format=iife --global-name=vendor \
  --legal-comments=none --banner:js="/* ${PACKAGES[*]}. See vendor.LICENSE.txt. */" \
  --outfile="$out/vendor.min.js" << 'END'
export { ExtSplats, SparkRenderer, SplatMesh } from "@sparkjsdev/spark";
export {
  AnimationMixer, Box3, Color, DirectionalLight, DoubleSide, Group, HemisphereLight, Matrix4, Mesh,
  MeshBasicMaterial, PerspectiveCamera, PlaneGeometry, Quaternion, Raycaster, Scene,
  ShaderMaterial, SphereGeometry, Vector3, WebGLRenderer,
} from "three";
export { OrbitControls } from "three/addons/controls/OrbitControls.js";
export { LineMaterial } from "three/addons/lines/LineMaterial.js";
export { LineSegments2 } from "three/addons/lines/LineSegments2.js";
export { LineSegmentsGeometry } from "three/addons/lines/LineSegmentsGeometry.js";
export { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
END

for package in "${PACKAGES[@]}" "$INSIDE_SPARK"; do
  printf '== %s ==\n\n%s\n\n' "${package%@*}" "$(cat "node_modules/${package%@*}/LICENSE")"
done > "$out/vendor.LICENSE.txt"
