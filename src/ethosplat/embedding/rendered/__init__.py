"""The features of older bases, from 32 rendered views. Such bases are read, and never fitted."""
