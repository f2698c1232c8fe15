// Which of a source's rows is current, and how that moves on.
"use strict";

const MAX_FPS = 30; // Beyond it, steps are skipped.
const MAX_HOLD_S = 0.7; // How long a step stays when the next one is far off.
const PREFETCH = 8;

class Player {
  /**
   * The page has `show(row)`, which resolves once all is drawn, `prefetch(row)`,
   * and `playing(whether)`.
   */
  constructor({ rows, overview }, page) {
    Object.assign(this, { rows, overview, page, index: 0, speed: 1, run: null });
  }

  /** Stop at the nearest row that there is. */
  go(row) {
    this.seek(nearestIndex(this.rows, row));
  }

  /** Stop at a place in the list of rows. */
  seek(index) {
    this.index = Math.min(Math.max(index, 0), this.rows.length - 1);
    this.pause();
    this.page.show(this.rows[this.index]);
  }

  pause() {
    this.run = null;
    this.page.playing(false);
  }

  toggle() {
    if (this.run) this.pause();
    else this.#play();
  }

  /** Return the index to play after another. It is past the end after the last. */
  #after(index) {
    const stride = Math.round(this.overview.fps * this.speed / MAX_FPS);
    let next = index + 1;
    while (next < this.rows.length - 1 && this.rows[next] < this.rows[index] + stride) next++;
    return next;
  }

  /** Play in real time, or as fast as steps arrive if that is slower. */
  async #play() {
    const run = this.run = Symbol();
    const { rows, overview: { time } } = this;
    this.page.playing(true);
    let next = this.index + 1 < rows.length ? this.#after(this.index) : 0;
    let due = performance.now();
    while (this.run === run) {
      this.index = next;
      const shown = this.page.show(rows[next]);
      next = this.#after(next);
      for (let n = 0, ahead = next; n < PREFETCH && ahead < rows.length; n++) {
        this.page.prefetch(rows[ahead]);
        ahead = this.#after(ahead);
      }
      await shown;
      if (next >= rows.length) break;
      const gap = (time[rows[next]] - time[rows[this.index]]) / this.speed;
      due = Math.max(due + 1000 * Math.min(gap, MAX_HOLD_S), performance.now() - 50);
      await new Promise((resolve) => setTimeout(resolve, due - performance.now()));
    }
    if (this.run === run) this.pause();
  }
}

/** Let the keyboard drive a player. `move(count)` goes on by that many steps, or back. */
function bindKeys(player, move) {
  document.onkeydown = (event) => {
    const { key, target } = event;
    const count = event.shiftKey ? 10 : 1;
    const action = {
      " ": () => player.toggle(),
      ArrowLeft: () => move(-count),
      ArrowRight: () => move(count),
      Home: () => move(-Infinity),
      End: () => move(Infinity),
    }[key];
    const own = target.matches("select, [type=number]")
      || (key === " " && target.matches("button, [type=checkbox]"));
    if (!action || own || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  };
  // A control that the mouse used gives the keys back.
  document.onclick = ({ target, detail }) => {
    if (detail) target.closest("button, [type=checkbox]")?.blur();
  };
}
