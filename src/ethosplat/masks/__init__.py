"""Finding, cropping and segmenting the animal."""
