// Zones, objects and the wall: the panel that names them, and says which recordings they are for.
"use strict";

const TOOL_HINTS = {
  "": "Choose a kind and a shape, and draw it on the floor. Click an outline to change it. Scroll to zoom, and drag the floor to pan.",
  circle: "Drag across it, from one edge to the opposite one.",
  rectangle: "Drag from one corner to the opposite one.",
  polygon: "Click each corner. Enter or a click on the first one ends it, and Esc gives up.",
};

/** Return what tells one row of the file from another. */
function zoneKey({ name, kind, shape, points, radius, reach, rig, recordings, floor }) {
  return JSON.stringify([name.toLowerCase(), kind, shape, points, radius, reach, rig, recordings, floor]);
}

class Zones {
  constructor(scores, page) {
    Object.assign(this, { scores, page, floor: null, entries: [], chosenKey: null, tool: "", active: false });
    this.map = new FloorMap(byId("floor-view"), this);
    this.nameField = textField("", { id: "zone-name", ariaLabel: "Its name" }, (name) => Boolean(name) && this.#edit("renaming", { name }));
    byId("zone-size").before(this.nameField);
    for (const button of byId("zone-tools").querySelectorAll("button")) {
      button.onclick = () => this.#take(button.value === this.tool ? "" : button.value);
    }
    byId("zone-reach").onchange = ({ target }) => target.reportValidity() && this.#edit("the reach of", { reach: target.valueAsNumber || null });
    byId("zone-scope").onchange = ({ target }) => this.#edit("the recordings of", { rig: this.floor.rig, recordings: target.value ? [scores.recording] : [] });
    byId("zone-keep").onclick = () => this.#edit("keeping", {});
    byId("zone-path").onchange = () => this.map.draw();
    byId("zone-fit").onclick = () => this.floor && this.map.fit();
  }

  get kind() {
    return byId("zone-kind").value;
  }

  get locked() {
    return this.scores.locked;
  }

  get chosen() {
    return this.entries.find(({ stored }) => zoneKey(stored) === this.chosenKey);
  }

  async enter() {
    this.active = true;
    if (this.floor) return;
    const floor = await this.page.source.ask("floor").catch((error) => ({ problem: error.message }));
    if (floor.problem) return this.scores.tell(floor.problem);
    const [xs, ys] = await unpackTable(floor.places), { reason } = this.page.overview, { picture } = floor;
    const image = picture && element("img", { src: picture.url });
    await image?.decode();
    setText("zone-picture", !picture ? "There is no picture of this floor. A run makes one, if a recording of the rig has its videos."
      : picture.borrowed ? "This recording has no picture of its own, so this is the rig’s." : "");
    this.floor = floor;
    this.map.open({ image, bounds: picture?.bounds, extent: floor.extent, places: Array.from(xs, (x, row) => (reason[row] ? null : [x, ys[row]])) });
    return this.update();
  }

  leave() {
    this.active = false;
    this.#take("");
  }

  shown(row) {
    this.map.row = row;
    if (this.active) this.map.draw();
  }

  /** Return what a key does here, if anything. */
  action(key) {
    const remove = () => this.chosen && this.#remove(this.chosen);
    return { Escape: () => this.#take(""), Enter: this.tool === "polygon" && (() => this.map.close()), Delete: remove, Backspace: remove }[key];
  }

  choose(entry) {
    this.chosenKey = entry ? zoneKey(entry.stored) : null;
    this.update();
  }

  pointed(text) {
    setText("floor-pointer", text);
  }

  drawn(outline) {
    const { kind, floor: { floor, rig }, scores } = this;
    let name = kind;
    for (let number = 1; kind !== "wall" && (name === kind || scores.state.zoneNames.some((own) => sameName(own, name))
      || this.entries.some(({ stored }) => sameName(stored.name, name))); number++) name = `${kind} ${number}`;
    this.tool = "";
    this.#replace(`drawing ${name}`, null, { name, kind, reach: null, rig, recordings: [], floor, ...this.#rounded(outline) });
    if (kind !== "wall") setTimeout(() => {
      this.nameField.focus();
      this.nameField.select();
    });
  }

  moved(outline) {
    this.#edit("moving", this.#rounded(outline));
  }

  #rounded({ shape, points, radius }) {
    const unit = 10 ** Math.floor(Math.log10(this.floor.extent / 500)), round = (value) => Number((Math.round(value / unit) * unit).toPrecision(9));
    return { shape, points: points.map((point) => point.map(round)), radius: radius && round(radius) };
  }

  #take(tool) {
    Object.assign(this, { tool, chosenKey: null });
    this.map.cancel();
    this.update();
  }

  /** Change the chosen outline. One that was drawn on another floor is thereby kept where it is shown. */
  #edit(text, changes) {
    const { chosen } = this;
    if (!chosen || (!chosen.placed && !changes.points && Object.keys(changes).length)) return false;
    this.#replace(`${text} ${chosen.stored.name}`, chosen.stored, { ...chosen.shown, ...changes, floor: this.floor.floor });
    return true;
  }

  #remove({ stored }) {
    this.#replace(`removing ${stored.name}`, stored, null);
  }

  #replace(text, old, made) {
    const [remove, add] = [old, made].map((zone) => (zone ? [zone] : []));
    [this.formerKey, this.chosenKey] = [old && zoneKey(old), made && zoneKey(made)];
    this.scores.change(text, [{ kind: "zones", remove, add }], [{ kind: "zones", remove: add, add: remove }]);
  }

  /** List the file's outlines as they will be once all waiting changes are made. */
  #list() {
    const { scores: { state, outbox, recording }, floor } = this;
    let entries = state.zones;
    for (const { remove, add } of outbox.waiting.filter(({ kind }) => kind === "zones")) {
      const gone = new Set([...remove, ...add].map(zoneKey)), isGone = ({ stored }) => gone.has(zoneKey(stored));
      const here = add.filter(({ rig, recordings }) => (recordings.length ? recordings.includes(recording) : [floor.rig, ""].includes(rig)));
      const place = entries.some(isGone) ? entries.findIndex(isGone) : entries.length;
      entries = entries.filter((entry) => !isGone(entry))
        .toSpliced(place, 0, ...here.map((stored) => ({ stored, placed: stored.floor === floor.floor ? stored : null })));
    }
    const isOwn = (name) => entries.some(({ stored }) => stored.recordings.length && sameName(stored.name, name));
    return entries.map(({ stored, placed }) => ({ stored, placed, shown: placed ?? stored, replaced: !stored.recordings.length && isOwn(stored.name) }));
  }

  update() {
    if (!this.active || !this.floor) return;
    this.entries = this.#list();
    if (this.chosenKey && !this.chosen) this.chosenKey = this.formerKey; // The change was refused or undone.
    for (const button of byId("zone-tools").querySelectorAll("button")) button.ariaPressed = button.value === this.tool;
    byId("zone-hint").textContent = TOOL_HINTS[this.tool];
    byId("floor-view").style.cursor = this.tool ? "crosshair" : "";
    // The rows stay as they are while a name is typed, or the click that ends that would be lost.
    const rows = byId("zone-list").children;
    refill("zone-list", this.entries.length, () => this.entries.map((_, number) => this.#row(number)));
    this.entries.forEach((entry, number) => {
      const { stored: { name, kind, recordings: { length } }, placed, replaced } = entry, [button, scope] = rows[number].children;
      [button.ariaPressed, button.firstChild.style.background, button.lastChild.data] = [entry === this.chosen, KIND_COLORS[kind], name];
      scope.textContent = !placed ? "to check" : replaced ? "replaced here" : length ? `${length} recording${length > 1 ? "s" : ""}` : "whole rig";
    });
    this.#showChosen();
    this.map.draw();
  }

  #row(number) {
    const choose = element("button", { className: "press", onclick: () => this.choose(this.entries[number]) }, swatch(""), "");
    const remove = element("button", { className: "plain writes", title: "Remove it (Delete)", onclick: () => this.#remove(this.entries[number]) }, "×");
    return element("div", { className: "row" }, choose, element("span", { className: "soft" }), remove);
  }

  #showChosen() {
    const { chosen, floor, nameField, scores: { recording } } = this, reach = byId("zone-reach");
    byId("zone-editor").hidden = !chosen?.placed;
    byId("zone-displaced").hidden = !chosen || Boolean(chosen.placed);
    if (!chosen) return;
    const { name, kind, recordings } = chosen.shown;
    nameField.disabled = kind === "wall";
    nameField.show(name);
    byId("zone-size").textContent = sizeText(chosen.shown);
    reach.parentElement.hidden = kind === "zone";
    reach.placeholder = floor.reach[kind] ?? "";
    if (document.activeElement !== reach) reach.value = chosen.shown.reach ?? "";
    byId("zone-scope").value = recordings.length ? "some" : "";
    byId("zone-recordings").hidden = !recordings.length;
    refill("zone-recordings", floor.recordings, () => floor.recordings.map((own) => {
      const box = element("input", { type: "checkbox", value: own, disabled: own === recording });
      box.onchange = () => this.#edit("the recordings of", { recordings: [...this.chosen.stored.recordings.filter((other) => other !== own), ...box.checked ? [own] : []] });
      return element("label", {}, box, ` ${own}`);
    }));
    for (const box of byId("zone-recordings").querySelectorAll("input")) box.checked = recordings.includes(box.value);
  }
}
