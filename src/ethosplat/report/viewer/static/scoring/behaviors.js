// The list of behaviors: adding, renaming and removing them, and giving them keys.
"use strict";

const IS_KEY = /^[\p{L}\p{N}]$/u;

class BehaviorList {
  /** `press(name)` is what a behavior's key does. */
  constructor(scores, marker, press) {
    Object.assign(this, { scores, marker, press });
    byId("behavior-form").onsubmit = (event) => {
      event.preventDefault();
      if (!this.#add(tidyName(byId("new-behavior").value), byId("new-key").value)) return;
      event.target.reset();
      document.activeElement.blur(); // Or the new key would be typed as a name.
    };
  }

  /** Return the name of the behavior that has a key. */
  withKey(key) {
    return this.scores.behaviors.find((behavior) => behavior.key === key.toLowerCase())?.name;
  }

  update() {
    const { behaviors, motifNames } = this.scores;
    refill("behavior-list", behaviors.map(({ seconds, ...rest }) => [rest, seconds > 0]), () => behaviors.map((own) => this.#row(own)));
    for (const row of byId("behavior-list").children) {
      const seconds = this.scores.behavior(row.dataset.name)?.seconds;
      row.querySelector(".amount").textContent = seconds ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s` : "";
      row.press.ariaPressed = row.dataset.name === this.marker.open?.behavior;
    }
    const names = [...new Set([...Object.values(motifNames), ...behaviors.map(({ name }) => name)])].filter(Boolean);
    refill("known-names", names, () => names.map((name) => new Option(name)));
  }

  #row(behavior) {
    const { name, key, color, seconds, defined } = behavior, isOther = behavior === this.scores.other;
    // A label file is never written to, so its behaviors keep their names.
    const fixed = isOther || !(defined || seconds > 0) || this.scores.filed.some((bout) => sameName(bout.behavior, name));
    const keyField = textField(key, { className: "key", maxLength: 1, placeholder: "key", ariaLabel: `The key for ${name}` }, (typed) => this.#rekey(name, typed));
    keyField.onfocus = () => keyField.select();
    keyField.oninput = () => keyField.value && keyField.blur();
    const press = element("button", { className: "press", onclick: () => this.press(name) }, swatch(color), name);
    if (isOther) press.append(element("span", { className: "soft" }, " (all else)"));
    const rename = element("button", { className: "plain", title: `Rename ${name} in all recordings`, disabled: fixed }, "✎");
    rename.onclick = () => {
      const field = textField(name, { ariaLabel: `A new name for ${name}` }, (typed) => this.#rename(name, typed));
      field.addEventListener("blur", () => field.replaceWith(press));
      press.replaceWith(field);
      field.select();
    };
    const remove = element("button", { className: "plain", title: `Remove ${name}`, disabled: fixed || seconds > 0 }, "×");
    remove.onclick = () => this.scores.change(`removing ${name}`, [{ kind: "rename", name, to: null }], [{ kind: "define", name, key }]);
    const amount = element("span", { className: "soft amount", title: "Scored here, in all recordings" });
    const row = element("div", { className: "row" }, keyField, press, amount, rename, remove);
    row.dataset.name = name;
    return Object.assign(row, { press });
  }

  /** Without a key, a behavior gets the first of its letters that is free. */
  #add(name, key) {
    if (!name) return false;
    const known = this.scores.behavior(name);
    key ||= known?.key || [...`${name.toLowerCase()}123456789`].find((own) => IS_KEY.test(own) && !this.withKey(own)) || "";
    return this.#rekey(known?.name ?? name, key);
  }

  #rekey(name, key) {
    const { scores } = this, holder = key && this.withKey(key), known = scores.behavior(name);
    const problem = key && !IS_KEY.test(key) ? "A key is one letter or digit."
      : holder && holder !== name ? `${holder} has the key ${key}. Choose another.` : "";
    scores.tell(problem);
    if (problem) return false;
    const undo = known ? { kind: "define", name, key: known.key } : { kind: "rename", name, to: null };
    scores.change(known ? `the key of ${name}` : `adding ${name}`, [{ kind: "define", name, key: key.toLowerCase() }], [undo]);
    return true;
  }

  #rename(name, to) {
    const { scores } = this, joined = sameName(name, to) ? undefined : scores.behavior(to);
    const question = `Give all bouts of “${name}” to “${joined?.name}”, in all recordings? This cannot be undone.`;
    if (!to || (joined && !confirm(question))) return false;
    this.marker.end();
    to = joined?.name ?? to;
    scores.change(`renaming ${name}`, [{ kind: "rename", name, to }], joined ? null : [{ kind: "rename", name: to, to: name }]);
    return true;
  }
}
