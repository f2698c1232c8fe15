// What a group adds to the page: who is in it, whether clicks have named them, and the doubts.
"use strict";

const CONFIDENCE_LANE = 22;
const DOUBT_COLOR = "#ffd600";
const LIST = new Intl.ListFormat("en");

class GroupBar {
  constructor(name, overview, player) {
    Object.assign(this, { name, overview, player, doubts: overview.group.doubts });
    const { group } = overview, chooser = byId("doubts");
    byId("group").hidden = byId("whole-group").parentElement.hidden = false;
    byId("members").append(...group.members.map((member) => this.#button(member)));
    const unnamed = group.members.filter(({ named }) => !named).map((member) => member.name);
    byId("unnamed").hidden = !unnamed.length;
    byId("unnamed-text").textContent = `No click says which animal is which, so ${LIST.format(unnamed)} may be mixed up.`;
    byId("unnamed-remedy").append(...catalog.live ? []
      : ["To name them, run ", element("code", {}, `ethosplat view ${name}`), " and choose Identities."]);
    const count = this.doubts.length;
    chooser.add(new Option(`${count || "No"} doubtful ${count === 1 ? "stretch" : "stretches"}`, ""));
    this.doubts.forEach(({ start, stop, members, cause }, number) => {
      const who = members.length < group.members.length ? `, ${LIST.format(members)}` : "";
      chooser.add(new Option(`${number + 1} of ${count}: steps ${start} to ${stop - 1} (${cause}${who})`));
    });
    chooser.disabled = !count;
    chooser.onchange = () => this.#visit(this.doubts[chooser.selectedIndex - 1]);
    byId("doubt-back").onclick = () => this.move(-1);
    byId("doubt-next").onclick = () => this.move(1);
  }

  /** The doubtful stretch that holds the current step, if one does. */
  get current() {
    return this.doubts.findLast(({ start, stop }) => start <= this.#step && this.#step < stop);
  }

  /** Go to the start of the next doubtful stretch, or with -1 of the one before. */
  move(way) {
    this.#visit(this.#beyond(way));
  }

  show(row) {
    const { confidence, members, own } = this.overview.group;
    byId("doubts").selectedIndex = 1 + this.doubts.indexOf(this.current);
    byId("doubt-back").disabled = !this.#beyond(-1);
    byId("doubt-next").disabled = !this.#beyond(1);
    setText("identity", `Identity ${sureness(confidence[row])}${members[own].named ? "" : ", but not named"}`);
  }

  get #step() {
    return this.overview.firstStep + this.player.row;
  }

  #beyond(way) {
    return way > 0 ? this.doubts.find(({ start }) => start > this.#step)
      : this.doubts.findLast(({ start }) => start < this.#step);
  }

  #visit(doubt) {
    if (doubt) this.player.go(doubt.start - this.overview.firstStep);
  }

  /** Make a button that opens a member at the same step. */
  #button(member) {
    const { name, color, finished } = member, own = name === this.name;
    const note = own ? " (opened)" : finished ? "" : " (no results)";
    const button = element("button", { ariaPressed: own, title: own ? "" : `Open ${name} at this step` },
      swatch(color), memberLabel(member) + note);
    button.disabled = !catalog.recordings.includes(name);
    button.onclick = () => {
      const { task } = document.body.dataset, kept = task && task !== "clips" && { task };
      if (!own) location.search = new URLSearchParams({ recording: name, ...kept, step: this.#step });
    };
    return button;
  }
}

/** Write a member's name, with a question mark while no click says that it is that animal's. */
const memberLabel = ({ name, named }) => (named ? name : `${name}?`);

const sureness = (confidence) => `${(100 * confidence).toFixed(1)}%`;

/** Return the ethogram's lane of identity: the least confidence in each pixel, over the doubts. */
function identityLane({ firstStep, group: { confidence, doubts } }) {
  function paint(context, top, { left, edges }) {
    const doubted = new Uint8Array(confidence.length);
    for (const { start, stop } of doubts) doubted.fill(1, start - firstStep, stop - firstStep);
    for (let column = 0; column + 1 < edges.length; column++) {
      const rows = rowsOfColumn(edges, column), height = CONFIDENCE_LANE - 2;
      const least = confidence.subarray(...rows).reduce((a, b) => Math.min(a, b));
      if (doubted.subarray(...rows).includes(1)) {
        context.fillStyle = DOUBT_COLOR;
        context.fillRect(left + column, top + 1, 1, height);
      }
      context.fillStyle = `${COLORS.accent}70`;
      context.fillRect(left + column, top + 1 + (1 - least) * height, 1, least * height);
    }
  }
  const text = (row) => `Step ${firstStep + row}: identity ${sureness(confidence[row])}`;
  return { name: "identity", height: CONFIDENCE_LANE, paint, text };
}

/** Return a lane for each partner, of the steps at which the opened animal touches it. */
function contactLanes({ group: { members, touchable, contacts } }) {
  return touchable.map((name, number) => ({
    name: `touches ${name}`,
    color: members.find((member) => member.name === name).color,
    has: (row) => contacts[number][row] > 0,
  }));
}
