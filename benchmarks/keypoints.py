"""Keypoints without labels: on a synthetic stranger, and on three real data sets.

Settings were chosen on ``--stranger tune``, on unlabeled video, and on model-labelled points of the
real mouse's early steps, which the keys with ``marked`` score. Every arm's detector is the same,
and trains for equally long. Keys without an arm's name are the default method's.
"""

import json

from support import acceptance, openfield, projects, rigs
from support.arms import ARMS
from support.parts import run_parts
from support.stranger import STRANGERS

from ethosplat.project.config import KeypointsConfig

PARTS = ["synthetic", "homecage", "openfield", "cylinder"]
HEADLINES = {"error_mm": "error_mm", "pck": "real_pck", "homecage_mm": "homecage_error_mm"}


def main() -> None:
    """Print each part's tables, and then the figures as JSON."""
    parser, default = projects.parser(__doc__), KeypointsConfig()
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--stranger", choices=STRANGERS, default="test")
    parser.add_argument("--iterations", type=int, default=default.iterations)
    options = parser.parse_args()
    training = options.arms, options.iterations
    parts = {
        "synthetic": (acceptance.run, STRANGERS[options.stranger], *training),
        "homecage": (rigs.homecage, options.runs, options.data, *training),
        "openfield": (openfield.run, options.data, *training),
        "cylinder": (rigs.cylinder, options.runs, options.data, options.iterations),
    }
    result = run_parts(parts[name] for name in options.only)
    for key, headline in HEADLINES.items():
        if f"{default.method}_{key}" in result:
            result[headline] = result[f"{default.method}_{key}"]
    print(json.dumps({key: round(float(value), 4) for key, value in result.items()}))


if __name__ == "__main__":
    main()
