"""Whether groups of animals differ, and what else could explain it."""
