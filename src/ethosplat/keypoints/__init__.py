"""Named 3D keypoints."""
