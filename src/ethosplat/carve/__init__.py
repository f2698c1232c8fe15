"""The visual hull and the animal's body frame."""
