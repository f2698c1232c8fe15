"""What users and disks do to a finished `rehearsal.Lab`."""

import os
import shutil

from checking import NAMES
from rehearsal import STEPS

from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.store.files import digest, read_json, write_json
from ethosplat.store.weights import load_weights, save_weights

CHUNKED = "masks splat embed morphology detect"


def each(stages, *names):
    return {f"{stage}/{name}" for stage in stages.split() for name in names}


def cells(name, **changed):
    return lambda lab: lab.rows[name].update(changed)


def setting(**changed):
    return lambda lab: lab.settings.update(changed)


def touch_all(lab):
    for file in lab.root.rglob("*"):
        os.utime(file, (1, 1) if "results" in file.parts else None)


def move_videos(lab):
    (lab.root / "a").rename(lab.root / "moved")
    lab.rows["a"]["videos"] = "moved/{camera}.mp4"


def disguise_another_video(lab):
    """Its size and its time are those of the one that it replaces."""
    video, other = lab.root / "b/cam1.mp4", (lab.root / "spare/cam1.mp4").read_bytes()
    for data in (video.read_bytes(), other):
        video.write_bytes(
            data + (20_000 - len(data)).to_bytes(4) + b"free".ljust(19_996 - len(data))
        )
        os.utime(video, (1, 1))
        if data is not other:
            lab.run()


def archive(*names):
    return lambda lab: [shutil.rmtree(lab.root / name) for name in names]


def relabel(lab):
    (lab.root / "a.csv").write_text("start,stop,behavior\n0,1,run\n1,2,rear\n")


def archive_for_one_run(lab):
    (lab.root / "b").rename(lab.root / "away")
    relabel(lab)
    lab.run()
    (lab.root / "away").rename(lab.root / "b")


def add_timestamps(lab):
    for name in NAMES:
        times = (f"{step / 29.98 + 0.001 * (step % 2):.5f}" for step in range(STEPS))
        (lab.root / f"b/{name}.txt").write_text("\n".join(times))
    lab.rows["b"]["timestamps"] = "b/{camera}.txt"


def fix(lab):
    lab.project.fixes.write_text(EMPTY_FIXES + "b,cam1,2,5,exclude")


def spoil(name, how):
    def change(lab):
        file = lab.project.results / name
        data, status = file.read_bytes(), file.stat()
        file.write_bytes({"empty": b"", "flip": bytes([data[0] ^ 1]) + data[1:]}[how])
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))

    return change


def delete(name):
    def change(lab):
        path = lab.project.results / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    return change


def replace_basis(lab):
    arrays, info = load_weights(file := lab.project.basis("default"))
    save_weights(file, arrays, info | {"draw": "another"})
    os.utime(file, (1, 1))


def older_method(*chunks, also=lambda lab: None):
    def change(lab):
        for chunk in chunks:
            file = lab.project.store("b", "embedding") / f"step/chunk-{chunk}.json"
            record = read_json(file)
            record["key"]["the method"] = 1
            del record["checksum"]
            write_json(file, record | {"checksum": digest(record)})
        also(lab)

    return change


def both(*changes):
    return lambda lab: [change(lab) for change in changes]
