// Stepping through the clips most worth scoring, in all recordings. Each loops until it is answered.
"use strict";

const BATCH = 20;

class Clips {
  constructor(scores, marker, page) {
    Object.assign(this, { scores, marker, page, active: false, loading: false, problem: "" });
    this.kept = new Kept("clips", { classifier: null, list: null, number: 0, skipped: [] });
    byId("clip-accept").onclick = () => this.accept();
    byId("clip-back").onclick = () => this.move(-1);
    byId("clip-skip").onclick = () => this.move(1);
    byId("clip-more").onclick = () => this.#load();
  }

  get #batch() {
    return this.kept.value;
  }

  get #clip() {
    return this.loading ? undefined : this.#batch.list?.[this.#batch.number];
  }

  enter() {
    this.active = true;
    if (this.#batch.list && !this.#isStale()) this.#go(this.#batch.number);
    else this.#load();
  }

  leave() {
    this.active = false;
  }

  move(count) {
    if (this.#batch.list) this.#go(this.#batch.number + count);
  }

  accept() {
    const name = this.#clip && this.#guess(this.#clip);
    // Enter also serves to go on, so it leaves what was corrected.
    if (name) this.answer(name, ["marked", "suggested"]);
  }

  /** Give the clip a behavior, but for the label file's bouts and those of some origins, and go on. */
  answer(behavior, spared = ["marked"]) {
    const { scores, marker } = this, clip = this.#clip;
    if (!clip || scores.locked || clip.recording !== scores.recording) return;
    if (this.page.player.starting || marker.arriving || marker.step < clip.first || marker.step >= clip.stop) {
      scores.tell("The clip is not on show. Wait for it, or click its square above.");
      return;
    }
    const origin = sameName(behavior, this.#guess(clip) ?? "") ? "accepted" : "suggested";
    const kept = [...scores.bouts.filter((bout) => spared.includes(bout.origin)), ...scores.filed];
    const parts = replacedBy(kept, { ...clip, only: UNSCORED }), name = scores.behavior(behavior)?.name ?? behavior;
    scores.repaint(`the clip of ${behavior}`, parts.map((part) => scores.paint(part, name, origin)));
    if (!parts.length) scores.tell("All of that clip was scored before, and stays so. Change it under Score.");
    this.move(1);
  }

  /** Go back to the clip that a change was about. */
  revisit({ recording, first }) {
    const number = this.#batch.list?.findIndex((clip) => clip.recording === recording && clip.first <= first && first < clip.stop);
    if (number >= 0) this.#go(number);
  }

  update() {
    if (!this.active) return;
    if (!this.loading && !this.problem && this.#isStale()) this.#load();
    const { scores } = this, { number } = this.#batch, list = this.loading ? [] : this.#batch.list ?? [], clip = this.#clip;
    for (const own of list.filter(({ recording }) => recording === scores.recording)) {
      own.answer = boutAt(scores.bouts, (own.first + own.stop) >> 1)?.behavior;
    }
    this.kept.save();
    const colors = list.map(({ answer }) => answer && scores.colorOf(answer));
    refill("clip-strip", [list, number, colors], () => list.map((own, n) => {
      const square = element("button", { title: `${own.recording}: ${own.answer ?? "not scored"}`, ariaCurrent: n === number, onclick: () => this.#go(n) });
      square.style.background = colors[n] ?? "";
      return square;
    }));
    const done = `You scored ${list.filter(({ answer }) => answer).length} of these ${list.length} clips. A run picks better ones from what it learns.`;
    setText("clip-none", this.loading ? "Choosing clips…" : this.problem || (clip ? "" : list.length ? done
      : "There is no clip to suggest. All is scored, or a run has yet to find the motifs."));
    byId("clip-more").hidden = this.loading || Boolean(clip);
    byId("clip").hidden = !clip;
    if (!clip) return;
    const guess = this.#guess(clip), sure = `${Math.round(100 * clip.confidence)}% sure`;
    byId("clip-place").textContent = `Clip ${number + 1} of ${list.length}, in ${clip.recording}${clip.answer ? `. Scored as ${clip.answer}` : ""}`;
    refill("clip-guess", [guess, sure, clip.motif], () => (guess
      ? [element("strong", {}, guess), `? ${clip.guess ? sure : `That is motif ${clip.motif + 1}`}`]
      : [`Motif ${clip.motif + 1}, which has no name to accept`]));
    byId("clip-accept").disabled = !guess;
  }

  #guess({ guess, motif }) {
    return guess ?? (this.scores.motifNames[motif + 1] || undefined);
  }

  /** Tell whether a run has made another classifier than the clips were chosen by. */
  #isStale() {
    const { predictions } = this.scores.state;
    return Boolean(predictions) && predictions.classifier !== this.#batch.classifier;
  }

  async #load() {
    const { scores } = this, name = ({ recording, first }) => `${recording}/${first}`;
    const passed = (this.#batch.list ?? []).filter(({ answer }) => !answer).map(name);
    const skipped = this.#isStale() ? [] : [...this.#batch.skipped, ...passed].slice(-900);
    Object.assign(this, { loading: true, problem: "" });
    this.update();
    await scores.outbox.exchange();
    const classifier = scores.state.predictions?.classifier;
    const { clips, problem } = await fetch(`${scores.outbox.path}/clips/${BATCH + skipped.length}`)
      .then((response) => response.json()).catch(() => ({ problem: "The server does not answer." }));
    Object.assign(this, { loading: false, problem });
    if (clips) {
      // Another recording takes a moment to open, so each one's clips come together.
      const chosen = clips.filter((clip) => !skipped.includes(name(clip))).slice(0, BATCH);
      const order = [scores.recording, ...chosen.map(({ recording }) => recording)];
      const list = chosen.sort((a, b) => order.indexOf(a.recording) - order.indexOf(b.recording));
      this.kept.value = { classifier, list, number: 0, skipped };
    }
    if (this.active) this.#go(this.#batch.number);
  }

  #go(number) {
    const { player, overview: { firstStep } } = this.page;
    this.#batch.number = Math.max(Math.min(number, this.#batch.list?.length ?? 0), 0);
    this.kept.save();
    const clip = this.#clip;
    player.loops = [];
    if (clip?.recording === this.scores.recording) {
      player.loop([[clip.first - firstStep, clip.stop - 1 - firstStep]]);
    } else {
      player.pause();
      if (clip) location.search = new URLSearchParams({ recording: clip.recording, task: "clips", step: clip.first });
    }
    this.update();
  }
}
