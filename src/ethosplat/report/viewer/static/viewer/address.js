// Keeps the current step in the page's address, for reloads and links.
"use strict";

// Safari allows 100 changes in 30 seconds, and other browsers more.
const CHANGES_PER_S = 3;
const SPARE_CHANGES = 8;

class Address {
  constructor(recording) {
    Object.assign(this, { recording, credit: SPARE_CHANGES, counted: performance.now() });
  }

  /** Name a step as soon as browsers allow. Playing leaves the spare changes for a pause. */
  show(step, playing) {
    clearTimeout(this.timer);
    const task = document.body.dataset.task;
    const query = `?${new URLSearchParams({ recording: this.recording, ...task && { task }, step })}`;
    if (query === location.search) return;
    const now = performance.now();
    this.credit = Math.min(this.credit + (now - this.counted) / 1000 * CHANGES_PER_S, SPARE_CHANGES);
    this.counted = now;
    const lacking = (playing ? SPARE_CHANGES : 1) - this.credit;
    if (lacking > 0) {
      this.timer = setTimeout(() => this.show(step, playing), 1000 * lacking / CHANGES_PER_S);
    } else {
      this.credit--;
      history.replaceState(null, "", query);
    }
  }
}
