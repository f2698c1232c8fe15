"""Behavior labels and motifs."""
