// Naming motifs while their bouts play. Motifs that get one name are merged.
"use strict";

class Motifs {
  constructor(scores, page) {
    Object.assign(this, { scores, page, watched: null });
  }

  get #motifs() {
    const { predictions } = this.scores.state;
    return predictions?.motifSet ? predictions.motifs : [];
  }

  enter() {
    this.#watch(this.watched ?? 0);
  }

  /** Go on to the watched motif's next bout, or with -1 back. */
  move(count) {
    const { player } = this.page, { loops } = player;
    const current = loops.findLastIndex(([first]) => first <= player.row);
    if (loops.length) player.loop(loops, (current + count + loops.length) % loops.length);
  }

  update() {
    const { motifNames } = this.scores, motifs = this.#motifs;
    const absent = motifs[this.watched]?.bouts.length === 0 ? ` Motif ${this.watched + 1} is not in this recording.` : "";
    byId("motif-help").textContent = motifs.length
      ? `Watch a motif’s bouts, and name it. ↓ shows its next bout. Motifs with one name are merged.${absent}`
      : "There are no motifs to name until a run has finished.";
    refill("motif-list", motifs, () => motifs.map((motif, number) => this.#row(motif, number)));
    [...byId("motif-list").children].forEach((row, number) => {
      row.querySelector(".press").ariaPressed = number === this.watched;
      row.querySelector("input").show(motifNames[number + 1] ?? "");
    });
  }

  #row({ color, share }, number) {
    const watch = element("button", { className: "press", title: "Watch its bouts", onclick: () => this.#watch(number) }, swatch(color), `▶ ${number + 1}`);
    const field = textField("", { className: "writes", placeholder: "Name", ariaLabel: `The name of motif ${number + 1}` }, (name) => this.#name(number + 1, name));
    field.setAttribute("list", "known-names");
    field.onfocus = () => number === this.watched || this.#watch(number);
    return element("div", { className: "row" }, watch, field, element("span", { className: "soft amount" }, percent(share)));
  }

  #name(number, name) {
    const { scores } = this, change = { kind: "motif", motif_set: scores.state.predictions?.motifSet, number };
    if (!change.motif_set) {
      scores.tell("A run is making the motifs anew. Name this one once it has finished.");
      return false;
    }
    scores.change(`naming motif ${number}`, [{ ...change, name }], [{ ...change, name: scores.motifNames[number] ?? "" }]);
    return true;
  }

  #watch(number) {
    const { player, overview: { firstStep } } = this.page;
    const loops = (this.#motifs[number]?.bouts ?? []).map(([first, stop]) => [first - firstStep, stop - 1 - firstStep]);
    this.watched = number;
    player.loops = [];
    if (loops.length) player.loop(loops);
    else player.pause();
    this.update();
  }
}
