"""The carving grid, and the constants that the CPU kernel and the batched path share."""

from itertools import product

# Voxels along the body's x, y and z, centered on its origin. A crop spans 112 of them.
SHAPE = (128, 112, 96)

# A surface voxel's neighborhood: the 81 offsets in a ball, which reaches two voxels along an axis.
BALL = [d for d in product(range(-2, 3), repeat=3) if sum(k * k for k in d) <= 6]

# How many surface voxels a hull keeps. A mouse has about 4,000.
SLOTS = 6144

# Thinning keeps one voxel from each run, at an offset that advances by this many 65,536ths of the
# run (the golden ratio). A fixed offset would keep every column's bottom and drop its top.
GOLDEN = 40503

# Distances to silhouette edges: how many are kept, their cap in voxels, and uint8 steps a voxel.
EDGES, EDGE_CAP, EDGE_STEPS = 3, 12.0, 16.0

# An edge is sought within this share of the crop's width, which is just over EDGE_CAP voxels.
EDGE_REACH = 1 / 8

# A view's depth buffer has this many cells a side, each a little over two voxels wide.
DEPTH_CELLS = 48

# A view's color counts half for a voxel that lies this many voxels behind the nearest one.
OCCLUSION_DEPTH = 3.0

# The pixels by which a mask was grown don't show the animal, and count this little toward color.
RIM_WEIGHT = 1e-4

# A point is in front of a camera if it is deeper than this many voxels.
NEAR = 1.0
