// Sends changes to the server in order. The browser keeps each one until the server has saved it.
"use strict";

const MOST_AT_ONCE = 200;
const PATIENCE_MS = 30_000;

/** A value that outlasts a reload of this tab, or in `localStorage` the tab itself. */
class Kept {
  constructor(name, initial, storage = sessionStorage) {
    Object.assign(this, { storage, name: `${catalog.storage}/${name}` });
    this.value = JSON.parse(storage.getItem(this.name)) ?? initial;
  }

  save() {
    this.storage.setItem(this.name, JSON.stringify(this.value));
  }
}

class Outbox {
  /**
   * All tabs of a project share the waiting changes, so those of a closed tab are sent too.
   * `heard(refusals)` is called after each exchange, which may have changed `state`, `waiting`,
   * `trouble` and `key`.
   */
  constructor(recording, heard) {
    Object.assign(this, { heard, state: null, trouble: null, prefix: `${catalog.storage}/change/` });
    this.path = `scoring/${encodeURIComponent(recording)}`;
    this.keyName = `${catalog.storage}/key`;
    this.key = sessionStorage.getItem(GIVEN_KEY) ?? localStorage.getItem(this.keyName);
    this.waiting = this.#stored().map(({ change }) => change);
    this.exchange = coalesced(() => navigator.locks.request(this.prefix, () => this.#exchange()));
  }

  add(changes) {
    let number = Math.max(Date.now() * 1000, ...this.#stored().map((entry) => entry.number + 1));
    for (const change of changes) {
      localStorage.setItem(`${this.prefix}${number++}/${crypto.randomUUID()}`, JSON.stringify(change));
    }
    this.waiting.push(...changes);
    this.exchange();
  }

  #stored() {
    return Object.keys(localStorage).filter((name) => name.startsWith(this.prefix)).sort().map((name) => ({
      name, number: parseInt(name.slice(this.prefix.length)), change: JSON.parse(localStorage.getItem(name)),
    })).filter(({ change }) => change);
  }

  /** Return as many changes as can safely be made twice, which they are if the answer is lost. */
  #next() {
    const stored = this.#stored().slice(0, MOST_AT_ONCE);
    const last = stored.findIndex(({ change }) => change.kind !== "paint" || change.only !== null);
    return last < 0 ? stored : stored.slice(0, last + 1);
  }

  async #exchange() {
    const sent = this.key ? this.#next() : [];
    const post = {
      method: "POST",
      headers: { Authorization: `Bearer ${this.key}`, "Content-Type": "application/json" },
      body: JSON.stringify(sent.map(({ change }) => change)),
      referrerPolicy: "same-origin", // Without it, some browsers name no origin.
    };
    const response = await fetch(this.path, { ...this.key && post, signal: AbortSignal.timeout(PATIENCE_MS) })
      .catch(() => null);
    const keyIsWrong = response?.status === 403 && this.key && (await fetch(this.path).catch(() => null))?.ok;
    if (keyIsWrong) return this.#tryOtherKey();
    const answer = response?.ok && await response.json().catch(() => null) || {};
    for (const { name } of sent.slice(0, answer.done ?? 0)) localStorage.removeItem(name);
    if (answer.state && this.key) {
      localStorage.setItem(this.keyName, this.key);
      sessionStorage.removeItem(GIVEN_KEY);
    }
    this.state = answer.state ?? this.state;
    this.waiting = this.#stored().map(({ change }) => change);
    const silence = response?.status === 403
      ? "This port now has another secret. Open the address that “ethosplat view” printed."
      : "The server does not answer. Run “ethosplat view” again.";
    this.trouble = answer.obstacle ?? answer.problem ?? (answer.state ? null : silence);
    this.heard(answer.refused ?? []);
    if (sent.length && this.waiting.length && !this.trouble) await this.#exchange();
  }

  #tryOtherKey() {
    const kept = localStorage.getItem(this.keyName);
    sessionStorage.removeItem(GIVEN_KEY);
    this.key = kept === this.key ? null : kept;
    return this.#exchange();
  }
}
