"""What is checked before heavy work: inputs, geometry, synchrony and the screen."""
