"""``python -m ethosplat.gpucheck``."""

from ethosplat.gpucheck import main

main()
