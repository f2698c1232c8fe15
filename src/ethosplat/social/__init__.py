"""What the animals of a group do with each other: distances, contact and pursuit."""
