// Joins the skin's stage to the page's controls.
"use strict";

const CLICK_PIXELS = 4; // A pointer that strays farther is dragging.

async function openSkin() {
  document.body.classList.toggle("framed", window.parent !== window);
  const text = atob(byId("glb").textContent), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  const puppet = await Puppet.load(bytes);
  const stage = new SkinStage(byId("skin"), puppet);
  const { times } = puppet, rows = [...times.keys()];
  const fps = times.length > 1 ? (times.length - 1) / times.at(-1) : 1;

  const player = new Player({ rows, overview: { time: times, fps } }, {
    async show(step) {
      const drawn = stage.show(step);
      byId("scrub").value = step;
      byId("time").textContent = byId("scrub").ariaValueText = clock(puppet.start + times[step], 2);
      byId("invalid").hidden = puppet.posed;
      describeMark(stage);
      await drawn;
      document.body.dataset.step = step;
    },
    prefetch() {}, // Every step is in memory.
    playing(whether) { byId("play").ariaPressed = whether; },
  });
  byId("scrub").max = rows.length - 1;
  byId("vertex").max = puppet.count - 1;
  byId("square").textContent = stage.square;
  wirePlayer(player);
  wireStage(stage);
  byId("animal").hidden = false;
  player.seek(rows.find((step) => puppet.pose(step)) ?? 0);
  return { stage, player };
}

function describeMark(stage) {
  const place = stage.marked();
  byId("command").hidden = stage.vertex === null;
  byId("unmarked").hidden = stage.vertex !== null;
  byId("number").textContent = stage.vertex;
  byId("place").textContent = place ? `${place.toArray().map((mm) => mm.toFixed(1)).join(", ")} mm` : "";
}

function wirePlayer(player) {
  byId("play").onclick = () => player.toggle();
  byId("scrub").oninput = ({ target }) => player.seek(target.valueAsNumber);
  byId("speed").onchange = ({ target }) => { player.speed = Number(target.value); };
  bindKeys(player, (count) => player.seek(player.index + count));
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
  Object.assign(byId("problem"), { textContent: text, hidden: false });
  throw error;
});
