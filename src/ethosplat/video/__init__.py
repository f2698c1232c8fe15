"""Frame-exact decoding, and movies."""
