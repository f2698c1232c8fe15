// Marking bouts by key. An open bout follows the current step, and is saved as it grows.
"use strict";

const SAVE_EVERY_MS = 1000; // While a bout grows. Its start and its end are saved at once.
const SLIP_S = 0.5; // A shorter gap is the time between two keys, and no behavior.
const AROUND_CLIP_S = 3; // A scorer goes about so far past a clip's ends to find its bouts' edges.

class Marker {
  constructor(scores, page) {
    const { firstStep, time, fps } = page.overview;
    Object.assign(this, { scores, page, firstStep, fps, lastStep: firstStep + time.length - 1 });
    // `ended` is where the last bout stopped, if all since then has been played or stepped through.
    Object.assign(this, { open: null, ended: null, step: firstStep + page.player.row, arriving: false });
    this.clip = new Kept(`clip of ${scores.recording}`, null);
    addEventListener("pagehide", () => this.end());
  }

  /** Note the steps that ethosplat chose to show, or with nothing that the scorer has left them. */
  showedClip(steps = null) {
    Object.assign(this.clip, { value: steps }).save();
  }

  /** What is marked around such a clip is no fair sample. */
  #originAt(step) {
    const clip = this.clip.value, around = AROUND_CLIP_S * this.fps;
    return clip && clip.first - around <= step && step < clip.stop + around ? "suggested" : "marked";
  }

  /** Start a bout of a behavior. One that is open ends here, and if it is of that one no other starts. */
  press(behavior) {
    const { open, step } = this;
    if (this.scores.locked) return;
    this.end(step === this.lastStep && open?.behavior === behavior ? step + 1 : step);
    if (open?.behavior === behavior) return;
    const gap = this.#gapBefore(step);
    this.open = { behavior, origin: this.#originAt(step), first: step, stop: step + 1, saved: { first: step, stop: step }, gap, undo: [] };
    this.open.undoGap = gap.flatMap((change) => unpainted(this.scores.bouts, change));
    this.scores.send(gap);
    this.#save();
  }

  /** End the open bout before a step, or else where it has got to. */
  end(stop) {
    const { open, scores } = this;
    if (!open) return;
    open.stop = stop ?? open.stop;
    this.#save();
    Object.assign(this, { open: null, ended: open.stop });
    const redo = [...open.gap, ...open.first < open.stop ? [scores.paint(open, open.behavior, open.origin)] : []];
    if (redo.length) scores.remember(`the bout of ${open.behavior}`, redo, [...open.undo, ...open.undoGap]);
    scores.changed();
  }

  /** End any open bout, and take nothing for watched until the next one starts. */
  leave() {
    this.end();
    this.ended = null;
  }

  /** What lies between here and there was not watched, so a bout ends, unless it holds that row. */
  jumped(row) {
    const step = this.firstStep + row, { open } = this;
    if (!(open && open.first <= step && step < open.stop)) {
      this.leave();
      if (this.#originAt(step) === "marked") this.showedClip();
    }
    Object.assign(this, { step, arriving: true });
  }

  shown(row) {
    this.arriving &&= row !== this.page.player.row;
    if (this.arriving) return;
    const { open } = this;
    this.step = this.firstStep + row;
    if (!open) return;
    [open.first, open.stop] = [Math.min(open.first, this.step), this.step + 1];
    this.timer ??= setTimeout(() => this.#save(), SAVE_EVERY_MS);
  }

  /** Return the changes that give `other` to what has no bout since the last one ended. */
  #gapBefore(step) {
    const { scores, ended } = this;
    if (ended === null || step - ended < SLIP_S * this.fps || !byId("fill-gaps").checked) return [];
    return partsOf(scores.filed, ended, step).filter(({ behavior }) => behavior === UNSCORED)
      .map((part) => scores.paint(part, scores.other.name, this.#originAt(ended), UNSCORED));
  }

  /** Save what the open bout has gained, and restore what was under the steps that it has lost. */
  #save() {
    clearTimeout(this.timer);
    this.timer = null;
    const { open, scores } = this, { first, stop, saved, undo } = open;
    const filled = (changes) => changes.filter((change) => change.first < change.stop);
    const lost = filled(undo.map((change) => ({ ...change, first: Math.max(change.first, stop) })));
    const gained = filled([{ first, stop: Math.min(saved.first, stop) }, { first: saved.stop, stop }])
      .map((part) => scores.paint(part, open.behavior, open.origin));
    open.undo = filled(undo.map((change) => ({ ...change, stop: Math.min(change.stop, stop) })));
    for (const change of gained.flatMap((own) => unpainted(scores.bouts, own))) {
      const before = open.undo.find((own) => own.stop === change.first
        && own.behavior === change.behavior && own.origin === change.origin);
      if (before) before.stop = change.stop;
      else open.undo.push(change);
    }
    open.saved = { first, stop };
    scores.send([...lost, ...gained]);
  }
}
