"""The steps on which teaching first measures a lone animal, and which of its bodies count."""

from collections.abc import Sequence
from functools import partial

from ethosplat.masks.prompting import Sighting
from ethosplat.masks.sam import Sam2Predictor
from ethosplat.masks.sightings import Sightings
from ethosplat.masks.subject import Subject, find_subject, is_crossed, is_usual
from ethosplat.side_by_side import for_each

SIZING_STEPS = 3
_MORE_STEPS = 7  # if those disagree, or with two cameras, which err more often


def measure_lone(
    sam: Sam2Predictor, sources: Sequence[Sightings], steering: Sequence[Sighting], size: int
) -> tuple[list[Subject], list[Subject]]:
    """Return all that was tried, and of it the bodies that may be the animal, smallest first.

    If the user has clicked on some steps, those are the ``steering`` ones, and no other is tried.
    """
    find = partial(find_subject, sam, size=size, steered=bool(steering))
    if steering:
        return (tried := for_each(find, steering)), _confirmed(tried)
    pair = all(len(source.recording.input_cameras) == 2 for source in sources)
    by_label: dict[str, Subject] = {}
    for count in (_MORE_STEPS,) if pair else (SIZING_STEPS, _MORE_STEPS):
        steps = (seen for own in sources for seen in own.varied(-(-count // len(sources))))
        new = [seen for seen in steps if seen.label not in by_label]
        by_label |= {own.seen.label: own for own in for_each(find, new)}
        found = _confirmed(tried := [*by_label.values()])
        bodies = [own for own in found if not is_crossed(own.seen, own.found)]
        if len(like_the_median(bodies)) > 1:
            return tried, bodies
    return tried, found  # An animal that moves only within its outline is crossed too.


def like_the_median(subjects: Sequence[Subject]) -> list[Subject]:
    """Return those of some bodies, in order of size, that are about as large as the middle one."""
    bulks = [own.found.bulk_mm3 for own in subjects]
    alike = (is_usual(bulk, bulks[len(bulks) // 2]) for bulk in bulks)
    return [own for own, usual in zip(subjects, alike, strict=True) if usual]


def _confirmed(tried: Sequence[Subject]) -> list[Subject]:
    return sorted((own for own in tried if own.found.confirmed), key=lambda s: s.found.bulk_mm3)
