"""Separate codes for an animal's build and its pose."""
