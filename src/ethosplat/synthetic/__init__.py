"""A filmed, artificial mouse with known truth."""
