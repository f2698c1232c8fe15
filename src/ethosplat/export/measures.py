"""The cohort's measures as one table, for a statistics program."""

import sys
from collections.abc import Sequence

from ethosplat.errors import InputError
from ethosplat.export.destination import Destination
from ethosplat.export.source import Source
from ethosplat.measurements.eligibility import unsound
from ethosplat.measurements.table import measure_cohort
from ethosplat.measurements.tidy import finished_cohort, tidy_table
from ethosplat.store.tables import write_csv


def export_measures(
    sources: Sequence[Source], destination: Destination, bins: bool | float, wide: bool
) -> None:
    """Write the rows of some recordings. The whole cohort is measured, as for the report."""
    plan, note = finished_cohort(sources[0].recording.project.root)
    if note:
        print(note, file=sys.stderr)
    names = [source.name for source in sources]
    measured = measure_cohort(plan, None if isinstance(bins, bool) else bins)
    table = tidy_table(plan, measured, bins is not False, wide)
    for name, reason in unsound(measured.tallies).items():
        if name in names:
            print(f"{name} is left out, since {reason}.", file=sys.stderr)
    if (table := table[table["recording"].isin(names)]).empty:
        short = f" in a whole bin of {measured.bin_s:g} s. Give a shorter --bin-s"
        raise InputError(f"No recording has measures{short * (bins is not False)}.")
    stem = "measures" + "-binned" * (bins is not False) + "-wide" * wide
    file = destination.claim([stem])[stem]
    with destination.writing(file) as draft:
        write_csv(draft, table)
    print(f"Wrote {file}.")
