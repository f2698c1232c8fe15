"""The carving grid, and the constants that the CPU kernel and the batched path share."""

from itertools import product

SHAPE = (128, 112, 96)  # voxels along the body's x, y and z, centered on its origin
CROP_VOXELS = 112  # that a crop spans
SLOTS = 6144  # surface voxels that a hull keeps. A mouse has about 4,000.
EDGES = 3  # distances to silhouettes' edges that are kept for a voxel
EDGE_CAP = 12.0  # voxels: the longest of them
EDGE_STEPS = 16.0  # per voxel, in which uint8 holds them
EDGE_REACH = 1 / 8  # of the crop's width, just over EDGE_CAP: how far an edge is sought
DEPTH_CELLS = 48  # along the side of a view's depth buffer, each a little over two voxels wide
OCCLUSION_DEPTH = 3.0  # voxels behind the nearest one, at which a view's color counts half
RIM_WEIGHT = 1e-4  # of the color of pixels by which a mask was grown, which don't show the animal
FAINT_WEIGHT = 0.01  # of all of a voxel's colors: less comes from rims, or through the whole body
CHORDS = 10  # numbers that describe the lines of sight through a voxel
CHORD_CAP = 48.0  # voxels: the longest half of a chord that is told apart, and the most of a cell
RIM = 4.0  # voxels from a silhouette's edge, over which a line of sight ceases to graze the hull
SHORT_CHORD = 3.0  # voxels: the half length at which a chord pins the body half as well
NEAR = 1.0  # voxels of depth, beyond which a point is in front of a camera

# A surface voxel's neighborhood: the 81 offsets in a ball, which reaches two voxels along an axis.
BALL = [d for d in product(range(-2, 3), repeat=3) if sum(k * k for k in d) <= 6]

# Thinning keeps one voxel from each run, at an offset that advances by this many 65,536ths of the
# run (the golden ratio). A fixed offset would keep every column's bottom and drop its top.
GOLDEN = 40503
