"""Spike times, sampled traces, events and sync pulses, as other tools save them."""
