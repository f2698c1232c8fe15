"""Planted phenotypes, cages, zones and neural signals, on synthetic mice through the pipeline.

`support/mutants.py` describes the study, which takes 35 minutes to film and run, and is kept.
Name some parts to score only those. The part `ages` needs only the real `avatar_mice`.
"""

import json
from collections.abc import Callable
from pathlib import Path

from support import (
    ages,
    cages,
    footfalls,
    mutants,
    neural,
    place,
    planted,
    postures,
    projects,
    whole_posture,
)


def second_study(first: Path) -> dict[str, float]:
    """Test the whole posture of other hunched mice, since one study of eight is partly luck."""
    figures = whole_posture.score(mutants.run_second(first))
    return {
        key.replace("whole", "second"): value for key, value in figures.items() if "hunch" in key
    }


PARTS: dict[str, Callable[[Path], dict]] = {
    "effects": planted.score_effects,
    "nuisances": planted.score_nuisances,
    "whole": whole_posture.score,
    "second": second_study,
    "posture": postures.score_posture,
    "gait": footfalls.score_gait,
    "place": place.score,
    "cages": cages.score_cages,
    "neural": neural.evaluate,
}


def main() -> None:
    """Print each part's tables, and then all figures as JSON."""
    parser, known = projects.parser(__doc__), [*PARTS, "ages"]
    parser.add_argument("--parts", nargs="+", choices=known, default=known)
    arguments = parser.parse_args()
    project, figures = arguments.runs / "phenotypes", {}
    if arguments.parts != ["ages"]:
        mutants.run(project)
    for part in arguments.parts:
        print(f"\n{part.capitalize()}", flush=True)
        figures |= ages.compare_ages(arguments.data) if part == "ages" else PARTS[part](project)
    print(json.dumps({key: _rounded(value) for key, value in figures.items()}))


def _rounded(value: object) -> object:
    return value if isinstance(value, list | str) else round(float(value), 4)


if __name__ == "__main__":
    main()
