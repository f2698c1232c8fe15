"""What the classifier knows of an animal's nearest partner. Lengths are in body sizes.

Every column fades to 0 with distance. So a lone animal is like one whose partners are far away.
"""

import numpy as np

from ethosplat.store.arrays import Store

PARTNER_MEASURES = 12

_TOUCHING = 0.25  # between the skins, over which the first measure fades by a factor of e
_NEAR = 2.0  # and over which the second does, with the facing and the speeds
_SNIFFING = 1.0  # and from a nose, over which its measures do
_SLOW = 0.3  # a second. Speeds count linearly below it, and by ratio above.


def nearest_partner(social: Store) -> np.ndarray:
    """Return (T, PARTNER_MEASURES) from a ``social.zarr``. They are NaN where it is invalid."""
    size_mm = social.attributes["size_mm"] or np.nan
    gaps = social.read("surface_distance_mm")
    # An invalid partner may still be the nearest, and another must not stand in for it.
    away = np.where(np.isnan(gaps), social.read("rough_distance_mm"), gaps)
    nearest = np.nan_to_num(away, nan=np.inf).argmin(1)

    def read(name: str) -> np.ndarray:
        return social.read(name)[np.arange(len(nearest)), nearest]

    gap = read("surface_distance_mm") / size_mm
    near, both = np.exp(-gap / _NEAR), ("", "partner_")
    return np.column_stack(
        [
            np.exp(-gap / _TOUCHING),
            near,
            *(near * np.cos(np.radians(read(f"{who}facing_deg"))) for who in both),
            *(near * np.arcsinh(read(f"{who}approach_mm_s") / size_mm / _SLOW) for who in both),
            *(
                np.exp(-read(f"{name}_mm") / size_mm / _SNIFFING)
                for name in ("nose_to_nose", "nose_to_rear", "rear_to_nose")
            ),
            *(read(name) for name in ("contact", "following", "on_top")),
        ]
    )
