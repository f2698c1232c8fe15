// What has been scored: the files as the server last read them, and the changes that still wait.
"use strict";

const UNDOS = 200;
const WAITING_COLOR = "#7d8793"; // Of a behavior that the server has not heard of yet.

class Scores {
  /**
   * `members` are those of the recording's group. `changed()` is called whenever anything here may
   * have, and `tell(text)` for a passing remark.
   */
  constructor(recording, members, changed, tell) {
    Object.assign(this, { recording, members, changed, tell, bouts: [], filed: [], behaviors: [], prompts: [], clicks: [], motifNames: {} });
    this.history = new Kept("history", { undo: [], redo: [] });
    this.outbox = new Outbox(recording, (refusals) => {
      if (refusals.length) tell(`Not saved: ${refusals[0]}`);
      this.#update();
    });
  }

  get state() {
    return this.outbox.state;
  }

  /** Why nothing can be changed, if that is so. */
  get locked() {
    const unnamed = this.members.some(({ name, named }) => name === this.recording && !named);
    if (unnamed && ["score", "clips"].includes(document.body.dataset.task)) {
      return `Name ${this.recording} under Identities and run again, before you score it. Until then its bouts may be another animal’s.`;
    }
    return this.outbox.key ? this.state?.readOnly
      : "This link is only for looking. To score, open the whole address that “ethosplat view” printed.";
  }

  get other() {
    return this.behaviors.at(-1);
  }

  behavior(name) {
    return this.behaviors.find((known) => sameName(known.name, name));
  }

  colorOf(name) {
    return this.behavior(name)?.color ?? WAITING_COLOR;
  }

  /** Make a change of this recording's bouts. See `ScoredFile.paint`. */
  paint({ first, stop }, behavior, origin, only = null) {
    return { kind: "paint", recording: this.recording, first, stop, behavior, origin, only };
  }

  /** Save some changes of bouts, so that they can be undone as one. */
  repaint(text, changes) {
    let [bouts, undo] = [this.bouts, []];
    changes = changes.filter(({ first, stop }) => first < stop);
    for (const change of changes) {
      undo = [...unpainted(bouts, change), ...undo];
      bouts = painted(bouts, change);
    }
    this.change(text, changes, undo);
  }

  /** Save some changes, and remember those that undo them. */
  change(text, redo, undo) {
    if (this.locked || !redo.length) return;
    this.remember(text, redo, undo);
    this.send(redo);
  }

  remember(text, redo, undo) {
    const earlier = this.history.value.undo.slice(1 - UNDOS);
    this.history.value = { undo: undo ? [...earlier, { text, redo, undo }] : [], redo: [] };
    this.history.save();
    this.tell("");
  }

  send(changes) {
    if (changes.length) this.outbox.add(changes);
    this.#update();
  }

  /** Go one entry back or forth: `way` is "undo" or "redo". Return that entry, if there is one. */
  travel(way) {
    const entry = !this.locked && this.history.value[way].pop();
    if (!entry) return null;
    this.history.value[way === "undo" ? "redo" : "undo"].push(entry);
    this.history.save();
    const place = entry.redo[0].recording ?? this.recording;
    this.tell(`${way === "undo" ? "Undone" : "Done again"}: ${entry.text}${place === this.recording ? "" : ` in ${place}`}.`);
    this.send(entry[way]);
    return entry;
  }

  #update() {
    const { state } = this;
    if (state) {
      const read = (rows) => rows.map(([first, stop, behavior, origin]) => ({ first, stop, behavior, origin }))
        .sort((a, b) => a.first - b.first);
      Object.assign(this, { bouts: read(state.bouts), filed: read(state.filed), prompts: state.prompts });
      Object.assign(this, { behaviors: state.behaviors, motifNames: { ...state.motifNames }, clicks: state.clicks });
      for (const change of this.outbox.waiting) {
        if (change.kind === "clicks") this.#foreseeClicks(change);
        else if ((change.recording ?? this.recording) === this.recording) this.#foresee(change);
      }
    }
    this.changed();
  }

  /** Clicks are shown for all of the group. */
  #foreseeClicks({ recording, step, clicks }) {
    if (!this.members.some(({ name }) => name === recording)) return;
    const others = this.clicks.filter((click) => click.recording !== recording || click.step !== step);
    this.clicks = [...others, ...clicks.map((click) => ({ ...click, recording }))].sort((a, b) => a.step - b.step);
  }

  /** Show a change as the server will make it. */
  #foresee(change) {
    const { kind, name } = change;
    if (kind === "paint") this.bouts = painted(this.bouts, change);
    if (kind === "motif" && change.motif_set === this.state.predictions?.motifSet) this.motifNames[change.number] = name;
    if (kind === "define") {
      const known = this.behavior(name), added = { name, color: WAITING_COLOR, seconds: 0, ...known, key: change.key, defined: true };
      this.behaviors = known ? this.behaviors.map((own) => (own === known ? added : own)) : this.behaviors.toSpliced(-1, 0, added);
    }
    if (kind === "rename") {
      const { to } = change, known = this.behavior(name), gone = !to || (this.behavior(to) ?? known) !== known;
      this.behaviors = this.behaviors.flatMap((own) => (own !== known ? [own] : gone ? [] : [{ ...own, name: to }]));
      this.bouts = this.bouts.map((bout) => (to && sameName(bout.behavior, name) ? { ...bout, behavior: to } : bout));
    }
    if (kind === "prompt") {
      const { camera, start, stop, add, remove } = change;
      const known = this.prompts.find((prompt) => prompt.camera === camera && prompt.start === start);
      const replaced = new Set([...add, ...remove].map(String));
      const marks = [...(known?.marks ?? []).filter((mark) => !replaced.has(String(mark))), ...add];
      this.prompts = [...this.prompts.filter((prompt) => prompt !== known), ...marks.length ? [{ camera, start, stop, marks }] : []];
    }
  }
}

/** Fill an element anew if what it shows has changed, but never under someone who types in it. */
function refill(id, shown, children) {
  const target = byId(id), text = JSON.stringify(shown);
  if (target.shown === text || target.querySelector("[type=text]:focus")) return;
  target.shown = text;
  target.replaceChildren(...children());
}

/** Make a text field that commits on Enter or when it is left, and gives up on Escape. It has `show(text)`. */
function textField(value, properties, commit) {
  const field = element("input", { type: "text", maxLength: 100, autocomplete: "off", value, ...properties });
  field.onkeydown = ({ key, isComposing }) => {
    if (key === "Escape") field.value = value;
    if (["Enter", "Escape"].includes(key) && !isComposing) field.blur();
  };
  field.onblur = () => {
    const typed = tidyName(field.value);
    if (typed !== value && commit(typed) !== false) value = typed;
    field.value = value;
  };
  field.show = (text) => {
    if (document.activeElement !== field) field.value = value = text;
  };
  return field;
}
