"""The social variables that exports hold."""

from ethosplat.store.schema import STORES

BY_PARTNER = {
    name: variable
    for name, variable in STORES["social"].items()
    # The chains' distance is known even while it is in doubt whose it is.
    if variable.dims == ("partner",) and name != "rough_distance_mm"
}
"""Those that have one number for each step and partner."""
