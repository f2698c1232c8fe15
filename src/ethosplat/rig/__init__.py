"""Cameras, calibration files and triangulation."""
