"""The report's pictures, plots and movies."""
