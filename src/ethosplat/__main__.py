"""``python -m ethosplat``."""

from ethosplat.cli import main

main()
