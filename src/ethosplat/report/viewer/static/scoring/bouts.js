// A bout is { first, stop, behavior, origin }, in steps. These mirror project/scored_file.py.
"use strict";

const UNSCORED = "";

const sameName = (a, b) => a.toLowerCase() === b.toLowerCase();

/** Write a name as the server will. */
const tidyName = (text) => text.normalize("NFC").trim().replace(/\s+/g, " ");

/** Return the bout that counts at a step, which is the shortest of those that hold it. */
function boutAt(bouts, step) {
  const own = bouts.filter(({ first, stop }) => first <= step && step < stop);
  return own.sort((a, b) => a.stop - a.first - (b.stop - b.first))[0];
}

/** Divide some steps into the parts that one bout counts in, and the unscored ones. */
function partsOf(bouts, first, stop) {
  const near = bouts.filter((bout) => bout.first < stop && bout.stop > first);
  const edges = [...new Set([first, stop, ...near.flatMap((bout) => [bout.first, bout.stop])])]
    .filter((edge) => first <= edge && edge <= stop).sort((a, b) => a - b);
  return edges.slice(1).map((end, n) => (
    { behavior: UNSCORED, origin: "marked", ...boutAt(near, edges[n]), first: edges[n], stop: end }));
}

/** Return the parts that a change of the kind "paint" replaces. */
function replacedBy(bouts, { first, stop, only }) {
  return partsOf(bouts, first, stop).filter(({ behavior }) => only == null || sameName(behavior, only));
}

/** Return the bouts after such a change. */
function painted(bouts, change) {
  const { behavior, origin } = change;
  for (let { first, stop } of replacedBy(bouts, change)) {
    bouts = bouts.flatMap((bout) => (bout.stop <= first || bout.first >= stop ? [bout]
      : [{ ...bout, stop: first }, { ...bout, first: stop }].filter((part) => part.first < part.stop)));
    if (behavior === UNSCORED) continue;
    const joined = bouts.filter((bout) => sameName(bout.behavior, behavior) && bout.origin === origin
      && (bout.stop === first || bout.first === stop));
    first = Math.min(first, ...joined.map((bout) => bout.first));
    stop = Math.max(stop, ...joined.map((bout) => bout.stop));
    bouts = [...bouts.filter((bout) => !joined.includes(bout)), { first, stop, behavior, origin }];
  }
  return bouts.toSorted((a, b) => a.first - b.first);
}

/** Return the changes that take one back. They spare steps that have since got another behavior. */
function unpainted(bouts, change) {
  return replacedBy(bouts, change).map((part) => ({ ...change, ...part, only: change.behavior }));
}
