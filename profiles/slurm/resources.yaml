# What each rule asks for on its first try. Memory and minutes double with every retry, and a
# profile's `set-resources` overrides them.
#
# They are for 3,400-step chunks of a 54,000-step recording from six 2048 x 1536 cameras, and for
# groups of two. They are raised in proportion to the sizes under `grows`.
# Memory is at least twice the peak that
# benchmarks/scale.py measures, since real frames are larger. Minutes allow for a slow, busy node.
# `gpu` counts only with `device: cuda`.
synthesize_rig: {mem_mb: 1000, minutes: 10}
synthesize: {mem_mb: 2000, minutes: 60}
check: {mem_mb: 2000, minutes: 60}
prepare: {mem_mb: 1000, minutes: 30}
compile: {mem_mb: 2000, minutes: 20, gpu: 1}
calibrate: {mem_mb: 500, minutes: 5}
teach: {mem_mb: 8000, minutes: 60, gpu: 1}
screen: {mem_mb: 2000, minutes: 15}
admit: {mem_mb: 1000, minutes: 10}
survey: {mem_mb: 3000, minutes: 30, gpu: 1, grows: [views]}
masks: {mem_mb: 4000, minutes: 30, gpu: 1, grows: [views, chunk, tracked]}
separate: {mem_mb: 4000, minutes: 60, gpu: 1, grows: [views, chunk, tracked, animals]}
identify: {mem_mb: 2000, minutes: 10, grows: [length, animals]}
copy_masks: {mem_mb: 1000, minutes: 10, grows: [views, chunk]}  # `masks`, for a group's member
seal: {mem_mb: 500, minutes: 10}
track: {mem_mb: 1000, minutes: 10, grows: [length]}
train: {mem_mb: 3000, minutes: 20, gpu: 1, grows: [views]}
splat: {mem_mb: 3000, minutes: 20, gpu: 1, grows: [views, chunk]}
measure: {mem_mb: 1000, minutes: 10, grows: [length]}
shape: {mem_mb: 1000, minutes: 10}
fit_basis: {mem_mb: 4000, minutes: 30}
embed: {mem_mb: 2000, minutes: 10, gpu: 1, grows: [chunk]}  # with an older basis, which renders
probe_embed: {mem_mb: 2000, minutes: 10, grows: [chunk]}  # `embed`, with any other
train_detector: {mem_mb: 3000, minutes: 60, gpu: 1}
detect: {mem_mb: 3000, minutes: 20, gpu: 1, grows: [views, chunk]}
keypoints: {mem_mb: 2000, minutes: 20, grows: [length]}
kinematics: {mem_mb: 1000, minutes: 15, grows: [length]}
social: {mem_mb: 2000, minutes: 15, grows: [length, animals]}
gait: {mem_mb: 1000, minutes: 10, grows: [length]}
learn_skin: {mem_mb: 3000, minutes: 60, gpu: 1, grows: [length]}
skeleton: {mem_mb: 2000, minutes: 30, grows: [length]}
animate: {mem_mb: 2000, minutes: 30, gpu: 1, grows: [length]}
fit_morphology: {mem_mb: 3000, minutes: 30, gpu: 1}
morphology: {mem_mb: 2000, minutes: 10, grows: [chunk]}
fit_behavior: {mem_mb: 2000, minutes: 30}
behavior: {mem_mb: 1000, minutes: 10, grows: [length]}
validate: {mem_mb: 2000, minutes: 60}
align: {mem_mb: 3000, minutes: 15}
neural: {mem_mb: 3000, minutes: 30, grows: [length]}
score: {mem_mb: 2000, minutes: 15, grows: [views]}
floor: {mem_mb: 1000, minutes: 10, grows: [views]}
pictures: {mem_mb: 2000, minutes: 15, grows: [views]}
gallery: {mem_mb: 2000, minutes: 30}
report: {mem_mb: 2000, minutes: 30}
excluded_recordings: {mem_mb: 500, minutes: 5}
