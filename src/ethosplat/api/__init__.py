"""What ``import ethosplat`` offers notebooks: one instant at a time, with no project."""
