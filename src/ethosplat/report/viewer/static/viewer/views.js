// The cameras' crops of the current step. They may arrive long after its splats.
"use strict";

class Views {
  constructor(source, lookFrom) {
    this.source = source;
    this.grid = byId("views");
    const { cameras } = source.overview;
    const columns = Math.ceil(Math.sqrt(1.5 * cameras.length));
    this.grid.style.setProperty("--columns", columns);
    this.tiles = cameras.map(({ name, heldOut, place }) => {
      const [button, canvas, label] = ["button", "canvas", "span"]
        .map((tag) => document.createElement(tag));
      button.title = label.textContent = heldOut ? `${name} (held out)` : name;
      button.onclick = () => lookFrom(place);
      button.append(canvas, label);
      this.grid.append(button);
      return canvas;
    });
    this.row = null;
    this.load = coalesced(() => this.#load());
    byId("show-views").onchange = () => this.show(this.row);
  }

  get wanted() {
    return byId("show-views").checked;
  }

  /** Show a row, and resolve once it is drawn. Until then the last one is dimmed. */
  show(row) {
    this.row = row;
    this.grid.classList.add("stale");
    return this.load();
  }

  async #load() {
    const { row } = this;
    const { views, problem } = await (this.wanted ? this.source.views(row) : {});
    if (views) {
      const strip = await unpackViews(views);
      const side = strip.height;
      this.tiles.forEach((canvas, number) => {
        canvas.width = canvas.height = side;
        canvas.getContext("2d").drawImage(strip, -number * side, 0);
      });
    }
    Object.assign(byId("no-views"), { hidden: !problem, textContent: problem ?? "" });
    this.grid.hidden = !views;
    this.grid.classList.toggle("stale", row !== this.row);
  }
}
