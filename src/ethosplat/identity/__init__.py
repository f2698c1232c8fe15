"""Which of a group's bodies is which animal, and how sure that is."""
