// Joins the skin's stage to the page's controls.
"use strict";

const CLICK_PIXELS = 4; // A pointer that strays farther is dragging.

async function openSkin() {
  document.body.classList.toggle("framed", window.parent !== window);
  const text = atob(byId("glb").textContent), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  const { firstStep, ends } = JSON.parse(byId("glb").dataset.about);
  const puppet = await Puppet.load(bytes, ends);
  const stage = new SkinStage(byId("skin"), puppet);
  const { times } = puppet, rows = [...times.keys()];
  const fps = times.length > 1 ? (times.length - 1) / times.at(-1) : 1;
  const overview = { firstStep, fps, time: Array.from(times, (time) => puppet.start + time) };

  const player = new Player({ rows, overview }, {
    async show(row) {
      const drawn = stage.show(row);
      transport.show(row);
      say("invalid", puppet.posed ? "" : `Step ${firstStep + row} has no pose.`);
      describeMark(stage);
      await drawn;
      document.body.dataset.step = firstStep + row;
    },
    prefetch() {}, // Every step is in memory.
    playing: (whether, speed) => transport.playing(whether, speed),
  });
  const transport = new Transport(player);
  byId("vertex").max = puppet.count - 1;
  byId("square").textContent = stage.square;
  wireStage(stage);
  byId("animal").hidden = false;
  player.go(rows.find((row) => puppet.pose(row)) ?? 0);
  return { stage, player };
}

function describeMark(stage) {
  const place = stage.marked();
  byId("command").hidden = stage.vertex === null;
  byId("unmarked").hidden = stage.vertex !== null;
  byId("number").textContent = stage.vertex;
  byId("place").textContent = place ? `${place.toArray().map((mm) => mm.toFixed(1)).join(", ")} mm` : "";
}

function wireStage(stage) {
  byId("follow").onchange = ({ target }) => stage.follow(target.checked);
  byId("reset").onclick = () => stage.reset();
  byId("skeleton").onchange = ({ target }) => {
    stage.skeleton.visible = target.checked;
    stage.draw();
  };

  function mark(vertex) {
    stage.mark(vertex);
    describeMark(stage);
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
    const vertex = pressed && stage.pick(offsetX, offsetY);
    pressed = null;
    if (vertex === null) return;
    byId("vertex").value = vertex;
    mark(vertex);
  };
}

const opened = openSkin().catch((error) => {
  const text = `The skin cannot be shown. It needs a browser with WebGL 2. (${error.message})`;
  say("problem", text);
  throw error;
});
