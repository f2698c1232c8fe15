"""Skins: the acceptance experiment, a filmed synthetic mouse, and the real one.

Settings were chosen with ``--split tune``: another synthetic animal, and earlier frames of the
real mouse's input cameras.
"""

import json

from support import gltf, projects, reposing, skinned
from support.parts import run_parts

from ethosplat.project.config import SkinningConfig

PARTS = ["filmed", "cylinder", "acceptance"]


def main() -> None:
    """Print each part's table, and then the figures as JSON."""
    parser = projects.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--split", choices=reposing.ANIMALS, default="test")
    parser.add_argument(
        "--iterations", type=int, default=SkinningConfig().iterations, help="for `acceptance`"
    )
    parser.add_argument("--softness", type=float, default=1, help="scales the added sag and slide")
    options = parser.parse_args()
    if "filmed" in options.only and not gltf.has_validator():
        parser.error("the part `filmed` needs Khronos's validator: run `make validator`")
    parts = {
        "filmed": (skinned.filmed, options.runs),
        "cylinder": (skinned.cylinder, options.runs, options.data, options.split),
        "acceptance": (reposing.run, options.split, options.iterations, options.softness),
    }
    result = run_parts(parts[name] for name in options.only)
    print(json.dumps({key: float(f"{value:.4g}") for key, value in result.items()}))


if __name__ == "__main__":
    main()
