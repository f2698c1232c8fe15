// The controls and keys that drive a player, and that show where it is.
"use strict";

class Controls {
  constructor(player) {
    Object.assign(this, { player, typed: false });
    const { overview: { firstStep }, rows } = player;
    byId("scrub").max = rows.length - 1;
    byId("scrub").oninput = ({ target }) => player.go(rows[target.valueAsNumber]);
    byId("step").onfocus = () => player.pause();
    byId("step").oninput = () => { this.typed = true; };
    byId("step").onblur = () => { this.typed = false; };
    byId("step").onchange = ({ target }) => {
      this.typed = false;
      player.go(target.value ? target.valueAsNumber - firstStep : player.row);
    };
    byId("speed").onchange = ({ target }) => { player.speed = Number(target.value); };
    byId("play").onclick = () => player.toggle();
    byId("back").onclick = () => player.move(-1);
    byId("forward").onclick = () => player.move(1);
    bindKeys(player);
  }

  /** Name the row that is drawn, and say why if it is not the one that was asked for. */
  show(row) {
    const { player } = this, { firstStep, time } = player.overview;
    if (!this.typed) byId("step").value = firstStep + row;
    byId("time").textContent = byId("scrub").ariaValueText = clock(time[row], 2);
    if (row !== player.row) return;
    byId("scrub").value = nearestIndex(player.rows, row);
    const { asked } = player, [wanted, shown] = [firstStep + asked, firstStep + row];
    const range = `This page has steps ${firstStep} to ${firstStep + time.length - 1}.`;
    const text = asked === row ? ""
      : asked in time ? `Step ${wanted} is not in this excerpt. This is step ${shown}.`
      : `${Number.isNaN(asked) ? "That is no step" : `Step ${wanted} is not here`}. ${range}`;
    setText("note", text);
  }

  /** Show whether it plays, and at what speed if that is less than the chosen one. */
  playing(whether, speed) {
    byId("play").ariaPressed = whether;
    setText("slowed", speed ? `Slowed to ${speed.toPrecision(1)}×` : "");
  }
}

/** Let the keyboard drive a player, whichever control was used last. */
function bindKeys(player) {
  let editing = false; // A number is being entered, so its field needs the arrows.
  let pointed = false; // The focus came from the mouse, so Space is not meant for it.
  document.addEventListener("pointerdown", () => { editing = pointed = true; });
  for (const type of ["focusin", "input"]) document.addEventListener(type, () => { editing = true; });
  document.addEventListener("change", () => { editing = false; });
  document.onkeydown = (event) => {
    const { key, target } = event;
    if (target.matches("[type=text]")) return;
    const count = event.shiftKey ? 10 : 1;
    const field = target.matches("[type=number]");
    if (key === "Tab") pointed = false;
    if (field && key === "Enter") target.blur();
    const action = {
      " ": () => player.toggle(),
      ArrowLeft: () => player.move(-count),
      ArrowRight: () => player.move(count),
      Home: () => player.go(player.rows[0]),
      End: () => player.go(player.rows.at(-1)),
    }[key];
    const own = key === " " ? !pointed && target.matches("button, [type=checkbox]") : field && editing;
    if (!action || own || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (field || pointed) target.blur();
    action();
  };
}
