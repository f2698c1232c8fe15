// Where a recording's data come from. A row is a step's place in the stores, counted from 0.
// A source has `overview`, the `rows` that it holds, the row to `start` at, and
// `step(row)` and `views(row)`, which give promises. A live one also has `ask(path)`, and calls
// `relabeled()` once a run has put other behaviors into its overview.
"use strict";

/** Open the steps that the report holds. */
async function openExcerpt(name) {
  const script = document.createElement("script");
  script.src = `recordings/${encodeURIComponent(name)}/excerpt.js`;
  await new Promise((resolve, reject) => {
    script.onload = resolve;
    script.onerror = () => reject(new Error(
      `recordings/${name}/excerpt.js is missing. Copy the report’s whole folder.`));
    document.head.append(script);
  });
  const read = async (row) => excerpt.steps[row] ?? { absent: true };
  return {
    overview: await unpackOverview(excerpt.overview),
    rows: Object.keys(excerpt.steps).map(Number),
    start: excerpt.start,
    step: read,
    views: read,
  };
}

/** Open all steps, through `ethosplat view`. */
async function openLive(name) {
  let version, predicted, source;
  async function ask(path) {
    const response = await fetch(`live/${encodeURIComponent(name)}/${path}`).catch(() => null);
    if (response?.status === 403) {
      throw new Error("This port now has another secret. Open the address that “ethosplat view” printed.");
    }
    const answer = response?.ok && await response.json().catch(() => null);
    if (!answer) throw new Error("The server does not answer. Run “ethosplat view” again.");
    version ??= answer.version;
    if (answer.version && answer.version !== version) {
      throw new Error("A run has changed this recording’s results. Reload the page.");
    }
    if (answer.version) source?.expect(answer.predicted);
    return answer;
  }
  async function askOrThrow(path) {
    const answer = await ask(path);
    if (answer.problem) throw new Error(answer.problem);
    return answer;
  }
  const overview = await unpackOverview(await askOrThrow("overview"));
  predicted = overview.predicted;
  const relabel = coalesced(async () => {
    const { behaviors, motifs, behavior, motif } = await unpackOverview(await askOrThrow("overview"));
    Object.assign(overview, { behaviors, motifs, behavior, motif });
    source.relabeled();
  });
  return source = {
    overview,
    ask,
    /** Fetch the behaviors again, unless they are of this version. */
    expect(wanted) {
      if (wanted === predicted) return;
      predicted = wanted;
      relabel().catch(() => { predicted = undefined; });
    },
    rows: Array.from(overview.time.keys()),
    start: Math.max(overview.reason.indexOf(0), 0),
    step: queued((row) => askOrThrow(`step/${row}`)),
    views: queued((row) => ask(`views/${row}`)),
  };
}

/**
 * Make `read` run in the order of its calls, so that videos decode forward. Keep answers.
 * The result also has `ahead(row)` for a row that may be needed, and `forget()` to drop those.
 */
function queued(read, kept = 240) {
  const entries = new Map();
  let last = Promise.resolve();
  function ahead(row) {
    if (!entries.has(row)) {
      const entry = {};
      entry.answer = last.then(() => {
        entry.needed = !entry.dropped;
        return entry.needed && read(row);
      });
      last = entry.answer.catch(() => entries.delete(row));
      entries.set(row, entry);
      if (entries.size > kept) entries.delete(entries.keys().next().value);
    }
    return entries.get(row);
  }
  function forget() {
    for (const [row, entry] of entries) if (!entry.needed) entry.dropped = entries.delete(row);
  }
  return Object.assign((row) => Object.assign(ahead(row), { needed: true }).answer, { ahead, forget });
}

async function unpackOverview(overview) {
  const [time, reason, behavior, motif] = await unpackTable(overview.timeline);
  const map = overview.map && await unpackTable(overview.map);
  const [confidence, ...contacts] = overview.group ? await unpackTable(overview.group.timeline) : [];
  const group = overview.group && { ...overview.group, confidence, contacts };
  return { ...overview, time, reason, behavior, motif, map, group };
}
