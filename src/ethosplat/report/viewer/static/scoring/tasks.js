// Adds scoring to the live viewer: the choice of task, the keys, and keeping up with the files.
"use strict";

const TASKS = { name: "Name the animals", score: "Mark bouts", clips: "Clips to score", motifs: "Name motifs", fix: "Fix masks", zones: "Draw zones" };
const POLL_MS = 1500;
const SCORING_SPAN_S = "60";

class Tasks {
  constructor(page) {
    for (const part of [...byId("scoring-parts").content.children]) document.querySelector(part.dataset.after).after(part);
    const { group } = page.overview;
    const scores = new Scores(page.name, group?.members ?? [], () => this.#update(), (text) => setText("told", text));
    const marker = new Marker(scores, page), lanes = new ScoredLanes(scores, marker, page);
    Object.assign(this, { page, scores, marker, lanes, task: "" });
    this.closeUps = { views: queued((row) => page.source.ask(`close/${row}`)) };
    this.behaviors = new BehaviorList(scores, marker, (name) => this.#press(name));
    this.parts = { clips: new Clips(scores, marker, page), motifs: new Motifs(scores, page), fix: new Fixing(scores, page), zones: new Zones(scores, page) };
    if (group) this.parts.name = new Naming(scores, page);
    else byId("tasks").querySelector("[data-task=name]").remove();
    page.onjump = (row) => marker.jumped(row);
    page.shown = (row) => {
      marker.shown(row);
      this.parts.zones.shown(row);
      lanes.showCurrent();
      page.ethogram.remark();
    };
    this.#listen();
  }

  /** Open a task, or with none the plain viewer. */
  choose(task) {
    const { page, marker, scores } = this, { player } = page;
    if (task === this.task || !scores.state || task === "name" && !this.parts.name) return;
    marker.leave();
    const { firstStep } = page.overview, loop = player.loops.findLast(([first]) => first <= player.row);
    if (loop) marker.showedClip({ first: firstStep + loop[0], stop: firstStep + loop[1] + 1 });
    player.loops = [];
    player.pause();
    this.parts[this.task]?.leave?.();
    const wasViewing = !this.task;
    this.task = document.body.dataset.task = task;
    byId("task-title").textContent = TASKS[task] ?? "";
    scores.tell("");
    const span = byId("span");
    if (wasViewing && span.selectedIndex === 0 && [...span.options].some(({ value }) => value === SCORING_SPAN_S)) {
      span.value = SCORING_SPAN_S;
      page.ethogram.zoom(Number(SCORING_SPAN_S));
    }
    this.#chooseViews();
    this.parts[task]?.enter();
    this.#update();
    page.display.keepAddress();
  }

  /** Fixing masks and naming bring their own views. */
  #chooseViews() {
    const { source, views, player } = this.page;
    const wanted = this.task && byId("close-up").checked ? this.closeUps : source;
    if (this.parts[this.task] instanceof FrameView || wanted === views.source) return;
    views.source = wanted;
    views.load(player.row);
  }

  #update() {
    const { page, scores, task } = this, { state, outbox, history } = scores;
    for (const button of byId("tasks").children) button.ariaPressed = button.dataset.task === task;
    // A scorer who sees the predictions tends to agree with them.
    const blind = task === "score" ? !byId("show-model").checked : Boolean(task);
    page.ethogram.kinds = task === "name" ? ["contacts"] : blind ? [] : ["contacts", "behaviors", ...task ? [] : ["motifs"]];
    document.body.classList.toggle("blind", blind);
    if (state) {
      page.source.expect(state.predicted);
      for (const part of [this.lanes, this.behaviors, ...Object.values(this.parts)]) part.update(task);
      showProgress(scores, task);
    }
    for (const way of ["undo", "redo"]) {
      const entry = history.value[way].at(-1), keys = way === "undo" ? "Ctrl+Z" : "Ctrl+Shift+Z";
      const open = way === "undo" && this.marker.open;
      Object.assign(byId(way), { disabled: !entry && !open, title: entry && !open ? `${entry.text} (${keys})` : "" });
    }
    showSaving(scores, task);
    if (this.troubled && !outbox.trouble && !byId("retry").hidden) page.show(page.player.row);
    this.troubled = outbox.trouble;
  }

  #press(behavior) {
    if (this.task === "score") this.marker.press(behavior);
    if (this.task === "clips") this.parts.clips.answer(behavior);
  }

  #travel(way) {
    this.marker.leave();
    const entry = this.scores.travel(way);
    if (entry && this.task === "clips") this.parts.clips.revisit(entry.redo[0]);
  }

  /** Return what a key does in the present task, if anything. */
  #action({ key, target, shiftKey, ctrlKey, metaKey, altKey, repeat }) {
    const { task, lanes, parts } = this;
    if (!task || target.matches("[type=text], [type=number]")) return null;
    if ((ctrlKey || metaKey) && !altKey) return { z: () => this.#travel(shiftKey ? "redo" : "undo"), y: () => this.#travel("redo") }[key.toLowerCase()];
    const way = target.matches("select") ? 0 : { ArrowUp: -1, ArrowDown: 1 }[key];
    if (way) return () => (task === "score" ? lanes.visit(way) : parts[task].move?.(way));
    if (["zones", "name"].includes(task)) return parts[task].action(key);
    if (!["score", "clips"].includes(task)) return null;
    const behavior = !altKey && this.behaviors.withKey(key);
    const action = behavior ? () => this.#press(behavior) : {
      Escape: () => this.marker.end(),
      Delete: () => lanes.delete(),
      Backspace: () => lanes.delete(),
      "[": () => lanes.trim("first"),
      "]": () => lanes.trim("stop"),
      Enter: task === "clips" && !target.matches("button, a") && (() => parts.clips.accept()),
    }[key];
    return action && repeat ? () => {} : action;
  }

  #listen() {
    const { outbox } = this.scores;
    for (const button of byId("tasks").children) button.onclick = () => this.choose(button.dataset.task);
    for (const way of ["undo", "redo"]) byId(way).onclick = () => this.#travel(way);
    byId("name-now").onclick = () => {
      this.choose("name");
      if (!byId("name-apart").hidden) byId("name-apart").click();
    };
    byId("close-up").onchange = () => this.#chooseViews();
    byId("show-model").onchange = () => this.#update();
    byId("recording").onchange = ({ target }) => {
      const task = this.task === "clips" ? "score" : this.task;
      location.search = new URLSearchParams({ recording: target.value, ...task && { task } });
    };
    for (const id of ["fill-gaps", "fix-try", "close-up"]) {
      const kept = new Kept(id, true, localStorage);
      byId(id).checked = kept.value;
      byId(id).addEventListener("change", ({ target }) => Object.assign(kept, { value: target.checked }).save());
    }
    document.addEventListener("keydown", (event) => {
      const action = this.#action(event);
      if (!action) return;
      event.preventDefault();
      action();
    });
    // A control that kept the focus would take Enter and the arrows.
    document.addEventListener("click", ({ target, detail }) => this.task && detail && target.closest("button")?.blur());
    document.addEventListener("change", ({ target }) => this.task && target.matches("select") && target.blur());
    document.addEventListener("focusout", () => setTimeout(() => this.#update()));
    // Time that nobody sees must not be scored.
    document.addEventListener("visibilitychange", () => document.hidden && this.task === "score" && this.page.player.pause());
    addEventListener("focus", () => outbox.exchange());
    addEventListener("beforeunload", (event) => outbox.waiting.length && outbox.trouble && event.preventDefault());
    setInterval(() => (outbox.waiting.length || outbox.trouble || this.task && !document.hidden) && outbox.exchange(), POLL_MS);
  }
}

const scoring = opened.then(async (page) => {
  if (!page) return null;
  const tasks = new Tasks(page);
  await tasks.scores.outbox.exchange();
  if (Object.hasOwn(TASKS, askedTask)) tasks.choose(askedTask);
  document.body.dataset.scoring = "ready";
  return tasks;
}).catch(showError);
