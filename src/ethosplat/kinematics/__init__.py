"""Posture, gait and tremor at each step, in physical units."""
