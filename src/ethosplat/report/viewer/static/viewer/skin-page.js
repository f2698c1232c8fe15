// Joins the skin's 3D view to the page's controls.
"use strict";

const CLICK_PIXELS = 4; // A pointer that strays farther is dragging.

async function openSkin() {
  document.body.classList.toggle("framed", window.parent !== window);
  const text = atob(byId("glb").textContent), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  const { firstStep, ends } = JSON.parse(byId("glb").dataset.about);
  const skin = await SkinnedMesh.load(bytes, ends);
  const view3d = new SkinScene(byId("skin"), skin);
  const { times } = skin, rows = [...times.keys()];
  const fps = times.length > 1 ? (times.length - 1) / times.at(-1) : 1;
  const overview = { firstStep, fps, time: Array.from(times, (time) => skin.start + time) };

  const player = new Player({ rows, overview }, {
    async show(row) {
      const drawn = view3d.show(row);
      controls.show(row);
      setText("invalid", skin.posed ? "" : `Step ${firstStep + row} has no pose.`);
      describeMark(view3d);
      await drawn;
      document.body.dataset.step = firstStep + row;
    },
    prefetch() {}, // Every step is in memory.
    playing: (whether, speed) => controls.playing(whether, speed),
  });
  const controls = new Controls(player);
  byId("vertex").max = skin.count - 1;
  byId("square").textContent = view3d.square;
  wireScene(view3d);
  byId("animal").hidden = false;
  player.go(rows.find((row) => skin.pose(row)) ?? 0);
  return { view3d, player };
}

function describeMark(view3d) {
  const place = view3d.marked();
  byId("command").hidden = view3d.vertex === null;
  byId("unmarked").hidden = view3d.vertex !== null;
  byId("number").textContent = view3d.vertex;
  byId("place").textContent = place ? `${place.toArray().map((mm) => mm.toFixed(1)).join(", ")} mm` : "";
}

function wireScene(view3d) {
  byId("follow").onchange = ({ target }) => view3d.follow(target.checked);
  byId("reset").onclick = () => view3d.reset();
  byId("skeleton").onchange = ({ target }) => {
    view3d.skeleton.visible = target.checked;
    view3d.draw();
  };

  function mark(vertex) {
    view3d.mark(vertex);
    describeMark(view3d);
  }
  byId("vertex").oninput = ({ target }) => {
    mark(target.value && target.validity.valid ? target.valueAsNumber : null);
  };
  const canvas = byId("skin");
  let pressed = null;
  canvas.onpointerdown = (event) => { pressed = event.button === 0 && event.isPrimary ? event : null; };
  canvas.onpointermove = ({ x, y }) => {
    if (pressed && Math.hypot(x - pressed.x, y - pressed.y) > CLICK_PIXELS) pressed = null;
  };
  canvas.onpointerup = ({ offsetX, offsetY }) => {
    const vertex = pressed && view3d.pick(offsetX, offsetY);
    pressed = null;
    if (vertex === null) return;
    byId("vertex").value = vertex;
    mark(vertex);
  };
}

const opened = openSkin().catch((error) => {
  const text = `The skin cannot be shown. It needs a browser with WebGL 2. (${error.message})`;
  setText("problem", text);
  throw error;
});
