"""The options with which numba compiles every CPU kernel.

Numba compiles ``np.empty``, ``min`` and the like anew for each set of options, and an install's
first run waits for that. So kernels differ only in ``fastmath``. Other threads run beside them,
and a division by zero goes as in NumPy.

Numba's cache watches only a kernel's own file: after an edit here, delete ``__pycache__``.
"""

from functools import partial
from typing import Any

from numba import njit

kernel: Any = partial(njit, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
inlined = njit(inline="always")
"""For a helper whose code becomes a part of each kernel that calls it."""
