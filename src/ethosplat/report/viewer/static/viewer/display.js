// Shows one step in every panel. They change together, and what has not arrived stays empty.
"use strict";

const LOADING_DELAY_MS = 150; // How long a jump waits for its data before it empties the panels.

class Display {
  /** `panels` has the `player`, `controls`, `views`, `ethogram`, and any `view3d`, `map`, `groupBar` and `shown(row)`. */
  constructor(name, source, panels) {
    Object.assign(this, { name, source, panels, address: new Address(name), row: null });
    this.draw = coalesced(() => this.#draw());
    byId("retry").onclick = () => panels.player.go(this.row);
  }

  /** Show the player's row. The body's `data-step` names it once every panel is done with it. */
  async show(row) {
    await Promise.all([this.draw(), this.panels.views.load(row)]);
    if (row === this.row) document.body.dataset.step = this.source.overview.firstStep + row;
  }

  keepAddress() {
    if (this.row === null) return;
    this.address.show(this.source.overview.firstStep + this.row, Boolean(this.panels.player.run));
  }

  async #draw() {
    const { player, views } = this.panels, { row } = player;
    let step;
    const read = this.source.step(row).then((own) => { step = own; }, (error) => { step = { error }; });
    const whole = Promise.all([read, views.load(row)]).then(() => true);
    while (!await Promise.race([whole, sleep(LOADING_DELAY_MS)])) {
      if (player.run) continue; // The step before stays, under its own number.
      if (step) break;
      await this.#present(player.row, { loading: true });
    }
    if (step.error) player.pause();
    await this.#present(row, step);
  }

  async #present(row, step) {
    const { view3d } = this.panels, label = () => this.#label(row, step);
    await (view3d ? view3d.show(step, label) : label());
  }

  #label(row, step) {
    const { overview } = this.source, { controls, views, ethogram, map, groupBar } = this.panels;
    this.row = row;
    controls.show(row);
    views.show(row, step.cameraNotes);
    ethogram.show(row);
    map?.show(step.embedding);
    groupBar?.show(row);
    this.keepAddress();
    const kinds = { behavior: overview.behaviors, motif: overview.motifs };
    for (const [id, list] of Object.entries(kinds)) {
      const kind = list[overview[id][row]];
      byId(id).hidden = !kind;
      byId(id).firstChild.style.background = kind?.color;
      byId(id).lastChild.textContent = kind?.name;
    }
    setText("motion", [[step.speed, "mm/s"], [step.height, "mm high"]]
      .filter(([value]) => Number.isFinite(value))
      .map(([value, unit]) => `${value.toFixed(value < 10 ? 1 : 0)} ${unit}`).join(" · "));
    this.#explain(row, step);
    this.panels.shown?.(row);
  }

  /** Say why a step has no splats, and offer a way on. */
  #explain(row, { loading, error, absent }) {
    const { overview: { firstStep, reasons, reason, group }, rows } = this.source;
    const number = firstStep + row, why = reasons[reason[row]];
    setText("invalid", why ? `Step ${number} is invalid${group ? ` for ${this.name}` : ""}: ${why}.` : "");
    setText("loading", loading ? `Loading step ${number}…` : "");
    setText("problem", error ? `Step ${number} cannot be shown. ${error.message}` : "");
    byId("retry").hidden = !error;
    byId("absent").hidden = !absent;
    if (!absent) return;
    byId("absent-step").textContent = number;
    byId("absent-command").textContent = `ethosplat view ${this.name} --step ${number}`;
    const nearest = { earlier: rows.findLast((r) => r < row), later: rows.find((r) => r > row) };
    for (const [id, other] of Object.entries(nearest)) {
      setText(id, other === undefined ? "" : `Step ${firstStep + other}`);
      byId(id).onclick = () => this.panels.player.go(other);
    }
  }
}
