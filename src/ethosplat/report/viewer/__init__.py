"""The page that plays splats in 3D: offline with an excerpt, or served with every step."""
