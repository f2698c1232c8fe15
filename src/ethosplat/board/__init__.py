"""Calibrating a rig from pictures of a ChArUco board or a checkerboard."""
