import pytest

from ethosplat.io.poses.rodent import NAMES, TAIL_NAMES
from ethosplat.kinematics.names import find_parts


def test_our_own_names_are_themselves():
    names = NAMES + TAIL_NAMES
    assert find_parts(names) == {name: index for index, name in enumerate(names)}


@pytest.mark.parametrize(
    ("part", "names"),
    {
        "nose": ["Snout", "Nose", "nose_tip"],
        "ear_left": ["EarL", "Ear_L", "leftear", "left ear", "L_ear", "lear"],
        "ear_right": ["EarR", "Right_Ear", "R_ear"],
        "neck": ["SpineF", "Neck"],
        "back": ["SpineM", "Trunk", "mid_back"],
        "tail_base": ["Tail(base)", "tailbase", "TTI", "anus"],
        "tail_middle": ["Tail(mid)"],
        "tail_tip": ["Tail(end)", "TailTip"],
        "forepaw_left": ["ForepawL", "paw2LF", "left hand", "front_left_paw", "left_front_foot"],
        "forepaw_right": ["ForepawR", "paw3RF", "FR_paw", "WristR"],
        "hindpaw_left": ["HindpawL", "paw1LH", "left foot", "rear_left_paw", "left_back_paw"],
        "hindpaw_right": ["HindpawR", "paw4RH", "right_rear_foot", "AnkleR"],
    }.items(),
)
def test_other_tools_names_are_known(part, names):
    assert [find_parts([name]) for name in names] == [{part: 0}] * len(names)


def test_the_closest_name_wins_and_a_tie_or_a_stranger_gives_nothing():
    assert find_parts(["WristL", "ForepawL"]) == {"forepaw_left": 1}
    assert (
        find_parts(["nose1", "nose2", "Tail_0", "keypoint1", "rear", "paw", "left_paw", ""]) == {}
    )
