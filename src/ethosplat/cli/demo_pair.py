"""The demo's pair: its first two mice, filmed together."""

from ethosplat.io.table import Row, append_rows
from ethosplat.project.fixes import add_fixes
from ethosplat.project.loading import load_config
from ethosplat.project.paths import Project
from ethosplat.synthetic.cohort import PAIR, STANDARD, member_names
from ethosplat.synthetic.group import Group

_STEPS = 180  # 12 s, in which they huddle and part
_SECTION = "\nsynthetic:\n"
_ANIMALS = (("m1", "black"), ("m2", "agouti"))  # as the demo's sheet has them


def add_pair(project: Project) -> None:
    """Give a demo that lacks them the pair's setting, its rows, and a click on each mouse."""
    text, cohort = project.config.read_text(encoding="utf-8"), load_config(project).synthetic
    if cohort is None or "pair_steps" in text or _SECTION not in text:
        return
    overhead, rows, clicks = STANDARD.cameras[-1], [], []
    poses = Group.of_cohort([1, 2], 1, cohort.seed).poses(0)
    for name, (animal, coat), pose in zip(member_names(PAIR, 2), _ANIMALS, poses, strict=True):
        row = {"recording": name, "animal": animal, "rig": "arena", "together": PAIR}
        row |= {"videos": f"synthetic/{PAIR}/{{camera}}.mp4", "species": "mouse", "coat": coat}
        rows.append(row)
        x, y = overhead.project(pose.center[None])[0]
        click = {"recording": name, "camera": overhead.name, "start": "0", "action": "click"}
        clicks.append(Row("", click | {"x": f"{x:.0f}", "y": f"{y:.0f}"}, frozenset()))
    append_rows(project.sheet, ["recording"], rows)
    add_fixes(project.fixes, clicks)
    setting = f"{_SECTION}  pair_steps: {_STEPS}\n"
    project.config.write_text(text.replace(_SECTION, setting), encoding="utf-8")
