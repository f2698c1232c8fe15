"""Running frozen networks on a CPU in 16-bit integers."""
