"""One colored mesh for each animal, which a skeleton fitted to its keypoints drives."""
