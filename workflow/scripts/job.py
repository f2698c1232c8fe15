"""Run the one job that a rule names."""

from ethosplat.stages.runner import main

main()
