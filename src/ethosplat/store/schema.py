"""Every variable that a store may hold. The first dimension is always ``step``."""

from typing import NamedTuple

FORMAT_VERSION = 2

# Why a step is invalid. `reason` holds an index into this.
REASONS = (
    "",
    "animal not found",
    "too few views",
    "views disagree",
    "implausible volume",
    "excluded",
    "second animal",
    "identity in doubt",
)
(
    VALID,
    NOT_FOUND,
    TOO_FEW_VIEWS,
    VIEWS_DISAGREE,
    IMPLAUSIBLE_VOLUME,
    EXCLUDED,
    SECOND_ANIMAL,
    IDENTITY_IN_DOUBT,
) = range(len(REASONS))


def motif_names(count: int) -> list[str]:
    """Return the names that `motif` indexes."""
    return [f"motif_{number + 1}" for number in range(count)]


class Variable(NamedTuple):
    """A variable's dimensions after ``step``, its type, its units and its meaning."""

    dims: tuple[str, ...]
    dtype: str
    units: str
    meaning: str


_IMAGE = ("camera", "row", "column")
_PAIR = ("partner",)

# What users keep, by store.
STORES = {
    "masks": {
        "mask": Variable(
            _IMAGE, "uint8", "", "0 background, 1 animal, 2 outside the sensor, 3 hidden by another"
        ),
        "crop_center": Variable(("xyz",), "float32", "mm", "world point that the crops face"),
        "viewmat": Variable(("camera", "row4", "column4"), "float32", "mm", "world to crop camera"),
        "intrinsics": Variable(("camera", "row3", "column3"), "float32", "px", "crop intrinsics"),
        "view_used": Variable(("camera",), "bool", "", "whether the view votes on the hull"),
        "agreement": Variable(("camera",), "float32", "", "agreement with the other views, 0 to 1"),
        "shape_summary": Variable(("shape_term",), "float32", "", "hull moments, for the track"),
        "unsteadied_center": Variable(("xyz",), "float32", "mm", "the hull's, for tremor"),
        "body_size": Variable(("size_term",), "float32", "", "volume and girth, for the track"),
        "other_bodies": Variable(
            ("other_body", "body_term"), "float32", "", "other bodies in the arena, for the track"
        ),
        "tail_trace": Variable(
            ("trace_point", "trace_term"), "float32", "", "this step's own tail, for the track"
        ),
    },
    "track": {
        "time_s": Variable((), "float64", "s", "time since the video's first frame"),
        "valid": Variable((), "bool", "", "whether the step was reconstructed"),
        "reason": Variable((), "uint8", "", "why not: an index into the attribute `reasons`"),
        "center": Variable(("xyz",), "float32", "mm", "body center in the calibration's frame"),
        "floor_position": Variable(("xyz",), "float32", "mm", "body center in the floor frame"),
        "heading_deg": Variable((), "float32", "degree", "counterclockwise from the floor's x"),
        "heading_confidence": Variable(
            (), "float32", "", "probability that the heading is within 90 degrees of the truth"
        ),
        "body_to_world": Variable(("row4", "column4"), "float32", "mm", "pose of the body frame"),
        "tail": Variable(("tail_point", "xyz"), "float32", "mm", "from base to tip, as `center`"),
        "tail_color": Variable(("tail_point", "rgb"), "float16", "", "0 to 1"),
        "speed_mm_s": Variable((), "float32", "mm/s", "speed along the floor"),
        "hull_height_mm": Variable((), "float32", "mm", "the hull's top above the floor"),
        "hull_volume_mm3": Variable((), "float32", "mm3", "hull volume"),
        "identity_confidence": Variable(
            (), "float32", "", "probability that the body is this animal's, in a group"
        ),
    },
    "splats": {
        "means": Variable(("gaussian", "xyz"), "float16", "mm", "centers in the body frame"),
        "quats": Variable(("gaussian", "wxyz"), "float16", "", "orientations in the body frame"),
        "scales": Variable(("gaussian", "xyz"), "float16", "mm", "standard deviations"),
        "opacities": Variable(("gaussian",), "float16", "", "0 to 1"),
        "colors": Variable(("gaussian", "rgb"), "float16", "", "0 to 1"),
        "hull": Variable(("hull_bin",), "uint16", "", "the plain hull's surface voxels, binned"),
    },
    "body": {
        "height_mm": Variable((), "float32", "mm", "the body's highest point above the floor"),
        "volume_mm3": Variable((), "float32", "mm3", "the body's volume, without thin parts"),
    },
    "embedding": {
        "embedding": Variable(("component",), "float32", "", "rotation-invariant pose embedding"),
    },
    "behavior": {
        "behavior": Variable((), "int16", "", "index into the attribute `behaviors`; -1 if none"),
        "confidence": Variable((), "float32", "", "probability of that behavior"),
        "motif": Variable((), "int16", "", "the motif's number less one; -1 if none"),
    },
    "detections": {
        "keypoint_pixels": Variable(("camera", "keypoint", "xy"), "float32", "px", "in the video"),
        "keypoint_score": Variable(
            ("camera", "keypoint"), "float32", "", "the peak's share, 0 to 1"
        ),
    },
    "keypoints": {
        "keypoints": Variable(("keypoint", "xyz"), "float32", "mm", "in the calibration's frame"),
        "keypoint_confidence": Variable(("keypoint",), "float32", "", "0 to 1; NaN if not given"),
        "keypoint_error_px": Variable(("keypoint",), "float32", "px", "mean reprojection error"),
    },
    "kinematics": {
        "nose": Variable(("xyz",), "float32", "mm", "the nose's tip, in the floor frame"),
        "spine": Variable(("spine_point", "xyz"), "float32", "mm", "tail base to nose, as `nose`"),
        "ears": Variable(("ear", "xyz"), "float32", "mm", "left and right, as `nose`"),
        "spine_curvature_deg": Variable((), "float32", "degree", "arch from hips to shoulders"),
        "spine_bend_deg": Variable((), "float32", "degree", "bend to the left, over that stretch"),
        "trunk_pitch_deg": Variable((), "float32", "degree", "of the shoulders above the hips"),
        "nose_to_tail_mm": Variable((), "float32", "mm", "body length along the spine"),
        "head_pitch_deg": Variable((), "float32", "degree", "of the nose above the horizontal"),
        "head_roll_deg": Variable((), "float32", "degree", "positive with the right ear down"),
        "tail_height_mm": Variable((), "float32", "mm", "the mean of its middle's and its tip's"),
        "splat_head_roll_deg": Variable((), "float32", "degree", "head roll without keypoints"),
        "splat_tail_height_mm": Variable((), "float32", "mm", "tail height without keypoints"),
    },
    "social": {
        "surface_distance_mm": Variable(_PAIR, "float32", "mm", "between the skins, without tails"),
        "center_distance_mm": Variable(_PAIR, "float32", "mm", "between the bodies' centers"),
        "rough_distance_mm": Variable(
            _PAIR, "float32", "mm", "between the fitted chains of balls; known at invalid steps too"
        ),
        "facing_deg": Variable(_PAIR, "float32", "degree", "from the heading to the partner"),
        "partner_facing_deg": Variable(
            _PAIR, "float32", "degree", "from the partner's heading to this animal"
        ),
        "approach_mm_s": Variable(_PAIR, "float32", "mm/s", "its own speed toward the partner"),
        "partner_approach_mm_s": Variable(
            _PAIR, "float32", "mm/s", "the partner's speed toward this animal"
        ),
        "nose_to_nose_mm": Variable(_PAIR, "float32", "mm", "between the noses"),
        "nose_to_rear_mm": Variable(_PAIR, "float32", "mm", "its nose to the partner's tail base"),
        "rear_to_nose_mm": Variable(_PAIR, "float32", "mm", "the partner's nose to its tail base"),
        "contact": Variable(_PAIR, "float32", "", "1 if the bodies touch, else 0"),
        "nose_to_nose": Variable(_PAIR, "float32", "", "1 if the noses meet, else 0"),
        "nose_to_rear": Variable(_PAIR, "float32", "", "1 if its nose is at the partner's rear"),
        "approaching": Variable(_PAIR, "float32", "", "1 on its way up to the partner, else 0"),
        "following": Variable(_PAIR, "float32", "", "1 if it walks in the partner's path, else 0"),
        "on_top": Variable(_PAIR, "float32", "", "1 on the partner, -1 under it, else 0"),
        "touched": Variable(
            (*_PAIR, "body_station", "body_sector"), "bool", "", "where the partner touches it"
        ),
    },
    "gait": {
        "paw_position": Variable(("paw", "xy"), "float32", "mm", "unsmoothed, in the floor frame"),
        "stance": Variable(("paw",), "float32", "", "1 in stance, 0 in swing; NaN in no stride"),
        "unsmoothed_position": Variable(("xyz",), "float32", "mm", "`floor_position`, with tremor"),
    },
    "morphology": {
        "pose_code": Variable(("pose_component",), "float32", "", "the pose, without the build"),
        "build_code": Variable(("build_component",), "float32", "", "the build, without the pose"),
        "surface_error_mm": Variable((), "float32", "mm", "mean distance from the decoded surface"),
        "body_volume_mm3": Variable((), "float32", "mm3", "volume without the tail"),
        "body_length_mm": Variable((), "float32", "mm", "along the long axis, without the tail"),
        "body_width_mm": Variable((), "float32", "mm", "from side to side"),
    },
    "signals": {
        "signal_clock_s": Variable((), "float64", "s", "time on the neural signals' own clock"),
    },
    "skeleton": {
        "joints": Variable(("joint", "xyz"), "float32", "mm", "fitted, in the floor frame"),
        "joint_angles": Variable(
            ("bone", "xyz"), "float32", "degree", "rotation vector from rest, against the parent"
        ),
        "bone_seen": Variable(("bone",), "bool", "", "whether the keypoint at its end was known"),
        "skeleton_error_mm": Variable((), "float32", "mm", "mean distance from the keypoints"),
    },
}

# A group's animals are followed in numbered slots, before it is known which animal is which.
SLOT = "slot_"
_SLOTTED = {name: v for name, v in STORES["masks"].items() if name != "other_bodies"}
STORES["group"] = {SLOT + name: v._replace(dims=("slot", *v.dims)) for name, v in _SLOTTED.items()}
STORES["group"] |= {
    "other_bodies": STORES["masks"]["other_bodies"],
    "chain": Variable(("slot", "ball", "xyzr"), "float32", "mm", "a chain of balls in each body"),
    "chain_fit": Variable(("slot", "fit_term"), "float32", "", "how well that chain is pinned"),
    "appearance": Variable(("slot", "appearance_term"), "float16", "", "its coat, for identities"),
}
STORES["identities"] = {
    "member_slot": Variable(("member",), "int8", "", "the slot that holds each animal"),
    "member_confidence": Variable(("member",), "float32", "", "probability that it does"),
}
GROUP_STORES = ("group", "identities")  # They lie in the folder of a group's first member.

# What a track calls these variables if it is from before the body was measured from its splats.
FORMER_NAMES = {"hull_height_mm": "height_mm", "hull_volume_mm3": "volume_mm3"}

# What only passes between jobs.
WORKING = {
    "step": Variable((), "int64", "", "frame number in the videos, from 0"),
    "crop": Variable((*_IMAGE, "rgb"), "uint8", "", "animal-centered pinhole image"),
    SLOT + "crop": Variable(("slot", *_IMAGE, "rgb"), "uint8", "", "the same, for each body"),
}

VARIABLES = WORKING | {name: v for store in STORES.values() for name, v in store.items()}
