"""Which slot holds each member of a group at each step, and how sure that is."""

SURE = 0.95  # the confidence from which a step is valid
