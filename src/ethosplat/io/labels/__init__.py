"""Behavior labels, as scoring tools and people save them."""

from ethosplat.io.labels.bouts import Bout, Labels
from ethosplat.io.labels.reading import labels_and_notes, load_labels, read_labels

__all__ = ["Bout", "Labels", "labels_and_notes", "load_labels", "read_labels"]
