"""The feed-forward splat network, its training and its scores."""
