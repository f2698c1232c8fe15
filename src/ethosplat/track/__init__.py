"""The body's center, heading and size, the floor, and other bodies."""
