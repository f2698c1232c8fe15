// The cameras' crops of the current step. They may arrive long after its splats.
"use strict";

class Views {
  constructor(source, lookFrom) {
    this.source = source;
    this.grid = byId("views");
    const { cameras } = source.overview;
    const columns = Math.ceil(Math.sqrt(1.5 * cameras.length));
    this.grid.style.setProperty("--columns", columns);
    this.grid.style.setProperty("--rows", Math.ceil(cameras.length / columns));
    this.tiles = cameras.map(({ name, heldOut, place }) => {
      const [button, canvas, label, note] = ["button", "canvas", "span", "em"]
        .map((tag) => document.createElement(tag));
      button.title = label.textContent = heldOut ? `${name} (held out)` : name;
      button.onclick = () => lookFrom(place);
      button.append(canvas, label, note);
      this.grid.append(button);
      return canvas;
    });
    Object.assign(this, { row: null, next: null, loaded: {} });
    this.fetch = coalesced(() => this.#fetch());
    byId("show-views").onchange = () => this.load(this.next);
  }

  get wanted() {
    return byId("show-views").checked;
  }

  /** Get a row's crops ready, and resolve once they are or once that has failed. */
  load(row) {
    this.next = row;
    return this.fetch();
  }

  /** Show a row's crops, with a note on each. The tiles stay empty until the crops are ready. */
  show(row, notes = []) {
    this.row = row;
    this.grid.querySelectorAll("em").forEach((note, number) => { note.textContent = notes[number] ?? ""; });
    this.#paint();
  }

  #paint() {
    const ready = this.loaded.row === this.row, { strip, problem } = ready ? this.loaded : {};
    this.tiles.forEach((canvas, number) => {
      canvas.width = canvas.height = strip?.height ?? canvas.height; // This also clears it.
      if (strip) canvas.getContext("2d").drawImage(strip, -number * strip.height, 0);
    });
    setText("no-views", problem ?? "");
    this.grid.hidden = !this.wanted;
    this.grid.classList.toggle("loading", !ready);
    this.painted?.(ready ? this.loaded : {});
  }

  async #fetch() {
    const row = this.next;
    const { views, problem, cameras } = this.wanted
      ? await this.source.views(row).catch((error) => ({ problem: error.message }))
      : {};
    this.loaded = { row, problem, cameras, strip: views && await unpackViews(views) };
    if (row === this.row) this.#paint();
  }
}
