"""The config, the recording sheet and the input checks."""
