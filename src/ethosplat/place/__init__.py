"""Where on the floor the animal is: zones, objects and occupancy."""
