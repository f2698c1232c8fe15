"""Behavior labels, as scoring tools and people save them."""

from ethosplat.io.labels.bouts import Bout, Labels
from ethosplat.io.labels.reading import labels_and_notes, load_labels, read_labels
from ethosplat.io.labels.scored import ScoredBout

__all__ = ["Bout", "Labels", "ScoredBout", "labels_and_notes", "load_labels", "read_labels"]
