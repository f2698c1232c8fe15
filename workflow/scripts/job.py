"""Run the one job that a rule names: as a fork of the run's server, or else in this process."""

import sys

from ethosplat.stages.forking import run_forked

run_forked(sys.argv[2])

from ethosplat.stages.runner import main  # noqa: E402

main()
