"""The table of stages, what is current, and each job's body."""
