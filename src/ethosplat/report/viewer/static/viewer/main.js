// Opens the recording that the address names, and joins the panels to the player.
"use strict";

const SPANS = { "5 minutes": 300, "1 minute": 60, "10 seconds": 10 };

class Page {
  constructor(name, source) {
    const { overview, rows } = source;
    Object.assign(this, { name, source, overview, row: null });
    this.player = new Player(source, this);
    const held = rows.length < overview.time.length ? rows : null;
    const go = (row) => this.player.go(row);
    document.querySelector("main").hidden = false;
    this.stage = this.#openStage();
    this.views = new Views(source, (place) => this.stage?.lookFrom(place));
    this.ethogram = new Ethogram(byId("ethogram"), overview, held, go);
    this.map = overview.map && new EmbeddingMap(byId("map"), overview, held, go);
    this.draw = coalesced(() => this.#draw());
    this.#sayScope(held);
    this.#joinPlots();
    this.#joinTransport();
  }

  /** Show a row in every panel. The body's `data-step` names it once all of them have drawn it. */
  async show(row) {
    const { firstStep, time } = this.overview;
    this.row = row;
    byId("scrub").value = this.player.index;
    byId("step").value = firstStep + row;
    byId("time").textContent = clock(time[row], 2);
    this.ethogram.show(row);
    try {
      await Promise.all([this.draw(), this.views.show(row)]);
      if (this.stage) byId("problem").hidden = true;
      if (row === this.row) document.body.dataset.step = firstStep + row;
    } catch (error) {
      this.player.pause();
      complain(error);
    }
  }

  prefetch(row) {
    this.source.step(row);
    if (this.views.wanted) this.source.views(row);
  }

  playing(whether) {
    byId("play").setAttribute("aria-pressed", whether);
    // The address keeps the step, for reloads and links. Browsers limit how often it may change.
    clearTimeout(this.addressing);
    this.addressing = setTimeout(() => {
      const query = { recording: this.name, step: this.overview.firstStep + this.row };
      history.replaceState(null, "", `?${new URLSearchParams(query)}`);
    }, 400);
  }

  async #draw() {
    const { row, overview } = this;
    const step = await this.source.step(row);
    await this.stage?.show(step);
    this.map?.show(step.embedding);
    const kinds = { behavior: overview.behaviors, motif: overview.motifs };
    for (const [id, list] of Object.entries(kinds)) {
      const kind = list[overview[id][row]];
      byId(id).hidden = !kind;
      byId(id).firstChild.style.background = kind?.color;
      byId(id).lastChild.textContent = kind?.name;
    }
    const motion = [[step.speed, "mm/s"], [step.height, "mm high"]]
      .filter(([value]) => Number.isFinite(value))
      .map(([value, unit]) => `${value.toFixed(value < 10 ? 1 : 0)} ${unit}`).join(" · ");
    Object.assign(byId("motion"), { hidden: !motion, textContent: motion });
    const reason = overview.reasons[overview.reason[row]];
    byId("invalid").hidden = !reason;
    byId("invalid").textContent = `Step ${overview.firstStep + row} is invalid: ${reason}.`;
  }

  #openStage() {
    if (!document.createElement("canvas").getContext("webgl2")) {
      complain(new Error("Splats need WebGL 2. Turn on the browser’s graphics acceleration."));
      byId("options").hidden = byId("hint").hidden = true;
      return null;
    }
    const stage = new Stage(byId("splats"), this.overview);
    byId("square").textContent = stage.square;
    byId("reset").onclick = () => stage.reset();
    byId("follow").onchange = ({ target }) => stage.follow(target.checked);
    byId("keypoints").parentElement.hidden = !this.overview.keypoints.length;
    byId("keypoints").onchange = ({ target }) => {
      stage.keypoints.visible = target.checked;
      stage.draw();
    };
    return stage;
  }

  #sayScope(held) {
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
    byId("behaviors").hidden = !ethogram.lanes.length;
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

  #joinTransport() {
    const { player } = this;
    const move = (count) => player.seek(player.index + count);
    byId("scrub").max = player.rows.length - 1;
    byId("scrub").oninput = ({ target }) => player.seek(target.valueAsNumber);
    byId("step").onfocus = () => player.pause();
    byId("step").onchange = ({ target }) => {
      const row = target.valueAsNumber - this.overview.firstStep;
      // The field's own arrows must get across an excerpt's gaps.
      if (Math.abs(row - this.row) === 1) move(row - this.row);
      else player.go(Number.isNaN(row) ? this.row : row);
    };
    byId("speed").onchange = ({ target }) => { player.speed = Number(target.value); };
    byId("play").onclick = () => player.toggle();
    byId("back").onclick = () => move(-1);
    byId("forward").onclick = () => move(1);
    bindKeys(player, move);
  }
}

/** Show an error. One that this page did not raise itself goes to the console as well. */
function complain(error) {
  Object.assign(byId("problem"), { hidden: false, textContent: error.message });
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
  const row = Number.parseInt(query.get("step"), 10) - source.overview.firstStep;
  page.player.go(Number.isNaN(row) ? source.start : row);
  return page;
}

const opened = openPage().catch(complain);
