"""Several animals in one arena: following each, and giving each its own masks."""
