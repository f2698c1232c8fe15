// Which row is current, and how that moves on.
"use strict";

const MAX_FPS = 30; // Beyond it, steps are skipped.
const MAX_HOLD_S = 0.7; // How long a step stays when the next one is far off.
const BETWEEN_LOOPS_S = 0.4; // A pause that shows where a loop ends.
const PREFETCH = 8;
const TIMED_S = 1; // The real speed is measured over so long.
const SLOW = 0.8; // Of the chosen speed. Below it, the page says so.

class Player {
  /**
   * `rows` are those that can be played. The page has `show(row)`, which resolves once all is
   * drawn, `prefetch(row)`, and `playing(whether, speed)`, which gets a speed only if it is slow.
   * It may have `jumped(row)`, which hears of every change of row but playing on and stepping.
   */
  constructor({ rows, overview }, page) {
    Object.assign(this, { rows, overview, page, row: rows[0], asked: rows[0], speed: 1, run: null });
    this.loops = [];
  }

  /** Stop at a row, even one that cannot be played. It may stand in for one that was `asked`. */
  go(row, asked = row) {
    if (!Number.isNaN(row)) this.page.jumped?.(this.#within(Math.round(row)));
    return this.#stopAt(row, asked);
  }

  /** Play some stretches of rows in turn, without end. Each is its first row and its last. */
  async loop(loops, number = 0) {
    this.loops = loops;
    const starting = this.starting = this.go(loops[number][0]);
    await starting;
    if (this.starting === starting) this.#play();
  }

  #stopAt(row, asked) {
    if (!Number.isNaN(row)) this.row = this.#within(Math.round(row));
    this.asked = asked;
    this.pause();
    return this.page.show(this.row);
  }

  /** Go on by so many rows, or back, and further if that row cannot be played. */
  move(count) {
    const asked = this.#within(this.row + count);
    const row = count > 0
      ? this.rows.find((row) => row >= asked) ?? Math.max(this.row, this.rows.at(-1))
      : this.rows.findLast((row) => row <= asked) ?? Math.min(this.row, this.rows[0]);
    this.#stopAt(row, asked);
  }

  #within(row) {
    return Math.min(Math.max(row, 0), this.overview.time.length - 1);
  }

  pause() {
    this.run = this.starting = null;
    this.page.playing(false);
  }

  toggle() {
    if (this.run || this.starting) this.pause();
    else this.#play();
  }

  /** Return the row to play after another, or nothing after the last. */
  #after(row) {
    const { rows, loops } = this, loop = loops.findIndex(([first, last]) => first <= row && row <= last);
    if (row === loops[loop]?.[1]) return loops[(loop + 1) % loops.length][0];
    if (row >= rows.at(-1)) return undefined;
    const stride = Math.max(Math.round(this.overview.fps * this.speed / MAX_FPS), 1);
    const least = Math.min(row + stride, loops[loop]?.[1] ?? rows.at(-1)), index = nearestIndex(rows, least);
    return rows[index + (rows[index] < least)];
  }

  /** Play in real time, or as fast as steps arrive if that is slower. */
  async #play() {
    this.starting = null;
    const run = this.run = Symbol();
    const { time } = this.overview;
    this.page.playing(true);
    let next = this.#after(this.row);
    if (next === undefined) {
      next = this.rows[0];
      this.page.jumped?.(next);
    }
    let [due, since, planned] = [performance.now(), performance.now(), 0];
    while (this.run === run) {
      const cut = time[next] - time[this.row] > MAX_HOLD_S && !this.rows.includes(this.row + 1);
      this.asked = cut ? this.row + 1 : next;
      const row = this.row = next, shown = this.page.show(row);
      next = this.#after(row);
      for (let n = 0, ahead = next; n < PREFETCH && ahead !== undefined; n++) {
        this.page.prefetch(ahead);
        ahead = this.#after(ahead);
      }
      await shown;
      if (next === undefined) break;
      const hold = this.loops.some(([, last]) => last === row) ? BETWEEN_LOOPS_S
        : Math.min((time[next] - time[row]) / this.speed, MAX_HOLD_S);
      due = Math.max(due + 1000 * hold, performance.now() - 50);
      await sleep(due - performance.now());
      planned += hold;
      const taken = (performance.now() - since) / 1000;
      if (taken < TIMED_S || this.run !== run) continue;
      this.page.playing(true, planned < SLOW * taken ? this.speed * planned / taken : null);
      [since, planned] = [performance.now(), 0];
    }
    if (this.run === run) this.pause();
  }
}
