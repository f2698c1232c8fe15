"""Film without a project. Give ``folder=``, and ``rig=1`` or else ``index= steps= seed=``."""

import sys
from pathlib import Path

from ethosplat.synthetic.cohort import film_recording, write_rig
from ethosplat.threads import limit_threads

limit_threads(1)
words = dict(word.split("=", 1) for word in sys.argv[1:])
if "rig" in words:
    write_rig(Path(words["folder"]))
else:
    index, steps, seed = (int(words[key]) for key in ("index", "steps", "seed"))
    film_recording(Path(words["folder"]), index, steps, seed)
