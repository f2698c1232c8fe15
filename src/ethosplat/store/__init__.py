"""Where results lie, and their Zarr layout."""
