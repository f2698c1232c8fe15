// Says whether all is saved and what to do next, and shows the time budget.
"use strict";

const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

function showSaving({ outbox: { waiting, trouble, state }, locked }, task) {
  const count = `${waiting.length} ${waiting.length === 1 ? "change is" : "changes are"}`;
  const stuck = waiting.length > 0 && Boolean(trouble || locked);
  setText("saved", stuck ? "Not saved" : waiting.length ? "Saving…" : !task ? "" : locked ? "Read-only" : trouble ? "No server" : "All saved");
  byId("saved").classList.toggle("stuck", stuck);
  setText("unsaved", stuck ? `${count} not saved yet. ${trouble ?? locked} This browser keeps what you enter, and sends it as soon as it can.` : "");
  setText("locked", task && !stuck && locked || "");
  setText("unreadable", task && !stuck && state?.problems.slice(0, 3).join(" ") || "");
  for (const part of document.querySelectorAll(".writes")) part.inert = Boolean(locked);
}

function showProgress(scores, task) {
  const { state } = scores, notes = state.predictions?.notes ?? [];
  const [text, command] = task === "zones" ? nextForZones(state) : task === "name" ? nextForNames(scores) : nextStep(scores);
  refill("next", [text, command], () => [element("strong", {}, "Next: "), text, ...command ? [" ", element("code", {}, command)] : []]);
  setText("fit-notes", state.unapplied.includes("scored bouts") ? "" : notes.join(" "));
  const [source, budget] = budgetOf(scores);
  byId("budget").hidden = !budget.length;
  byId("budget-source").textContent = source;
  refill("budget-bar", budget, () => budget.map(({ name, color, share }) => {
    const part = element("i", { title: `${name} ${percent(share)}` });
    Object.assign(part.style, { background: color, flexGrow: share });
    return part;
  }));
  refill("budget-list", budget, () => budget.map(({ name, color, share }) => element("span", {}, swatch(color), `${name} ${percent(share)}`)));
}

/** Return advice, and any command that goes with it. */
function nextStep({ state: { unapplied, predictions, command }, behaviors, other, filed }) {
  const scored = behaviors.filter(({ seconds }) => seconds > 0), learned = predictions?.budget.length > 0;
  if (!predictions) return ["This recording has no behaviors until a run has finished. You can score meanwhile.", command];
  const meanwhile = unapplied.some((kind) => ["mask fixes", "clicks"].includes(kind)) ? "This recording cannot be shown meanwhile." : "You can go on meanwhile.";
  const run = `To apply your ${new Intl.ListFormat("en").format(unapplied)}, run this. ${meanwhile}`;
  if (scored.length && !scored.includes(other) && !filed.length && !predictions.budget.some(({ name }) => sameName(name, other.name))) {
    const advice = `Also mark some “other”${other.key ? ` (key ${other.key})` : ""}. Without it, every step will count as one of your behaviors.`;
    return unapplied.length ? [`${advice} ${run}`, command] : [advice];
  }
  if (unapplied.length) return [run, command];
  if (learned) return ["Correct the classifier under Clips, and run again. The report’s Behavior page says how far to trust it."];
  return [scored.length ? "Mark more bouts under Score, and run again."
    : "Add your behaviors under Score, and mark a few minutes. Or name the motifs, which is quicker and less exact."];
}

function nextForNames({ state: { unapplied, command }, members, clicks }) {
  const lacking = members.filter(({ name, named }) => !named && !clicks.some(({ recording }) => recording === name));
  if (lacking.length > 1) return [`Click ${lacking.length - 1} of ${LIST.format(lacking.map(({ name }) => name))}. The last needs no click.`];
  if (unapplied.includes("clicks")) return ["To apply your clicks, run this. The group cannot be shown meanwhile.", command];
  return ["Wherever the names are wrong or in doubt, click the animals that you can tell. Steps that this settles become valid."];
}

function nextForZones({ zones, zonesChanged, command }) {
  if (zonesChanged) return ["To measure your zones, run this. Zones alone redo only the report.", command];
  return [zones.length ? "The report’s Place page shows what was measured." : "Draw the wall where it meets the floor, and any zones and objects."];
}

/** Return where this recording's shares of time come from, and the shares. */
function budgetOf({ state: { predictions, unapplied }, motifNames }) {
  if (predictions?.budget.length) {
    return [`by the classifier${unapplied.includes("scored bouts") ? " of the last run" : ""}`, predictions.budget];
  }
  if (!predictions || !Object.values(motifNames).some(Boolean)) return ["", []];
  const merged = [];
  predictions.motifs.forEach(({ color, share }, number) => {
    const name = motifNames[number + 1] || "unnamed", earlier = merged.find((own) => sameName(own.name, name));
    if (earlier) earlier.share += share;
    else merged.push({ name, color: motifNames[number + 1] ? color : COLORS.rule, share });
  });
  return ["by named motifs, not validated", merged];
}
