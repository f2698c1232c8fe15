"""The numbers that describe a recording, over all of it and in time bins."""
