"""The rotation-invariant pose embedding."""
