"""Lasting changes of posture and movement, as a mutation or a drug would make."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ethosplat.synthetic.anatomy import EARS, HEAD, NOSE


@dataclass(frozen=True)
class Phenotype:
    """What is added to every behavior. The defaults change nothing.

    Attributes
    ----------
    hunch_deg
        How much more the back arches: the pelvis pitches up by half of it, and the chest down.
    head_tilt_deg
        The head's roll about the line from skull to nose. A positive one lowers the right ear.
    stride
        A factor on the stride's length. The speed stays, so the cadence changes to match.
    tremor_mm, tremor_hz
        The amplitude and frequency with which the body shakes from side to side over its paws.
    """

    hunch_deg: float = 0.0
    head_tilt_deg: float = 0.0
    stride: float = 1.0
    tremor_mm: float = 0.0
    tremor_hz: float = 10.0

    def posture(self, state: dict[str, np.ndarray], time_s: float) -> dict[str, np.ndarray]:
        """Add the hunch and the tremor to one `Motion.at`."""
        left = np.array([-np.sin(state["heading"]), np.cos(state["heading"])])
        shake = self.tremor_mm * np.sin(2 * np.pi * self.tremor_hz * time_s)
        return state | {
            "pelvis": state["pelvis"] + self.hunch_deg / 2,
            "chest": state["chest"] - self.hunch_deg / 2,
            "position": state["position"] + shake * left,
        }

    def tilt_head(self, joints: np.ndarray, bones: np.ndarray) -> None:
        """Roll the head and ears of what `articulate` gives, in place."""
        axis = joints[NOSE] - joints[HEAD]
        turn = np.radians(self.head_tilt_deg) * axis / np.linalg.norm(axis)
        roll = Rotation.from_rotvec(turn).as_matrix()
        joints[EARS] = joints[HEAD] + (joints[EARS] - joints[HEAD]) @ roll.T
        bones[[HEAD, *EARS]] = roll @ bones[[HEAD, *EARS]]


HEALTHY = Phenotype()
