"""All of the sheet's columns at once: which of them go together, and their number's price."""

from collections.abc import Mapping, Sequence

from sklearn.metrics import adjusted_mutual_info_score

from ethosplat.compare.comparison import LEVEL, Comparison, ExtraMeasures, compare, groups_of
from ethosplat.measurements.eligibility import left_out
from ethosplat.measurements.tally import Tally
from ethosplat.project import groups
from ethosplat.project.plan import Plan
from ethosplat.wording import listed

# Adjusted mutual information. Two columns that agree on 14 of 16 animals have a little more.
_CONFOUNDED = 0.4


def compare_columns(
    plan: Plan,
    tallies: Mapping[str, Tally],
    behaviors: Sequence[str],
    motifs: Sequence[str],
    bodies: ExtraMeasures | None = None,
) -> list[Comparison]:
    """Compare by each column that is not the same throughout: the metadata, and the rig.

    Columns that form the same groups make one comparison.
    """
    used = plan.recordings.keys() - left_out(plan, tallies)
    animals = groups.values_of(plan, "animal")
    splits, found = dict[str, dict[str, str]](), dict[str, Comparison]()
    for column in [*groups.columns(plan), "rig"]:
        if len(set(groups.values_of(plan, column).values())) < 2:
            continue
        own = {name: group for name, group in groups_of(plan, column)[0].items() if name in used}
        earlier = next((c for c in found if len(found[c].tests) and _alike(splits[c], own)), None)
        if earlier:
            found[earlier] = found[earlier]._replace(
                equivalent=(*found[earlier].equivalent, column)
            )
        else:
            splits[column] = own
            found[column] = compare(plan, column, tallies, behaviors, motifs, bodies)
    # A column that could never give a finding adds no chance of a false one.
    count = max(sum(comparison.least_p <= LEVEL for comparison in found.values()), 1)
    for column in [column for column in found if len(found[column].tests)]:
        found[column] = comparison = found[column].among(count)
        if (least := min(comparison.least_p * count, 1)) > LEVEL:
            comparison.notes.append(
                "There are too few animals to find anything"
                + f" among {count} columns" * (comparison.least_p <= LEVEL)
                + f": the corrected p cannot fall below {least:.2g}."
            )
        if comparison.equivalent:
            comparison.notes.append(
                f"{listed([column, *comparison.equivalent])} split the animals in the same "
                "way. No test can tell which of them a difference is due to."
            )
        others = [c for c in splits if c != column]
        if confounded := [c for c in others if _confounded(splits[column], splits[c], animals)]:
            comparison.notes.append(
                f"These groups largely go with {listed(confounded)}, so a difference between them "
                "may be due to that."
            )
    return list(found.values())


def _alike(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    pairs = {(first.get(name), second.get(name)) for name in {*first, *second}}
    sizes = {len(pairs), len(set(first.values())), len(set(second.values()))}
    return first.keys() == second.keys() and len(sizes) == 1


def _confounded(
    first: Mapping[str, str], second: Mapping[str, str], animals: Mapping[str, str]
) -> bool:
    """Tell whether one column mostly gives the other away, as cages of one genotype each do."""
    cases = sorted({(animals[n], first[n], second[n]) for n in first.keys() & second.keys()})
    columns = [[case[k] for case in cases] for k in (1, 2)]
    if not all(1 < len(set(cells)) <= len(cases) / 2 for cells in columns):
        return False
    return adjusted_mutual_info_score(*columns, average_method="min") >= _CONFOUNDED
