# The demo: three synthetic mice, filmed into synthetic/ when the workflow first runs.
# For your own videos, start from `ethosplat init DIR`. Every key is in docs/config.md.
synthetic:
  animals: 3
  steps: 600

rigs:
  arena:
    calibration: synthetic/calibration.toml
    units: mm
    holdout: [cam5]

# No part of the model sees mouse3, so its results show how a new animal fares.
model:
  recordings: [mouse1, mouse2]

# Less teaching and training than real video needs, to keep the demo short.
masks:
  keyframes: 8
  iterations: 450
splat:
  sample_steps: 80
embedding:
  sample_steps: 300
