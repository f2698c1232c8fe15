// Opens the recording that the address names, and joins the panels to the player.
"use strict";

const SPANS = { "5 minutes": 300, "1 minute": 60, "10 seconds": 10 };

class Page {
  constructor(name, source) {
    const { overview, rows } = source;
    Object.assign(this, { name, source, overview });
    this.player = new Player(source, this);
    this.controls = new Controls(this.player);
    const held = rows.length < overview.time.length ? rows : null;
    const go = (row, asked) => this.player.go(row, asked);
    document.querySelector("main").hidden = false;
    this.groupBar = overview.group && new GroupBar(name, overview, this.player);
    this.view3d = this.#openScene();
    this.views = new Views(source, (place) => this.view3d?.lookFrom(place));
    this.ethogram = new Ethogram(byId("ethogram"), overview, held, go);
    this.map = overview.map && new EmbeddingMap(byId("map"), overview, held, go);
    this.display = new Display(name, source, this);
    this.#showScope(held);
    this.#joinPlots();
    source.relabeled = () => {
      this.arrangeLanes();
      this.map?.repaint();
      this.display.draw();
    };
  }

  arrangeLanes() {
    this.ethogram.arrange();
    byId("behaviors").hidden = !this.ethogram.lanes.length;
  }

  show(row) {
    return this.display.show(row).catch((error) => {
      this.player.pause();
      showError(error);
    });
  }

  prefetch(row) {
    this.source.step.ahead?.(row);
    if (this.views.wanted) this.views.source.views.ahead?.(row);
  }

  jumped(row) {
    for (const read of [this.source.step, this.views.source.views]) read.forget?.();
    this.onjump?.(row);
  }

  playing(whether, speed) {
    this.controls.playing(whether, speed);
    this.display.keepAddress();
  }

  #openScene() {
    if (!document.createElement("canvas").getContext("webgl2")) {
      setText("no-webgl", "Splats need WebGL 2. Turn on the browser’s graphics acceleration.");
      byId("options").hidden = byId("hint").hidden = true;
      return null;
    }
    const view3d = new SplatScene(byId("splats"), this.overview);
    byId("square").textContent = view3d.square;
    byId("reset").onclick = () => view3d.reset();
    byId("follow").onchange = ({ target }) => view3d.follow(target.checked);
    byId("whole-group").onchange = ({ target }) => view3d.frame(target.checked);
    byId("keypoints").parentElement.hidden = !this.overview.keypoints.length;
    byId("keypoints").onchange = ({ target }) => {
      view3d.keypoints.visible = target.checked;
      view3d.draw();
    };
    return view3d;
  }

  #showScope(held) {
    const total = this.overview.time.length.toLocaleString("en-US");
    const command = document.createElement("code");
    command.textContent = `ethosplat view ${this.name}`;
    const excerpt = `An excerpt of ${held?.length} of the ${total} steps. To see all, run `;
    byId("scope").append(...(held ? [excerpt, command] : [`All ${total} steps`]));
  }

  #joinPlots() {
    const { ethogram, map } = this;
    for (const [label, seconds] of Object.entries(SPANS)) {
      if (seconds < ethogram.duration) byId("span").add(new Option(label, seconds));
    }
    byId("span").parentElement.hidden = byId("span").length === 1;
    byId("span").onchange = ({ target }) => ethogram.zoom(Number(target.value));
    this.arrangeLanes();
    byId("embedding").hidden = !map;
    if (!map) return;
    [byId("across"), byId("upward")].forEach((select, axis) => {
      map.components.forEach((_, number) => select.add(new Option(`${number + 1} ${"→↑"[axis]}`)));
      select.selectedIndex = map.axes[axis];
      select.onchange = () => {
        map.axes[axis] = select.selectedIndex;
        map.repaint();
      };
    });
  }
}

/** Show an error. One that this page did not raise itself goes to the console as well. */
function showError(error) {
  setText("problem", error.message);
  if (error.name !== "Error") console.error(error);
}

async function openPage() {
  const query = new URLSearchParams(location.search);
  const name = query.get("recording") ?? catalog.recordings[0];
  const chooser = byId("recording");
  for (const known of catalog.recordings) chooser.add(new Option(known, known));
  chooser.value = name;
  chooser.onchange = () => { location.search = new URLSearchParams({ recording: chooser.value }); };
  if (name === undefined) throw new Error("This report has no finished recording.");
  if (!catalog.recordings.includes(name)) {
    throw new Error(`There is no recording “${name}”. Choose one above.`);
  }
  document.title = `${name} · ethosplat viewer`;
  byId("links").hidden = !catalog.reported.includes(name);
  byId("own-page").href = `recordings/${encodeURIComponent(name)}.html`;

  const source = await (catalog.live ? openLive : openExcerpt)(name);
  const page = new Page(name, source);
  const row = query.get("step") ? Number(query.get("step")) - source.overview.firstStep : source.start;
  page.player.go(Number.isNaN(row) ? source.start : row, row);
  return page;
}

const opened = openPage().catch(showError);
