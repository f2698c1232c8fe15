"""The stores of mice that keep one pose, and are moved along given ways."""

from functools import cache

import numpy as np
from relative import HERE
from scipy.spatial.transform import Rotation
from small_project import FPS, write_plan, write_store

from ethosplat.kinematics.shapes import fit_shapes
from ethosplat.project.plan import Plan
from ethosplat.splat.body import DEPTH
from ethosplat.stages.execute import do
from ethosplat.stages.job import Job
from ethosplat.store.schema import IDENTITY_IN_DOUBT
from ethosplat.synthetic.anatomy import REST, SPINE, TAIL, skin

SIZE_MM, VOXEL_MM = 33.0, 1.4
CENTER = np.array([-8, 0, 18.0])
NOSE, REAR = REST[SPINE[-1]] - CENTER, REST[TAIL[0]] - CENTER
TO_WORLD = np.eye(4)
TO_WORLD[:3] = np.c_[Rotation.from_euler("xz", [0.4, 1]).as_matrix(), [5, -8, 3]]


@cache
def gaussians():
    """Return centers in the body frame, as deep under the skin as the network puts them."""
    return ((skin().vertices - DEPTH * VOXEL_MM * skin().normals)[::2] - CENTER).astype(np.float32)


@cache
def _shapes():
    return fit_shapes(np.arange(1), [(gaussians(), np.ones(len(gaussians())), 18)], VOXEL_MM)


def poses_of(x=0, y=0, heading=0, lift=0):
    """Return (T, 4, 4) poses on the floor."""
    x, y, heading, lift = np.broadcast_arrays(np.atleast_1d(x), y, heading, lift)
    poses = np.tile(np.eye(4), (len(x), 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("z", heading[:, None], degrees=True).as_matrix()
    poses[:, :3, 3] = np.column_stack([x, y, CENTER[2] + lift])
    return poses


def placed(points, poses):
    return points @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3]


def write_group(ways, doubted=(), hidden=(), named=True, together="day"):
    """Write the stores that `social` reads. ``ways`` has each member's `poses_of`.

    All are invalid at the ``doubted`` steps, and have no spine at the ``hidden`` ones. Returns the
    members' fields for `write_plan`.
    """
    count, names = max(map(len, ways.values())), sorted(ways)
    steps, chains = range(count), []
    valid = ~np.isin(steps, doubted)
    for name in names:
        poses = np.broadcast_to(ways[name], (count, 4, 4))
        balls = placed(REST[SPINE[:5]] - CENTER, TO_WORLD @ poses)
        chains.append(np.dstack([balls, np.tile([12, 13, 11, 9, 9], (count, 1))]))
        poses = np.where(valid[:, None, None], poses, np.nan)
        track = {"time_s": np.arange(count) / FPS, "valid": valid}
        track |= {"body_to_world": TO_WORLD @ poses, "floor_position": poses[:, :3, 3]}
        track["reason"] = IDENTITY_IN_DOUBT * ~valid
        to_floor = np.linalg.inv(TO_WORLD).tolist()
        write_store(name, "track", steps, track, world_to_floor=to_floor, named=named)
        spine = placed(REST[[TAIL[0], *SPINE]] - CENTER, poses)
        spine[list(hidden)] = np.nan
        landmarks = {"spine": spine, "nose": spine[:, -1]}
        write_store(name, "kinematics", steps, landmarks, body_size_mm=SIZE_MM)
        means = np.broadcast_to(gaussians().astype(np.float16), (count, *gaussians().shape))
        splats = {"means": means, "opacities": np.ones(means.shape[:2], np.float16)}
        write_store(name, "splats", steps, splats, voxel_mm=VOXEL_MM)
        _shapes().save(HERE.shapes(name))
    write_store(names[0], "group", steps, {"chain": np.stack(chains[::-1], axis=1)})
    slots = np.tile(np.arange(len(names))[::-1], (count, 1))
    write_store(names[0], "identities", steps, {"member_slot": slots})
    return {name: {"stop": count, "together": together, "members": names} for name in names}


def meet(ways, **options):
    """Run the stage for each member, and return the plan."""
    write_plan(write_group(ways, **options))
    plan = Plan.load(HERE)
    for name in ways:
        do(Job(plan, f"social/{name}"))
    return plan
